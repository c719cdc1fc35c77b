"""A Reddit thread, from its JSON or its Atom feed."""

from typing import Any

from msgspec import Struct, ValidationError, convert
from msgspec.structs import replace

from relay.extract.html import read_html
from relay.extract.jobs import Extract
from relay.extract.sites.decode import from_json, from_xml, unexpected
from relay.extract.sites.jobs import Composed, RedditThread
from relay.extract.sites.thread import ThreadPost, write_thread


class _Item(Struct):
    title: str = ""
    selftext: str = ""
    body: str = ""
    author: str | None = None
    score: int | None = None
    url: str = ""
    is_self: bool = True
    replies: Any = ""


class _Thing(Struct):
    kind: str
    data: _Item


class _Children(Struct):
    children: list[_Thing]


class _Listing(Struct):
    data: _Children


def thread(job: RedditThread) -> Composed:
    return _from_feed(job) if job.feed else _from_listings(job)


def _from_listings(job: RedditThread) -> Composed:
    opening, comments = from_json(job.body, tuple[_Listing, _Listing], "Reddit")
    if not opening.data.children:
        raise unexpected("Reddit")
    first = opening.data.children[0].data
    posts = [_post(first, first.selftext if first.is_self else f"{first.url}\n\n{first.selftext}", 0)]
    pending = [(thing, 0) for thing in reversed(comments.data.children)]
    more = False
    while pending:
        thing, parent = pending.pop()
        if thing.kind != "t1":
            more = True
            continue
        posts.append(_post(thing.data, thing.data.body, parent))
        if thing.data.replies:
            try:
                replies = convert(thing.data.replies, _Listing).data.children
            except ValidationError:
                raise unexpected("Reddit") from None
            pending += ((reply, len(posts)) for reply in reversed(replies))
    about = "Reddit holds further comments that are not shown here." if more else ""
    return Composed(write_thread(first.title, about, posts), cut=more)


def _post(item: _Item, body: str, parent: int) -> ThreadPost:
    score = "" if item.score is None else f"score {item.score}"
    return ThreadPost(item.author or "", body, (score, f"reply to {parent}" if parent else ""))


def _from_feed(job: RedditThread) -> Composed:
    entries = from_xml(job.body, "feed", "Reddit").findall("{*}entry")
    if not entries:
        raise unexpected("Reddit")
    options = replace(job.options, target_selector="body")
    posts = []
    hidden = 0
    for entry in entries:
        markup = f"<body>{entry.findtext('{*}content', '')}".encode()
        content = read_html(
            Extract(body=markup, content_type="text/html; charset=utf-8", url=job.url, options=options)
        )
        hidden += content.hidden_removed
        author = entry.findtext("{*}author/{*}name", "").removeprefix("/u/")
        posts.append(ThreadPost(author, content.text, (entry.findtext("{*}updated", "")[:10],)))
    about = "From the thread's feed, which may leave out comments and does not say which one each answers."
    return Composed(write_thread(entries[0].findtext("{*}title", ""), about, posts), hidden)
