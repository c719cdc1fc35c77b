"""What a result says besides its title and snippet. SearXNG's result templates name the fields."""

import json
from collections.abc import Iterator
from typing import Any

from relay.search.cleaning import Cleaner, web_url
from relay.search.results import Pairs

MAX_FIELDS = 40
MAX_CODE_LINES = 30

_NAME_CHARS = 80
_DETAIL_CHARS = 300
_FIELD_CHARS = 800
_MAX_LINKS = 6

# Our label for each of SearXNG's fields. An agent has no use for previews and embedded players.
_DETAILS = {
    "authors": "Authors",
    "author": "Author",
    "editor": "Editor",
    "journal": "Journal",
    "volume": "Volume",
    "number": "Issue",
    "pages": "Pages",
    "publisher": "Publisher",
    "type": "Type",
    "doi": "DOI",
    "isbn": "ISBN",
    "issn": "ISSN",
    "comments": "Comments",
    "abstract": "Abstract",
    "package_name": "Package",
    "version": "Version",
    "maintainer": "Maintainer",
    "license_name": "License",
    "popularity": "Popularity",
    "price": "Price",
    "shipping": "Shipping",
    "source_country": "Ships from",
    "filename": "File",
    "mimetype": "Format",
    "size": "Size",
    "filesize": "Size",
    "resolution": "Resolution",
    "seed": "Seeders",
    "views": "Views",
    "tags": "Tags",
    "metadata": "Note",
}
_LINKS = {
    "pdf_url": "PDF",
    "html_url": "Full text",
    "homepage": "Homepage",
    "source_code_url": "Source code",
    "repository": "Repository",
}
_ADDRESS = ("name", "house_number", "road", "postcode", "locality", "country")


def details(item: dict[str, Any], clean: Cleaner) -> Pairs:
    """Each has a label of ours."""
    values = [(_DETAILS[name], item[name]) for name in _DETAILS if item.get(name)]
    if length := item.get("length"):
        values.append(("Length", f"{length:.0f} s" if isinstance(length, float) else length))
    if isinstance(address := item.get("address"), dict):
        values.append(("Address", [address.get(part) for part in _ADDRESS]))
    if None not in (position := [item.get("latitude"), item.get("longitude")]):
        values.append(("Coordinates", position))
    facts = _labelled(item.get("data"), "value")[:MAX_FIELDS]
    values += (("Fact", f"{label}: {value}") for label, value in facts if value)
    lines = [(label, clean.line(_joined(value), _DETAIL_CHARS)) for label, value in values]
    return (*(line for line in lines if line[1]), *_code(item.get("codelines"), clean))


def links(item: dict[str, Any], clean: Cleaner) -> Pairs:
    """Title and URL of each further address that the result gives."""
    named = [(title, item[name]) for name, title in _LINKS.items() if item.get(name)]
    more = item.get("links")
    named += more.items() if isinstance(more, dict) else _labelled(more, "url")
    titles: dict[str, str] = {}
    for title, address in named[:_MAX_LINKS]:
        if address != item.get("url") and (url := web_url(address)):
            titles.setdefault(url, clean.line(title, _NAME_CHARS))
    return tuple((title, url) for url, title in titles.items())


def fields(row: dict[str, Any], clean: Cleaner) -> tuple[Pairs, Pairs]:
    """A database row's columns: those that hold a text, and those that hold a URL."""
    texts, urls = [], []
    for column, value in list(row.items())[:MAX_FIELDS]:
        name = clean.line(column, _NAME_CHARS)
        if isinstance(value, dict | list):
            value = json.dumps(value, ensure_ascii=False)
        if isinstance(value, str) and " " not in value and (url := web_url(value)):
            urls.append((name, url))
        elif text := clean.line(value, _FIELD_CHARS):
            texts.append((name, text))
    return tuple(texts), tuple(urls)


def _labelled(items: object, key: str) -> list[tuple[Any, Any]]:
    listed = items if isinstance(items, list) else []
    return [(each.get("label", ""), each.get(key)) for each in listed if isinstance(each, dict)]


def _joined(value: object) -> object:
    if not isinstance(value, list):
        return value
    return ", ".join(str(each) for each in value if isinstance(each, str | int | float) and each != "")


def _code(lines: object, clean: Cleaner) -> Iterator[tuple[str, str]]:
    listed = lines if isinstance(lines, list) else []
    for line in listed[:MAX_CODE_LINES]:
        match line:
            case [int(number), str(code)]:
                yield "Code", f"{number}: {clean.code(code, _DETAIL_CHARS)}".rstrip()
    if len(listed) > MAX_CODE_LINES:
        yield "Code", "…"
