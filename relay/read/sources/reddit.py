"""A Reddit thread: its JSON where Reddit still serves that, or else its feed."""

import math
import re

import trio

from relay.errors import HttpStatusError
from relay.extract.sites.jobs import Composed, RedditThread
from relay.policy.urls import Url
from relay.read.sources.common import markdown_page, on_host, whole
from relay.read.sources.contract import FetchedPage, Fetcher, ReadRequest, Resources, Source

JSON_REFUSED_SECONDS = 3600

_HOST = "www.reddit.com"
_HOSTS = (_HOST, "reddit.com", "old.reddit.com", "new.reddit.com", "np.reddit.com", "m.reddit.com")
_THREAD = re.compile(
    r"(?:/(?:r|u|user)/[\w-]+)?/comments/(?P<post>[a-z0-9]{1,13})(?:/[^/.]*(?:/(?P<comment>[a-z0-9]{1,13}))?)?/?",
    re.ASCII,
)


class Reddit(Source):
    name, description = "reddit", "Reddit's feed"

    def __init__(self, resources: Resources) -> None:
        settings = resources.settings.fast_paths
        self.enabled, self._robots = settings.reddit, not settings.reddit_ignore_robots
        self._json_refused_until = -math.inf

    def claims(self, request: ReadRequest) -> bool:
        return on_host(request.url, _HOSTS) and bool(_THREAD.fullmatch(request.url.path))

    async def read(self, request: ReadRequest, fetcher: Fetcher) -> FetchedPage | None:
        if not (named := _THREAD.fullmatch(request.url.path)):
            return None
        path = f"/comments/{named['post']}" + (f"/_/{named['comment']}" if named["comment"] else "")
        thread = await self._json(path, fetcher) or await self._get(f"{path}/.rss", fetcher, feed=True)
        return await markdown_page(fetcher, thread)

    async def _json(self, path: str, fetcher: Fetcher) -> Composed | None:
        if trio.current_time() < self._json_refused_until:
            return None
        try:
            return await self._get(f"{path}.json?raw_json=1", fetcher, feed=False)
        except HttpStatusError as error:
            if error.status != 403:
                raise
        self._json_refused_until = trio.current_time() + JSON_REFUSED_SECONDS
        return None

    async def _get(self, target: str, fetcher: Fetcher, *, feed: bool) -> Composed:
        url = Url("https", _HOST, 443, target)
        async with fetcher.get_related(url, whole, robots=self._robots) as got:
            job = RedditThread(body=got.body, feed=feed, url=str(url), options=fetcher.extract_options)
            return await fetcher.run(job)
