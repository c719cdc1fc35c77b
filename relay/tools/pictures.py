"""Replies that are pictures."""

from collections.abc import Mapping

from msgspec.structs import replace

from relay.evidence.notices import Say
from relay.read.page import FetchedPage, Image, version_of
from relay.tools.pages import origin_notices, visit
from relay.tools.tool import ToolReply


def picture_reply(page: FetchedPage, pictures: Mapping[str, Image]) -> ToolReply:
    """Each picture has a line in the fence, with its label and its hash, so the signature covers it too."""
    listed = [
        {"label": label, "image_type": kind, "bytes": len(data), "sha256": version_of(data)}
        for label, (kind, data) in pictures.items()
    ]
    hashes = [str(each["sha256"]) for each in listed]
    line = "{label}: {image_type}, {bytes} bytes, SHA-256 {sha256}"
    return ToolReply(
        content="\n".join(map(line.format_map, listed)),
        source=page.url,
        notices=[Say.IMAGE(), *origin_notices(page), *[Say.REDIRECTED()] * (len(page.chain) > 1)],
        images=list(pictures.values()),
        visits=[replace(visit(page, "image"), text="", version=hashes[0], images=hashes)],
        data={"url": page.url, **(listed[0] if page.image else {"images": listed})},
    )
