"""HTML inside another format: a book's chapter or a feed's entry."""

from relay.extract.html import read_html
from relay.extract.jobs import Extract, Options
from relay.extract.office.flow import Flow, FlowBlock


def html_block(body: bytes, content_type: str, base: str, flow: Flow) -> FlowBlock:
    options = Options(
        max_chars=max(flow.writer.room, 1),
        links=flow.options.links,
        keep_hidden=flow.options.keep_hidden,
        target_selector="body",
    )
    page = read_html(Extract(body=body, content_type=content_type, url=base, options=options))
    flow.document.hidden_removed += page.hidden_removed
    return FlowBlock(page.text, ready=True)
