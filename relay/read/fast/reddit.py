"""A Reddit thread: its JSON where Reddit still serves that, or else its feed."""

import math
import re

import trio

from relay.caller import Caller
from relay.document import SourceName
from relay.errors import HttpStatusError
from relay.extract.sites.jobs import Composed, RedditThread
from relay.policy.urls import Url
from relay.read.fast.common import markdown_page, on_host, or_miss, selects, whole
from relay.read.gate import Gate
from relay.read.page import FetchedPage, ReadOptions
from relay.read.parser import Parser

JSON_REFUSED_SECONDS = 3600

_HOST = "www.reddit.com"
_HOSTS = (_HOST, "reddit.com", "old.reddit.com", "new.reddit.com", "np.reddit.com", "m.reddit.com")
_THREAD = re.compile(
    r"(?:/(?:r|u|user)/[\w-]+)?/comments/(?P<post>[a-z0-9]{1,13})(?:/[^/.]*(?:/(?P<comment>[a-z0-9]{1,13}))?)?/?",
    re.ASCII,
)


class Reddit:
    name: SourceName = "reddit"
    stored = False

    def __init__(self, gate: Gate, parser: Parser, *, robots: bool) -> None:
        self._gate = gate
        self._parser = parser
        self._robots = robots
        self._json_refused_until = -math.inf

    def claims(self, url: Url, caller: Caller) -> bool:
        return on_host(url, _HOSTS) and bool(_THREAD.fullmatch(url.path))

    async def read(self, url: Url, options: ReadOptions, caller: Caller) -> FetchedPage | None:
        if selects(options) or not (named := _THREAD.fullmatch(url.path)):
            return None
        path = f"/comments/{named['post']}" + (f"/_/{named['comment']}" if named["comment"] else "")
        with or_miss():
            thread = await self._json(path, options, caller) or await self._get(
                f"{path}/.rss", options, caller, feed=True
            )
            return await markdown_page(self._parser, self.name, url, thread, options, caller)
        return None

    async def _json(self, path: str, options: ReadOptions, caller: Caller) -> Composed | None:
        if trio.current_time() < self._json_refused_until:
            return None
        try:
            return await self._get(f"{path}.json?raw_json=1", options, caller, feed=False)
        except HttpStatusError as error:
            if error.status != 403:
                raise
        self._json_refused_until = trio.current_time() + JSON_REFUSED_SECONDS
        return None

    async def _get(self, target: str, options: ReadOptions, caller: Caller, *, feed: bool) -> Composed:
        url = Url("https", _HOST, 443, target)
        async with self._gate.download(url, options, caller, limit=whole, robots=self._robots) as got:
            job = RedditThread(
                body=got.body, feed=feed, url=str(url), options=self._parser.extract_options(options)
            )
            return await self._parser.run(job, caller)
