"""What POLICY_FILE lets an identity do.

One rule: a thing is allowed if no deny list has it and every allow list has it, of everyone's lists and
the identity's own. So an identity's section can only narrow.
"""

import hmac
import secrets
import time
from dataclasses import dataclass, field

from relay.errors import Refused, Unavailable
from relay.events import Emit
from relay.policy.urls import Url
from relay.settings.egress import EgressSettings
from relay.settings.policy import EVERYONE, Credential, PolicyFile, PolicyRules, PolicySettings
from relay.settings.watched import stamp

SETTLE_SECONDS = 1.0


@dataclass(frozen=True)
class Permit:
    """One identity's rules at one moment, for judging many URLs."""

    rules: tuple[PolicyRules, ...] = ()

    @property
    def confined(self) -> bool:
        """Whether only listed domains are allowed."""
        return any(each.allow_domains is not None for each in self.rules)

    @property
    def limits_domains(self) -> bool:
        return self.confined or any(each.deny_domains for each in self.rules)

    @property
    def denied_tools(self) -> frozenset[str]:
        return frozenset[str]().union(*(each.deny_tools for each in self.rules))

    def denies(self, url: Url) -> bool:
        """By a deny list, whatever the allow lists say."""
        return any(each.deny_domains.covers(url) for each in self.rules)

    def forbids(self, url: Url) -> bool:
        lists = (each.allow_domains for each in self.rules if each.allow_domains is not None)
        return self.denies(url) or not all(allowed.surely_covers(url) for allowed in lists)


@dataclass(frozen=True)
class Login:
    """A credential as it is now, for one identity and origin."""

    origin: str
    header: str
    prefix: str = field(repr=False)
    secret: str = field(repr=False)
    tag: str
    """Stands for all of it in keys. It means nothing outside this process, so it tells nothing."""


class Policy:
    def __init__(self, settings: PolicySettings, emit: Emit) -> None:
        self._watched = settings.file
        self._emit = emit
        self._salt = secrets.token_bytes(32)
        self._settled = self._latest = settings.file.first if settings.file else PolicyFile()
        self._stamp: tuple[int, ...] = ()
        self._settles_at = 0.0

    def permit(self, identity: str) -> Permit:
        every = (rules for file in self._files() for rules in (file.everyone, file.identities.get(identity)))
        return Permit(tuple(rules for rules in every if rules))

    def login(self, url: Url, identity: str) -> Login | None:
        """Raises Refused if there should be one, and its secret cannot be had."""
        credential, *others = (_credential(file, url, identity) for file in self._files())
        if credential is None or not all(others) or url.credentials:
            return None
        try:
            secret = credential.secret()
        except ValueError:
            raise Refused(
                "credential",
                f"The relay's credential for {url.host} is missing.",
                operator_can="run `relay doctor`",
            ) from None
        whole = repr((identity, url.origin, credential.header, credential.prefix, secret))
        tag = hmac.digest(self._salt, whole.encode(), "sha256").hex()
        return Login(url.origin, credential.header, credential.prefix, secret, tag)

    def diagnose(self, egress: EgressSettings) -> str:
        file = self._files()[0]
        if faults := list(file.faults(egress)):
            raise Unavailable("policy", "; ".join(faults))
        return f"identities with rules: {len(file.identities)}; credentials: {len(file.credentials)}"

    def _files(self) -> tuple[PolicyFile, ...]:
        """The versions in force, the newest first.

        A file that is half written can be valid TOML that merely lacks its later rules. So what an edit
        forbids counts at once, and what it allows only when the file has lain still for a moment.
        """
        if self._watched is None:
            return (self._settled,)
        if (current := self._watched.current(self._emit)) is not self._latest:
            self._latest, self._stamp = current, stamp(self._watched.path)
            age = max(0.0, time.time() - self._stamp[-1] / 1e9) if self._stamp else 0.0
            self._settles_at = time.monotonic() + SETTLE_SECONDS - age
        if current is not self._settled:
            if time.monotonic() < self._settles_at or stamp(self._watched.path) != self._stamp:
                return current, self._settled
            self._settled = current
        return (current,)


def _credential(file: PolicyFile, url: Url, identity: str) -> Credential | None:
    """An identity's own comes before everyone's."""
    origin = (url.scheme, url.host, url.port)
    here = [each for each in file.credentials if (each.scheme, each.host, each.port) == origin]
    return next((each for name in (identity, EVERYONE) for each in here if name in each.identities), None)
