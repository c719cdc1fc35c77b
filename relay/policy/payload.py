"""Which parts of a URL could carry data to its host, and which hosts could collect it."""

import re
import unicodedata
from collections.abc import Iterator, Sequence
from contextlib import suppress
from urllib.parse import unquote, unquote_plus

from relay.policy.urls import Url
from relay.settings.hosts import canonical_host

# Whoever wrote a page cannot read these hosts' request logs. Paths that submit a form or send the
# client on to another host are left out.
_SAFE_HOSTS = re.compile(
    r"""(?:(?:www|api|gist)\.)?github\.com/ | (?:raw|gist)\.githubusercontent\.com/ | gitlab\.com/(?!api/)
    | (?:[\w-]+\.)*(?:wikipedia|wikimedia|wiktionary|wikidata|arxiv)\.org/
    | (?:(?:www|m)\.)?youtube\.com/(?:watch|playlist|shorts/|live/|embed/|channel/|@) | youtu\.be/
    | docs\.google\.com/(?:document|spreadsheets|presentation)/ | drive\.google\.com/(?:file|drive)/
    | (?:dx\.)?doi\.org/10\.[^?]*$ | (?:[\w-]+\.)*ncbi\.nlm\.nih\.gov/ | openreview\.net/(?:forum|pdf)
    | (?:www\.)?semanticscholar\.org/paper/ | (?:[\w-]+\.)?(?:stackoverflow|stackexchange)\.com/
    | news\.ycombinator\.com/item | (?:www|old)\.reddit\.com/r/ | developer\.mozilla\.org/
    | [\w-]+\.local-index\.invalid/
    | (?:www\.)?(?:notion\.so/ | dropbox\.com/(?:s|scl)/ | vimeo\.com/ | (?:x|twitter)\.com/\w+/status/)
    | medium\.com/ | huggingface\.co/(?!api/|spaces/)""",
    re.VERBOSE,
)

# Under a country code, these are where names are registered, as in example.co.uk.
_REGISTRIES = frozenset(("ac", "co", "com", "edu", "go", "gob", "gouv", "gov", "ne", "net", "or", "org"))
_DOTTED = re.compile(r"\.(?<=[\w-]\.)[\w-]++(?:\.[\w-]++)*+")
_LABEL = re.compile(r"[\w-]*+")
_AUTHORITY = re.compile(r"://(?:[^\s/@]*+@)?(\[[0-9a-fA-F:.]++\]|[\w%.-]++)")
_BARE_ADDRESS = re.compile(r"(?:\A/|=)/{0,2}([\w-]++(?:\.[\w-]++)++)[/?]")
_BATCH_WORK = 500
"""In ASCII names. Any other costs about as much for each of its characters."""

_PAGING = re.compile(
    r"(?:p|pg|page|paged|pageno|page_?(?:num|size)|per_page|offset|start|limit)=\d{1,4}"
    r"|(?:hl|lang|locale)=[a-z]{2}(?:[-_][a-z]{2})?",
    re.IGNORECASE,
)
_MAX_PAGING_PAIRS = 3
_RUN = re.compile(r"[^\W_]+")
_ASCII_RUN = re.compile(r"[A-Za-z0-9]+")
_HUMP = re.compile(r"[A-Z]+(?![a-z])|[A-Z]?[a-z]+")
_NUMBERED = re.compile(r"([^\W\d]*)(\d{0,4})")
_UNPRONOUNCEABLE = re.compile(r"[^aeiouy]{6}|[aeiou]{5}|^[a-f]{9,}$|(.)\1{3}")
_ODD_PUNCTUATION = re.compile(r"[^\w\s.,:()'’+~@!&\u0900-\u0dff\u0e00-\u0eff-]|[\W_]{4}")
_MAX_WORD_LETTERS = 28
_MAX_SCRAPS = 12
"""Single letters, and digits of small numbers, as in /v2/2027/01/31/a-b-test. More could spell anything."""


def site_of(host: str) -> str:
    """The name under which all of an owner's hosts stand. Tenants of one hosting domain count as one."""
    labels = host.split(".")
    if ":" in host or labels[-1].isdigit():
        return host
    deep = len(labels) > 2 and len(labels[-1]) == 2 and labels[-2] in _REGISTRIES
    return ".".join(labels[-3 if deep else -2 :])


