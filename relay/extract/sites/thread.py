"""Writing by several authors, laid out so that none can pass for another."""

from collections.abc import Iterable

from msgspec import Struct

from relay.extract.markdown import escape, heading

_LABEL_CHARS = 300


class ThreadPost(Struct):
    author: str
    body: str
    facts: tuple[str, ...] = ()
    """Said by the site, such as the date."""


def line(text: str) -> str:
    return escape(" ".join(text[:_LABEL_CHARS].split()))


def quoted(text: str) -> str:
    return "\n".join(f"> {each}".rstrip() for each in text.strip("\r\n").splitlines())


def write_thread(title: str, about: str, posts: Iterable[ThreadPost]) -> str:
    """Every line of an author's own is quoted, so only a real post can open with a heading."""
    blocks = [heading(1, line(title)), about]
    for number, post in enumerate(posts, 1):
        label = " · ".join(line(each) for each in (post.author or "[deleted]", *post.facts) if each)
        blocks += heading(2, f"{number}. {label}"), quoted(post.body)
    return "\n\n".join(filter(None, blocks))
