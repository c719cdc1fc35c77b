"""Printing outside text for a person."""

import re
import sys

_CONTROLS = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f]")


def show(text: str, *, error: bool = False) -> None:
    """Print `text` as UTF-8, with nothing in it that could steer the terminal."""
    stream = sys.stderr if error else sys.stdout
    safe = _CONTROLS.sub(lambda match: f"\\u{ord(match[0]):04x}", text.removesuffix("\n"))
    stream.flush()
    stream.buffer.write(f"{safe}\n".encode(errors="replace"))
    stream.buffer.flush()
