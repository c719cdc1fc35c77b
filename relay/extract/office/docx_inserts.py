"""A file that Word merges into a document's text when it opens it (`altChunk`).

Report generators write these.
"""

from contextlib import suppress
from email.message import Message
from email.parser import BytesParser

import charset_normalizer

from relay.errors import Unreadable
from relay.extract.office.archive import DAMAGE
from relay.extract.office.drawings import Part
from relay.extract.office.embedded import html_block
from relay.extract.office.flow import FlowBlock, unread
from relay.extract.office.objects import read_inside
from relay.extract.office.sheets import value


def read_inserted(part: Part) -> FlowBlock:
    with suppress(Unreadable, *DAMAGE):
        data, name = part.archive.read(part.name), part.name.lower()
        if data.startswith((b"PK", b"{\\rtf")):
            if text := read_inside(data, part.flow, headings=True):
                return FlowBlock(text, ready=True)
        elif name.endswith(".txt"):
            if best := charset_normalizer.from_bytes(data).best():
                return FlowBlock(value(str(best)))
        elif name.endswith((".mht", ".mhtml")) or data[:100].lstrip().lower().startswith(b"mime-version"):
            # Left to itself the parser would import this class, which a locked-down worker cannot do.
            parser: BytesParser[Message] = BytesParser(Message)
            for each in parser.parsebytes(data).walk():
                if each.get_content_type() == "text/html" and isinstance(
                    page := each.get_payload(decode=True), bytes
                ):
                    return html_block(page, str(each["Content-Type"]), "", part.flow)
        elif not name.endswith(".xml"):
            return html_block(data, "text/html", "", part.flow)
    return unread("an inserted file", part.name)
