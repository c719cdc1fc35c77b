"""Which hosts belong to one owner, by the Public Suffix List.

`www.example.co.uk` and `id.example.co.uk` are one site; `alice.github.io` and `bob.github.io` are two.
The list is the copy bundled with its package. Nothing is ever downloaded.
"""

from functools import cache, lru_cache
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from publicsuffixlist import PublicSuffixList


@lru_cache(maxsize=1024)
def site_of(host: str) -> str:
    """The registrable domain of a `Url.host`. An address, a lone label or a public suffix is its own site."""
    if ":" in host or "." not in host or host.rpartition(".")[2].isdecimal():
        return host
    return _suffixes().privatesuffix(host) or host


@lru_cache(maxsize=1024)
def has_public_suffix(name: str) -> bool:
    """Tells `example.org` from `index.php`. The names that RFC 2606 keeps for tests count too."""
    suffix = name.rpartition(".")[2]
    return suffix in ("example", "test") or bool(_suffixes().publicsuffix(name, accept_unknown=False))


def same_site(host: str, other: str) -> bool:
    return host == other or site_of(host) == site_of(other)


@cache
def _suffixes() -> "PublicSuffixList":
    # Parsing the list takes tens of milliseconds, and most processes never need it.
    from publicsuffixlist import PublicSuffixList

    return PublicSuffixList()
