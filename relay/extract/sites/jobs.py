"""What a worker can be asked about a site's reply. Loads no parser."""

import re
from urllib.parse import unquote

from msgspec import Struct

from relay.extract.jobs import Job, Options, R


class Composed(Struct, frozen=True):
    """Markdown written from what a site's API sent."""

    text: str
    hidden_removed: int = 0
    cut: bool = False


class Captions(Struct, frozen=True):
    url: str
    introduction: str
    """The Markdown that goes before the transcript."""


class _SiteJob(Job[R], frozen=True, kw_only=True):
    body: bytes

    def size(self) -> int:
        return len(self.body)


class GithubIsPublic(_SiteJob[bool], frozen=True, kw_only=True):
    result = bool


class GithubFile(_SiteJob[bytes | None], frozen=True, kw_only=True):
    """The file inside an API reply, if there is one."""

    result = bytes | None


class GithubThread(_SiteJob[Composed], frozen=True, kw_only=True):
    result = Composed
    comments: list[bytes]
    keep_hidden: bool

    def size(self) -> int:
        return len(self.body) + sum(map(len, self.comments))


class RenderedMarkdown(_SiteJob[Composed], frozen=True, kw_only=True):
    """Markdown less what a person who sees it rendered does not."""

    result = Composed
    cut: bool


class HtmlSource(_SiteJob[Composed], frozen=True, kw_only=True):
    """An HTML file as code."""

    result = Composed
    cut: bool


class RedditThread(_SiteJob[Composed], frozen=True, kw_only=True):
    result = Composed
    feed: bool
    url: str
    options: Options


class FindCaptions(_SiteJob[Captions | None], frozen=True, kw_only=True):
    result = Captions | None


class VideoTranscript(_SiteJob[Composed], frozen=True, kw_only=True):
    result = Composed


class SplitLlmsTxt(_SiteJob[dict[str, str]], frozen=True, kw_only=True):
    """The text of each page on one of `hosts`, by its `page_key`."""

    result = dict[str, str]
    content_type: str
    cut: bool
    url: str
    hosts: list[str]


def page_key(path: str) -> str:
    """The same for the ways in which documentation sites spell one page's path."""
    return re.sub(r"(?:/index)?(?:\.html)?(?:\.mdx?)?/?\Z", "", unquote(path), count=1)
