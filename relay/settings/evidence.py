"""Settings of the audit chain and the exfiltration guard."""

from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from relay.settings import parse
from relay.settings.hosts import canonical_host
from relay.settings.table import Group, setting


def _trusted_host(text: str) -> str:
    wildcard = "*." if text.startswith("*.") else ""
    try:
        return wildcard + canonical_host(text.removeprefix(wildcard))
    except ValueError:
        raise ValueError(f"expected a host or *.domain, without a scheme or a port; got {text!r}") from None


@dataclass(frozen=True)
class EvidenceSettings(Group):
    """Audit log and exfiltration guard"""

    audit_file: Path | None = setting(
        "AUDIT_LOG_FILE",
        parse.optional(parse.path),
        "",
        "Append a signed record of every call to this file. Needs a fence signing key.",
    )
    provenance: str = setting(
        "FETCH_URL_PROVENANCE",
        parse.choice("enforce", "strict", "log", "off"),
        "enforce",
        "For a URL with data that the caller was not shown: `enforce`, `strict`, `log` or `off`.",
    )
    trusted_hosts: tuple[str, ...] = setting(
        "FETCH_PROVENANCE_TRUSTED_HOSTS",
        parse.listed(_trusted_host),
        "",
        "Hosts that may be sent anything, as `wiki.corp` or `*.corp.example`.",
    )

    def warnings(self) -> Iterator[str]:
        if self.provenance in ("log", "off"):
            yield f"FETCH_URL_PROVENANCE is {self.provenance}: a page can have an agent send it data in a URL"
