"""Settings of the offline index."""

from dataclasses import dataclass
from pathlib import Path

from relay.settings import parse
from relay.settings.table import Group, setting


@dataclass(frozen=True)
class IndexSettings(Group):
    """Offline index"""

    file: Path | None = setting(
        "LOCAL_INDEX",
        parse.optional(parse.path),
        "",
        "The file that `relay index` writes. Searches use it as the engine `local`, and reads as a source.",
    )
