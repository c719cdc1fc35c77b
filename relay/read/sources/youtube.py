"""A video's transcript, by the interface that YouTube's own apps use."""

import re
from urllib.parse import parse_qs

import msgspec

from relay.errors import BadArgument, UpstreamError
from relay.extract.sites.jobs import Captions, Composed, FindCaptions, VideoTranscript
from relay.policy.urls import Url, parse_url
from relay.read.sources.common import markdown_page, on_host, segments, whole
from relay.read.sources.contract import FetchedPage, Fetcher, ReadRequest, Resources, Source

_HOST = "www.youtube.com"
_HOSTS = (_HOST, "youtube.com", "m.youtube.com", "music.youtube.com", "youtu.be")
_PLAYER = "/youtubei/v1/player"
_CLIENT = {"client": {"clientName": "ANDROID", "clientVersion": "20.10.38"}}
_CONSENT = {"Cookie": "SOCS=CAE="}
"""Answers "reject all" to the cookie form, which in the EU would come instead of the video."""
_VIDEO = re.compile(r"[\w-]{11}", re.ASCII)
_KEY = re.compile(rb'"INNERTUBE_API_KEY":\s{0,9}"([\w-]{1,100})"')


class Youtube(Source):
    name, description = "youtube", "YouTube's captions"

    def __init__(self, resources: Resources) -> None:
        settings = resources.settings.fast_paths
        self.enabled, self._robots = settings.youtube, not settings.youtube_ignore_robots

    def claims(self, request: ReadRequest) -> bool:
        return on_host(request.url, _HOSTS) and bool(_VIDEO.fullmatch(_video(request.url)))

    async def read(self, request: ReadRequest, fetcher: Fetcher) -> FetchedPage | None:
        if not (captions := await self._captions(_video(request.url), fetcher)):
            return None
        async with fetcher.get_related(_track(captions), whole, robots=self._robots) as got:
            spoken = await fetcher.run(VideoTranscript(body=got.body))
        composed = Composed(f"{captions.introduction}\n\n{spoken.text}")
        return await markdown_page(fetcher, composed) if spoken.text else None

    async def _captions(self, video: str, fetcher: Fetcher) -> Captions | None:
        if self._robots:
            # Asked first, since the watch page is large and of no use without the player.
            await fetcher.check(Url("https", _HOST, 443, _PLAYER))
        watch = Url("https", _HOST, 443, f"/watch?v={video}")
        async with fetcher.get_related(watch, whole, headers=_CONSENT, robots=self._robots) as got:
            key = _KEY.search(got.body)
        if not key:
            raise UpstreamError(
                "challenge", "YouTube sent a consent form or a bot check instead of the video."
            )
        player = Url("https", _HOST, 443, f"{_PLAYER}?key={key[1].decode()}")
        post, headers = (
            msgspec.json.encode({"context": _CLIENT, "videoId": video}),
            {"Content-Type": "application/json"},
        )
        async with fetcher.get_related(player, whole, headers=headers, post=post, robots=self._robots) as got:
            return await fetcher.run(FindCaptions(body=got.body))


def _video(url: Url) -> str:
    match segments(url.path):
        case [video] if url.host == "youtu.be":
            return video
        case ["watch"]:
            return parse_qs(url.query).get("v", [""])[0]
        case ["shorts" | "embed" | "live" | "v", video]:
            return video
    return ""


def _track(captions: Captions) -> Url:
    """The reply chose this URL, and we may ignore robots.txt for it, so it must be YouTube's captions."""
    try:
        url = parse_url(captions.url, Url("https", _HOST, 443, "/"))
    except BadArgument:
        url = None
    if not url or not on_host(url, _HOSTS) or url.path != "/api/timedtext":
        raise UpstreamError("bad_reply", "YouTube named captions at an address that is not its own.")
    if {"xpe", "xpv"} & set(",".join(parse_qs(url.query).get("exp", [])).split(",")):
        raise UpstreamError("challenge", "YouTube gives this video's captions only to a browser.")
    return url
