"""What a page says about itself, in JSON-LD, Open Graph and meta tags."""

import html
import re
from collections.abc import Iterator
from itertools import islice
from typing import Any

import msgspec

from relay.document import Metadata
from relay.extract.html.blocks import Page
from relay.extract.html.inline import absolute
from relay.extract.html.tree import Element

MAX_JSON_LD_CHARS = 1_000_000
_MAX_ENTITIES = 200

_ARTICLE = re.compile(r"(?:Article|Posting|Report|Recipe)\b")
_PAGE = re.compile(r"(?:Page|Product|VideoObject)\b")
_PUBLISHER_SUFFIX = re.compile(r"(.+) [-|–—·»] (.{1,60})")
_DATES = ("article:published_time", "datepublished", "citation_publication_date", "citation_date", "date")
_MORE_DATES = ("dc.date", "dc.date.issued", "dcterms.date", "dcterms.created", "pubdate")


class Declared(msgspec.Struct):
    metadata: Metadata
    json_ld_article: bool
    og_title: bool
    article_body: str


def read_metadata(root: Element, page: Page, url: str, base: str) -> Declared:
    tags: dict[str, list[str]] = {}
    for element in root.iter("meta"):
        name = (
            element.get("property")
            or element.get("name")
            or element.get("itemprop")
            or element.get("http-equiv")
        )
        if name and (content := element.get("content", "").strip()):
            tags.setdefault(name.lower(), []).append(content)

    def meta(*names: str) -> str:
        return next((tags[name][0] for name in names if name in tags), "")

    entities = list(islice(_entities(root), _MAX_ENTITIES))
    by_id = {each["@id"]: each for each in entities if isinstance(each.get("@id"), str)}
    subject = next(
        (each for kind in (_ARTICLE, _PAGE) for each in entities if kind.search(str(each.get("@type")))), {}
    )

    def linked(key: str, field: str = "name") -> list[str]:
        values = subject.get(key)
        found = []
        for value in values[:_MAX_ENTITIES] if isinstance(values, list) else [values]:
            if isinstance(value, dict):
                value = value.get(field) or by_id.get(str(value.get("@id")), {}).get(field)
            if isinstance(value, str) and value.strip():
                found.append(html.unescape(value[:5000]))
        return found

    def first(key: str, field: str = "name") -> str:
        return next(iter(linked(key, field)), "")

    site = meta("og:site_name") or first("publisher") or meta("application-name")
    authors = (
        linked("author") or tags.get("citation_author") or [meta("author", "article:author", "dc.creator")]
    )
    keywords = tags.get("article:tag") or linked("keywords") or [meta("keywords", "news_keywords")]
    metadata = Metadata(
        title=first("headline") or meta("og:title", "twitter:title") or _title(root, page, site) or url,
        author=", ".join(dict.fromkeys(name for name in authors if not name.startswith("http"))),
        description=meta("og:description", "description", "twitter:description") or first("description"),
        site_name=site,
        date=first("datePublished") or meta(*_DATES, *_MORE_DATES) or _marked_date(root),
        language=(root.get("lang") or meta("content-language", "og:locale") or first("inLanguage")).replace(
            "_", "-"
        ),
        image=absolute(base, meta("og:image", "twitter:image") or first("image", "url")),
        categories=tags.get("article:section") or linked("articleSection"),
        tags=[word for each in keywords for word in each.split(",")],
    )
    body = subject.get("articleBody")
    is_article = bool(_ARTICLE.search(str(subject.get("@type"))))
    return Declared(metadata, is_article, "og:title" in tags, body if isinstance(body, str) else "")


def _entities(root: Element) -> Iterator[dict[str, Any]]:
    for script in root.iter("script"):
        if "ld+json" not in script.get("type", "").lower() or len(script.text or "") > MAX_JSON_LD_CHARS:
            continue
        try:
            # Pages often leave raw line breaks in their strings.
            data = msgspec.json.decode((script.text or "").replace("\n", " ").replace("\t", " "))
        except (msgspec.DecodeError, RecursionError):
            continue
        for item in data if isinstance(data, list) else [data]:
            if isinstance(item, dict):
                graph = item.get("@graph")
                yield from (
                    each for each in (graph if isinstance(graph, list) else [item]) if isinstance(each, dict)
                )


def _title(root: Element, page: Page, site: str) -> str:
    headline = next((block.text for block in page.blocks if block.node.tag == "h1" and block.text), "")
    titles = (each for each in root.iter("title") if next(each.iterancestors("svg"), None) is None)
    title = " ".join(next((each.text or "" for each in titles), "")[:1000].split())
    match = _PUBLISHER_SUFFIX.fullmatch(title)
    # What follows a dash may be the title's own second half, so it goes only on evidence.
    if match and match[2] not in headline and (" | " in title or match[1] == headline):
        return match[1]
    return match[1] if match and match[2].casefold() == site.casefold() else title or headline


def _marked_date(root: Element) -> str:
    for time in root.iter("time"):
        marks = f"{time.get('itemprop')} {time.get('class')}".lower()
        if "publish" in marks or "entry-date" in marks or time.get("pubdate") is not None:
            return time.get("datetime", "")
    return ""
