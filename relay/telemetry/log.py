"""One line for each event, as logfmt text or JSON."""

import contextlib
import json
import re
from datetime import UTC, datetime
from typing import TextIO

from msgspec.structs import asdict

from relay.caller import Caller
from relay.events import Event
from relay.settings.general import LogSettings

_LEVELS = ("debug", "info", "warn", "error", "off")
_BARE = re.compile(r"[!#-<>-\[\]-~]+")


class Log:
    def __init__(self, settings: LogSettings, stream: TextIO) -> None:
        self._levels = _LEVELS[_LEVELS.index(settings.level) :]
        self._render = _json if settings.format == "json" else _text
        self._stream = stream

    def __call__(self, event: Event, caller: Caller | None) -> None:
        if event.level not in self._levels:
            return
        fields: dict[str, object] = {
            "time": datetime.now(UTC).isoformat(timespec="milliseconds").replace("+00:00", "Z"),
            "level": event.level.upper(),
            "msg": event.msg,
        }
        for name, value in asdict(event).items():
            fields[name] = round(value, 4) if isinstance(value, float) else value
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
