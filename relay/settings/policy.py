"""POLICY_FILE: its setting and its format. A parser raises ValueError with the place and the fix."""

import hashlib
import os
import re
import tomllib
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from pathlib import Path

from relay.settings import parse
from relay.settings.domains import DomainList, domain_list
from relay.settings.egress import EgressSettings
from relay.settings.general import ALL_TOOLS, tool_names
from relay.settings.hosts import canonical_host
from relay.settings.table import Group, setting
from relay.settings.watched import Watched

EVERYONE = "*"
MAX_SECRET_BYTES = 8192

_RULE_KEYS = ("allow_domains", "deny_domains", "allow_tools", "deny_tools")
_CREDENTIAL_KEYS = ("host", "identities", "header", "prefix", "value_file", "value_env")
_HOST = re.compile(r"(?:(https?)://)?(\[[^\]]*\]|[^/:@\s]+)(?::([0-9]{1,5}))?/?", re.IGNORECASE)
_HEADER = re.compile(r"[a-z0-9_-]{1,100}")
_RESERVED_HEADERS = re.compile(r"host|connection|te|upgrade|expect|(accept|content|transfer|proxy)(-.*)?")


@dataclass(frozen=True)
class PolicyRules:
    allow_domains: DomainList | None = None
    """None allows every domain; an empty list, none."""
    deny_domains: DomainList = field(default_factory=DomainList)
    deny_tools: frozenset[str] = frozenset()
    """Those denied, and those missing from a list of allowed ones."""
    digest: str = ""
    """Of the two lists of domains, for telling one set of rules from another."""


@dataclass(frozen=True)
class Credential:
    scheme: str
    host: str
    port: int
    identities: frozenset[str]
    header: str
    prefix: str = field(repr=False)
    file: Path | None = field(repr=False)
    variable: str = field(repr=False)

    def secret(self) -> str:
        """Read each time, so that removing it withdraws it. No error quotes what may be a pasted secret."""
        key = "value_file" if self.file else "value_env"
        try:
            text = parse.read_file(self.file, MAX_SECRET_BYTES) if self.file else os.getenv(self.variable, "")
        except ValueError:
            raise ValueError(f"{key} names no readable file of at most {MAX_SECRET_BYTES} bytes") from None
        if not re.fullmatch(r"[ -~]+", text := text.strip()):
            raise ValueError(f"what {key} names must hold one line of printable ASCII")
        return text


@dataclass(frozen=True)
class PolicyFile:
    everyone: PolicyRules = field(default_factory=PolicyRules)
    identities: Mapping[str, PolicyRules] = field(default_factory=dict)
    credentials: tuple[Credential, ...] = ()

    @property
    def names(self) -> set[str]:
        return set(self.identities).union(*(each.identities for each in self.credentials)) - {EVERYONE}

    def faults(self, egress: EgressSettings) -> Iterator[str]:
        """Why a credential cannot be used now, though the file makes sense."""
        for number, each in enumerate(self.credentials, 1):
            ranged = any(port == each.port for _, port in egress.allowed_cidrs)
            if (each.host, each.port) not in egress.allowed_hosts and not ranged:
                yield f"credential {number}: add {each.host}:{each.port} to FETCH_ALLOWED_HOSTS"
            try:
                each.secret()
            except ValueError as error:
                yield f"credential {number}: {error}"


class WatchedPolicy(Watched[PolicyFile]):
    def __init__(self, path: str) -> None:
        self.path = parse.path(path)
        super().__init__(path, lambda text: parse_policy(text, self.path.parent))
        self.first = self._value
        """As it was at the start."""


@dataclass(frozen=True)
class PolicySettings(Group):
    """Policy"""

    file: WatchedPolicy | None = setting(
        "POLICY_FILE",
        parse.optional(WatchedPolicy),
        "",
        "A TOML file of allowed and denied domains and tools, and of credentials; reloaded on change.",
    )


