"""One line for each event, as logfmt text or JSON."""

import contextlib
import json
import math
import re
import time
from collections import Counter, defaultdict
from collections.abc import Callable
from typing import TextIO

from msgspec.structs import asdict

from relay.caller import Caller
from relay.events import Event, calls, serving, utc_now
from relay.events.steps import ServiceDegraded
from relay.policy.credentials import without_credentials
from relay.settings.general import LogSettings
from relay.telemetry.quota import RefusalQuota

QUIET_SECONDS = 60
"""How long the same failure of the same service is not logged again."""

_REFUSALS = (
    calls.CallUnrecorded,
    calls.CallTurnedAway,
    calls.AuditFailed,
    serving.RateLimited,
    serving.Unauthorized,
    serving.RequestRefused,
    serving.HandshakeFailed,
)
_LEVELS = ("debug", "info", "warn", "error", "off")
_BARE = re.compile(r"[!#-<>-\[\]-~]+")


class Log:
    def __init__(
        self, settings: LogSettings, stream: TextIO, clock: Callable[[], float] = time.monotonic
    ) -> None:
        self._levels = _LEVELS[_LEVELS.index(settings.level) :]
        self._render = _json if settings.format == "json" else _text
        self._stream = stream
        self._clock = clock
        self._quiet: dict[tuple[str, str], tuple[float, int]] = {}
        self._quotas: defaultdict[str, RefusalQuota] = defaultdict(lambda: RefusalQuota(clock))
        self._unlogged: Counter[str] = Counter()

    def __call__(self, event: Event, caller: Caller | None) -> None:
        if event.level not in self._levels:
            return
        repeats = 0
        if isinstance(event, ServiceDegraded):
            key = event.service, event.code
            until, repeats = self._quiet.get(key, (-math.inf, 0))
            if self._clock() < until:
                self._quiet[key] = until, repeats + 1
                return
            self._quiet[key] = self._clock() + QUIET_SECONDS, 0
        elif isinstance(event, _REFUSALS):
            if not self._quotas[event.msg].allows(caller.identity if caller else ""):
                self._unlogged[event.msg] += 1
                return
            repeats = self._unlogged.pop(event.msg, 0)
        fields: dict[str, object] = {
            "time": utc_now(),
            "level": event.level.upper(),
            "msg": event.msg,
        }
        for name, value in asdict(event).items():
            fields[name] = round(value, 4) if isinstance(value, float) else without_credentials(value, name)
        if repeats:
            fields["suppressed"] = repeats
        if caller:
            fields |= {"identity": caller.identity, "session_id": caller.session}
            if caller.request_id:
                fields["request_id"] = caller.request_id
        # A client that has closed our stderr is no reason to fail its calls.
        with contextlib.suppress(OSError):
            self._stream.write(self._render(fields) + "\n")


def _json(value: object) -> str:
    """Readable in any script, but nothing in it can break the line or steer a terminal."""
    line = json.dumps(value, ensure_ascii=False)
    return line if line.isprintable() else json.dumps(value)


def _text(fields: dict[str, object]) -> str:
    return " ".join(f"{name}={_value(value)}" for name, value in fields.items())


def _value(value: object) -> str:
    if isinstance(value, bool):
        return str(value).lower()
    text = ",".join(map(str, value)) if isinstance(value, tuple | list) else str(value)
    return text if _BARE.fullmatch(text) else _json(text)
