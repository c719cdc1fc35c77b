"""A web page as Markdown: parse it, cut it into blocks, choose among them, write them."""

import gc
import math
import re

from relay.document import Document, Landmarks
from relay.extract.html.blocks import Block, Node, Page
from relay.extract.html.choose import Choice, choose
from relay.extract.html.inline import Inline, absolute
from relay.extract.html.landmarks import Locator
from relay.extract.html.layout import Layout
from relay.extract.html.links import list_links, name_links
from relay.extract.html.metadata import read_metadata
from relay.extract.html.model import SHIPPED, Model
from relay.extract.html.next_page import next_page
from relay.extract.html.opening import opening
from relay.extract.html.tree import Element, Index, parse, select
from relay.extract.html.visible import SHELL_CHARS, count_unfolded, shown_chars, visible_page
from relay.extract.jobs import Extract

_MARKUP = re.compile(r"</(?:p|div|h[1-6]|li|a)>|<br")


def read_html(job: Extract, model: Model = SHIPPED) -> Document:
    # A page makes a great many objects and no cycles. Collecting would only go over them again and again.
    collecting = gc.isenabled()
    gc.disable()
    try:
        return _read(job, model)
    finally:
        if collecting:
            gc.enable()


def _read(job: Extract, model: Model) -> Document:
    options = job.options
    root = parse(job.body, job.content_type, job.url)
    index = Index(root)
    matches = select(root, options.target_selector, "target_selector")
    # The parser leaves some of a page's content in its head, where a browser would have begun the body.
    targets = {root if each.tag == "body" else each for each in matches}
    pruned = select(root, options.prune_selector, "PRUNE_SELECTOR")
    visible = visible_page(
        index,
        pruned=pruned,
        targets=targets,
        keep_hidden=options.keep_hidden,
        keep_menus=bool(targets),
        # Some of what is read may be furniture.
        room=math.inf if targets else 1.2 * options.max_chars,
    )
    page = visible.page
    chosen = _outermost(page, targets) if targets else []
    selected = [block for node in chosen for block in page.blocks[node.start : node.end]]
    declared = next((href for each in index["base"] if (href := each.get("href"))), "")
    base = absolute(job.url, declared) or job.url
    said = read_metadata(index, page, job.url, base)
    choice = Choice(list(selected), selected, []) if selected else choose(page, said, job.url, model)

    def layout(page: Page, blocks: list[Block], links: bool = options.links) -> Layout:
        return Layout(page, Inline(job.url, base, blocks, options.max_chars, links=links), options.max_chars)

    main, apart, parts = layout(page, choice.kept), layout(page, [], links=False), choice.parts
    if choice.kept and not selected:
        first = opening(said, choice.title, choice.near_title, parts, signed=choice.is_signed)
        main.open_with(first.title, first.line, choice.title)
        parts = [part for part in parts if part not in first.said] if first.said else parts
    text = main.write(parts)
    stand_in = None if selected else _stand_in(page, said.article_body)
    if stand_in:
        text = f"{text}\n\n{layout(stand_in, stand_in.blocks).write(stand_in.blocks)}".lstrip()
    left_out = apart.write_apart(choice.left_out)
    locator = Locator(page, main)
    landmarks = Landmarks(locator.ids(), locator.terms(), Locator(page, apart).ids() if left_out else {})
    named_links = None
    if options.name_links:
        roots = [node.element for node in chosen] or [root]
        named_links = name_links(roots, [*visible.unseen, *pruned], job.url, base)
    return Document(
        kind="html",
        text=text,
        boilerplate_chars=sum([len(block.text) for block in choice.left_out]),
        left_out=left_out,
        landmarks=landmarks,
        next_page=next_page(index, page, job.url, base, is_manual=said.is_manual),
        named_links=named_links,
        cut=page.is_cut,
        from_json_ld=stand_in is not None,
        metadata=said.metadata,
        json_ld_article=said.json_ld_article,
        og_title=said.og_title,
        links=list_links(root, visible.unseen, base) if job.list_links else None,
        hidden_removed=visible.hidden,
        unfolded=count_unfolded(visible, choice.kept),
        selected=0 < len(selected) < len(page.blocks),
        selector_missed=bool(options.target_selector.strip()) and not selected,
    )


def _outermost(page: Page, targets: set[Element]) -> list[Node]:
    nodes: list[Node] = []
    done = 0
    for node in page.nodes:
        if node.start >= done and node.element in targets:
            nodes.append(node)
            done = node.end
            if node.tag == "a":
                # To be selected it was made a block, and it must still be a link.
                for block in page.blocks[node.start : node.end]:
                    block.marks = [(0, "a", node.element), *block.marks]
    return nodes


def _stand_in(page: Page, article_body: str) -> Page | None:
    """The article in JSON-LD, if the page shows none. Beside a visible one it would be hidden text."""
    if not article_body or (shown := shown_chars(page)) >= SHELL_CHARS:
        return None
    if not _MARKUP.search(article_body):
        article_body = article_body.replace("<", "&lt;").replace("\n", "<p>")
    article = visible_page(
        Index(parse(article_body.encode(errors="replace"), "text/html; charset=utf-8", ""))
    ).page
    return article if shown_chars(article) > 1.5 * shown else None