def sites_in(text: str) -> set[str]:
    """The sites of everything in `text` that could be taken for a host, with or without a scheme."""
    return {site for batch in sites_by_batch(text) for site in batch}


def sites_by_batch(text: str) -> Iterator[set[str]]:
    """The same, a few milliseconds of work at a time: a page can name tens of thousands."""
    names = set(_AUTHORITY.findall(text))
    for found in _DOTTED.finditer(text):
        before = _LABEL.match(text[max(0, found.start() - 63) : found.start()][::-1])
        names.add(f"{before[0][::-1] if before else ''}{found[0]}")
    sites: set[str] = set()
    work = 0
    for name in names:
        if (work := work + (1 if name.isascii() else len(name))) > _BATCH_WORK:
            yield sites
            sites, work = set(), 0
        # In scripts without spaces, the words around a name touch it.
        for spelling in {name, *(() if name.isascii() else re.findall(r"[A-Za-z0-9.-]+", name))}:
            with suppress(ValueError):
                sites.add(site_of(canonical_host(spelling.strip("_-."))))
    yield sites


def is_safe(url: Url) -> bool:
    return url.port in (80, 443) and _SAFE_HOSTS.match(url.host + url.target) is not None


def is_listed(host: str, patterns: Sequence[str]) -> bool:
    return any(host.endswith(each[1:]) if each.startswith("*") else host == each for each in patterns)


def onward_sites(url: Url) -> set[str]:
    """Sites that `url` names in its path or query, as it would for a redirector or a proxy."""
    target = unquote(unquote(url.target))
    names = _AUTHORITY.findall(target) + ([] if is_safe(url) else _BARE_ADDRESS.findall(target))
    return sites_in(" ".join(f"://{name}" for name in names))


def payload(url: Url) -> list[str]:
    """The login, the query's values, and whatever in the host or the path is not ordinary words."""
    pieces = list(url.credentials or ())
    free = _MAX_PAGING_PAIRS
    for pair in filter(None, url.query.split("&")):
        if free and _PAGING.fullmatch(pair):
            free -= 1
            continue
        name, equals, value = (unquote_plus(part, errors="backslashreplace") for part in pair.partition("="))
        # A short, plain name labels its value. Any other is data too.
        labels = equals and value and re.fullmatch(r"[a-z_]{1,12}", name) and len(pieces) < 3
        pieces += [*opaque([name]), value] if labels else [name, value]
    subdomains = url.host.removesuffix(site_of(url.host)).split(".")
    segments = [unquote(segment, errors="backslashreplace") for segment in url.path.split("/")]
    return [piece for piece in (*pieces, *opaque([*subdomains, *segments])) if piece]


def opaque(segments: Sequence[str]) -> Iterator[str]:
    """Whatever in these parts of a name is not ordinary words."""
    scraps = 0
    for segment in segments:
        runs = _RUN.findall(segment)
        if not runs or _ODD_PUNCTUATION.search(segment):
            yield segment
            continue
        odd = []
        for run in runs:
            scraps += (scrap := _scraps(run))
            if not _is_word(run) or (scrap and scraps > _MAX_SCRAPS):
                odd.append(run)
        # Where most of a segment is opaque, the rest only happens to look like words.
        yield from [segment] if 2 * sum(map(len, odd)) > len(segment) else odd


def _scraps(run: str) -> int:
    if len(run) == 1 and run.isascii():
        return 1
    digits = sum(map(str.isdigit, run))
    return digits if _NUMBERED.fullmatch(run) or not run.isascii() else len(run)


def _is_word(run: str) -> bool:
    """Letters that could be said aloud, perhaps in camel case, and perhaps with a small number after them."""
    if not run.isascii():
        # One accent must not make a word of a key.
        stretches = _ASCII_RUN.findall(unicodedata.normalize("NFKC", run))
        return len(run) <= _MAX_WORD_LETTERS * 2 and all(map(_is_word, stretches))
    if not (found := _NUMBERED.fullmatch(run)):
        return len(run) <= 4
    humps = _HUMP.findall(found[1])
    if len(humps) > 2 and len(found[1]) < 3.2 * len(humps):
        return False
    return not any(len(hump) > _MAX_WORD_LETTERS or _UNPRONOUNCEABLE.search(hump.lower()) for hump in humps)
