"""A video's transcript, by the interface that YouTube's own apps use."""

import re
from urllib.parse import parse_qs

import msgspec

from relay.caller import Caller
from relay.document import SourceName
from relay.errors import BadArgument, UpstreamError
from relay.extract.sites.jobs import Captions, Composed, FindCaptions, Transcript
from relay.policy.urls import Url, parse_url
from relay.read.fast.common import markdown_page, on_host, or_miss, segments, selects, whole
from relay.read.gate import Gate
from relay.read.page import FetchedPage, ReadOptions
from relay.read.parser import Parser

_HOST = "www.youtube.com"
_HOSTS = (_HOST, "youtube.com", "m.youtube.com", "music.youtube.com", "youtu.be")
_PLAYER = "/youtubei/v1/player"
_CLIENT = {"client": {"clientName": "ANDROID", "clientVersion": "20.10.38"}}
_VIDEO = re.compile(r"[\w-]{11}", re.ASCII)
_KEY = re.compile(rb'"INNERTUBE_API_KEY":\s{0,9}"([\w-]{1,100})"')


class Youtube:
    name: SourceName = "youtube"
    stored = False

    def __init__(self, gate: Gate, parser: Parser, *, robots: bool) -> None:
        self._gate = gate
        self._parser = parser
        self._robots = robots

    def claims(self, url: Url, caller: Caller) -> bool:
        return on_host(url, _HOSTS) and bool(_VIDEO.fullmatch(_video(url)))

    async def read(self, url: Url, options: ReadOptions, caller: Caller) -> FetchedPage | None:
        if selects(options):
            return None
        with or_miss():
            if not (captions := await self._captions(_video(url), options, caller)):
                return None
            async with self._gate.download(
                _track(captions), options, caller, limit=whole, robots=self._robots
            ) as got:
                spoken = await self._parser.run(Transcript(body=got.body), caller)
            if spoken.text:
                composed = Composed(f"{captions.introduction}\n\n{spoken.text}")
                return await markdown_page(self._parser, self.name, url, composed, options, caller)
        return None

    async def _captions(self, video: str, options: ReadOptions, caller: Caller) -> Captions | None:
        if self._robots:
            # Asked first, since the watch page is large and of no use without the player.
            player = Url("https", _HOST, 443, _PLAYER)
            self._gate.authorize(player, options, caller)
            await self._gate.obey_robots(player, options, caller)
        watch = Url("https", _HOST, 443, f"/watch?v={video}")
        async with self._gate.download(watch, options, caller, limit=whole, robots=self._robots) as got:
            key = _KEY.search(got.body)
        if not key:
            raise UpstreamError(
                "challenge", "YouTube sent a consent form or a bot check instead of the video."
            )
        async with self._gate.download(
            Url("https", _HOST, 443, f"{_PLAYER}?key={key[1].decode()}"),
            options,
            caller,
            limit=whole,
            headers={"Content-Type": "application/json"},
            post=msgspec.json.encode({"context": _CLIENT, "videoId": video}),
            robots=self._robots,
        ) as got:
            return await self._parser.run(FindCaptions(body=got.body), caller)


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
    """The leave to ignore robots.txt covers YouTube's captions, and nothing else that its reply may name."""
    try:
        url = parse_url(captions.url, Url("https", _HOST, 443, "/"))
    except BadArgument:
        url = None
    if not url or not on_host(url, _HOSTS) or url.path != "/api/timedtext":
        raise UpstreamError("bad_reply", "YouTube named captions at an address that is not its own.")
    if "xpe" in parse_qs(url.query).get("exp", []):
        raise UpstreamError("challenge", "YouTube gives this video's captions only to a browser.")
    return url