def parse_policy(text: str, folder: Path) -> PolicyFile:
    """Relative paths start at `folder`."""
    try:
        value = tomllib.loads(text)
    except tomllib.TOMLDecodeError as error:
        raise ValueError(f"not TOML: {error}") from None
    except RecursionError:
        raise ValueError("the TOML is nested too deeply") from None
    if not value:
        raise ValueError("the file has no rule; to allow everything, write deny_domains = []")
    top = _table(value, "the top of the file", (*_RULE_KEYS, "identities", "credentials"))
    identities = {}
    for name, body in _table(top.get("identities", {}), "identities").items():
        place = f"identities.{name[:80]}"
        if EVERYONE in name or name != name.strip():
            raise ValueError(
                f"{place}: name one identity exactly; rules for everyone go at the top of the file"
            )
        identities[name] = _rules(_table(body, place, _RULE_KEYS), f"{place}.")
    entries = top.get("credentials", [])
    if not isinstance(entries, list):
        raise ValueError("credentials: begin each with [[credentials]], in double brackets")
    credentials = tuple(_credential(body, f"credential {n}", folder) for n, body in enumerate(entries, 1))
    taken = set()
    for number, each in enumerate(credentials, 1):
        for name in each.identities:
            if (slot := (each.scheme, each.host, each.port, name)) in taken:
                raise ValueError(f"credential {number}: {name[:80]!r} has one for that host already")
            taken.add(slot)
    return PolicyFile(_rules(top, ""), identities, credentials)


def _rules(body: Mapping[str, object], prefix: str) -> PolicyRules:
    def tools(key: str, otherwise: tuple[str, ...]) -> frozenset[str]:
        words = _words(body.get(key, list(otherwise)), prefix + key)
        try:
            return tool_names(words)
        except ValueError as error:
            raise ValueError(f"{prefix}{key}: {error}") from None

    allowed, denied = body.get("allow_domains"), body.get("deny_domains")
    return PolicyRules(
        None if allowed is None else domain_list(allowed, f"{prefix}allow_domains"),
        domain_list(denied, f"{prefix}deny_domains"),
        tools("deny_tools", ()) | (frozenset(ALL_TOOLS) - tools("allow_tools", ALL_TOOLS)),
        hashlib.sha256(repr((allowed, denied)).encode()).hexdigest(),
    )


def _credential(value: object, place: str, folder: Path) -> Credential:
    body = _table(value, place, _CREDENTIAL_KEYS)

    def text(key: str, otherwise: str = "") -> str:
        if not isinstance(given := body.get(key, otherwise), str):
            raise ValueError(f"{place}: {key}: expected a string")
        return given.strip()

    try:
        if not (match := _HOST.fullmatch(text("host"))) or not 0 < int(match[3] or 1) < 65536:
            raise ValueError
        scheme, host = (match[1] or "https").lower(), canonical_host(match[2])
    except ValueError:
        raise ValueError(
            f"{place}: host: expected a host with no path, such as wiki.corp:443 or http://wiki.corp:8090"
        ) from None
    port = int(match[3] or (443 if scheme == "https" else 80))
    # Required, so that a file which is cut short never gives a credential to everyone.
    if not (identities := frozenset(_words(body.get("identities", []), f"{place}: identities"))):
        raise ValueError(f'{place}: identities: list who may use it, or write ["*"] for everyone')
    header, prefix, file, variable = (
        text("header", "Authorization").lower(),
        text("prefix"),
        text("value_file"),
        text("value_env"),
    )
    if not _HEADER.fullmatch(header) or _RESERVED_HEADERS.fullmatch(header):
        raise ValueError(f"{place}: header: expected only a name, such as Authorization, Cookie or X-Api-Key")
    if not re.fullmatch(r"[ -~]*", prefix):
        raise ValueError(f"{place}: prefix: expected printable ASCII, such as Bearer")
    if bool(file) == bool(variable):
        raise ValueError(f"{place}: give either value_file or value_env")
    prefix += " " if prefix and not prefix.endswith("=") else ""
    path = folder / Path(file).expanduser() if file else None
    return Credential(scheme, host, port, identities, header, prefix, path, variable)


def _table(value: object, place: str, keys: tuple[str, ...] = ()) -> dict[str, object]:
    if not isinstance(value, dict):
        raise ValueError(f"{place}: expected a table, such as [identities.NAME] or [[credentials]]")
    for key, inner in value.items():
        if keys and key not in keys:
            hint = "; a name with a dot needs quotes" if isinstance(inner, dict) and "." in place else ""
            raise ValueError(f"{place}: unknown key {key[:80]!r}; expected {', '.join(keys)}{hint}")
    return value


def _words(value: object, place: str) -> list[str]:
    items = [value] if isinstance(value, str) else value
    if not isinstance(items, list) or not all(isinstance(item, str) for item in items):
        raise ValueError(f"{place}: expected a list of strings")
    return [item.strip() for item in items if item.strip()]
