"""The jobs that read what the browser sends. Loads no parser, so the relay may use it."""

from msgspec import Struct

from relay.document import Document
from relay.extract.jobs import Job, Options

TEXT_VIEWPORT = (1280, 10_000)

STYLES = (
    "display",
    "visibility",
    "content-visibility",
    "opacity",
    "filter",
    "font-size",
    "-webkit-text-fill-color",
    "-webkit-text-stroke-width",
    "text-shadow",
    "background-color",
    "background-image",
    "position",
    "overflow-x",
    "overflow-y",
    "clip",
    "clip-path",
    "transition-duration",
    "white-space-collapse",
    "font-family",
    "text-decoration-line",
)
"""The computed styles that a snapshot has, in the order of `snapshot.Style`."""


class FrameSnapshot(Struct, frozen=True):
    reply: bytes
    """To `DOMSnapshot.captureSnapshot`. It covers the frames that share a process."""
    parent: int = -1
    """The place in the list of the snapshot that holds this frame's element."""
    owner: int = 0
    """That element's `backendNodeId`."""


class ReadSnapshot(Job[Document], frozen=True, kw_only=True):
    result = Document
    frames: list[FrameSnapshot]
    url: str
    options: Options
    list_links: bool = False

    def size(self) -> int:
        return sum(len(frame.reply) for frame in self.frames)


class ReadScreenshot(Job[bytes], frozen=True, kw_only=True):
    """Gives the image in a reply to `Page.captureScreenshot`."""

    result = bytes
    body: bytes

    def size(self) -> int:
        return len(self.body)
