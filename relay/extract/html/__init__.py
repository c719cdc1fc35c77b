"""A web page as Markdown: parse it, cut it into blocks, choose among them, write them."""

from relay.document import Document
from relay.extract.html.blocks import Block, Page
from relay.extract.html.choose import choose
from relay.extract.html.inline import Inline, absolute
from relay.extract.html.layout import Layout
from relay.extract.html.links import list_links
from relay.extract.html.metadata import read_metadata
from relay.extract.html.tree import Element, parse, select
from relay.extract.html.visible import visible_page
from relay.extract.jobs import Extract


def read_html(job: Extract) -> Document:
    options = job.options
    root = parse(job.body, job.content_type, job.url)
    matches = select(root, options.target_selector, "target_selector")
    # The parser leaves some of a page's content in its head, where a browser would have begun the body.
    targets = {root if each.tag == "body" else each for each in matches}
    pruned = select(root, options.prune_selector, "PRUNE_SELECTOR")
    page, hidden = visible_page(
        root,
        pruned=pruned,
        targets=targets,
        keep_hidden=options.keep_hidden,
    )
    selected = _inside(page, targets) if targets else []
    declared = next((href for each in root.iter("base") if (href := each.get("href"))), "")
    base = absolute(job.url, declared) or job.url
    layout = Layout(page, Inline(base, options.links, options.max_chars), options.max_chars)
    said = read_metadata(root, page, job.url, base)
    return Document(
        kind="html",
        text=layout.write(selected or choose(page)),
        metadata=said.metadata,
        json_ld_article=said.json_ld_article,
        og_title=said.og_title,
        links=list_links(root, set(page.left_out).difference(pruned), base) if job.list_links else None,
        hidden_removed=hidden,
        selected=0 < len(selected) < len(page.blocks),
        selector_missed=bool(options.target_selector.strip()) and not selected,
    )


def _inside(page: Page, targets: set[Element]) -> list[Block]:
    blocks: list[Block] = []
    done = 0
    for node in page.nodes:
        if node.start >= done and node.element in targets:
            blocks += page.blocks[node.start : node.end]
            done = node.end
    return blocks
