"""A video's captions."""

import html
import re

from msgspec import Struct, field

from relay.errors import Unreadable
from relay.extract.markdown import escape, heading
from relay.extract.sites.decode import from_json, from_xml, unexpected
from relay.extract.sites.jobs import Captions, Composed, FindCaptions, VideoTranscript
from relay.extract.sites.thread import line, quoted

_PARAGRAPH_SECONDS = 30
_STYLE = re.compile(r"</?(?:b|i|u|s|em|strong|font|c)\b[^<>]{0,200}>", re.IGNORECASE)


class _Track(Struct, rename="camel"):
    base_url: str
    language_code: str = ""
    kind: str = ""


class _AudioTrack(Struct, rename="camel"):
    default_caption_track_index: int | None = None


class _Tracks(Struct, rename="camel"):
    caption_tracks: list[_Track] = []
    audio_tracks: list[_AudioTrack] = []
    default_audio_track_index: int = 0
    default_caption_track_index: int | None = None


class _Captions(Struct, rename="camel"):
    player_captions_tracklist_renderer: _Tracks = field(default_factory=_Tracks)


class _Playability(Struct):
    status: str


class _Details(Struct, rename="camel"):
    title: str = ""
    author: str = ""
    short_description: str = ""


class _Player(Struct, rename="camel"):
    playability_status: _Playability
    captions: _Captions = field(default_factory=_Captions)
    video_details: _Details = field(default_factory=_Details)


def find_captions(job: FindCaptions) -> Captions | None:
    player = from_json(job.body, _Player, "YouTube")
    if player.playability_status.status == "LOGIN_REQUIRED":
        raise Unreadable("login", "YouTube wants a login, for a bot check or an age limit, to show captions.")
    offered = player.captions.player_captions_tracklist_renderer
    tracks = offered.caption_tracks
    if player.playability_status.status != "OK" or not tracks:
        return None
    # In the language spoken, and a person's captions rather than automatic ones.
    spoken = _language_spoken(offered).partition("-")[0]
    track = min(tracks, key=lambda each: (each.language_code.partition("-")[0] != spoken, each.kind == "asr"))
    details = player.video_details
    origin = "automatic captions" if track.kind == "asr" else "captions"
    blocks = [heading(1, line(details.title) or "Video"), details.author and f"By {line(details.author)}."]
    if details.short_description:
        blocks += heading(2, "Description"), quoted(details.short_description)
    blocks.append(heading(2, f"Transcript ({origin}, {line(track.language_code)})"))
    return Captions(track.base_url.replace("&fmt=srv3", ""), "\n\n".join(filter(None, blocks)))


def _language_spoken(offered: _Tracks) -> str:
    automatic = [each for each in offered.caption_tracks if each.kind == "asr"]
    if len(automatic) == 1:
        return automatic[0].language_code
    # A dubbed video has automatic captions for every dub, in the order of their names.
    audio = dict(enumerate(offered.audio_tracks)).get(offered.default_audio_track_index, _AudioTrack())
    for index in (audio.default_caption_track_index, offered.default_caption_track_index):
        if index is not None and 0 <= index < len(offered.caption_tracks):
            return offered.caption_tracks[index].language_code
    return "en"


def transcript(job: VideoTranscript) -> Composed:
    paragraphs: list[tuple[int, list[str]]] = []
    for cue in from_xml(job.body, "transcript", "YouTube").iter("text"):
        if words := _STYLE.sub("", html.unescape("".join(cue.itertext()))).split():
            try:
                start = int(float(cue.get("start", "0")))
            except (ValueError, OverflowError):
                raise unexpected("YouTube") from None
            if not paragraphs or start >= paragraphs[-1][0] + _PARAGRAPH_SECONDS:
                paragraphs.append((start, []))
            paragraphs[-1][1].extend(words)
    return Composed("\n\n".join(f"[{_clock(at)}] {escape(' '.join(words))}" for at, words in paragraphs))


def _clock(seconds: int) -> str:
    minutes, seconds = divmod(seconds, 60)
    hours, minutes = divmod(minutes, 60)
    return f"{hours}:{minutes:02}:{seconds:02}" if hours else f"{minutes}:{seconds:02}"
