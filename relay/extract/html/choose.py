"""Which blocks are a page's main content. When in doubt, a block stays."""

import re
from itertools import accumulate, compress

from relay.extract.html.blocks import Block, Node, Page

_FURNITURE_TAGS = frozenset({"nav", "dialog", "search"})
_FURNITURE_ROLES = frozenset(
    {"navigation", "banner", "contentinfo", "complementary", "search", "dialog", "alertdialog", "menu"}
)
# Page furniture at the top level, but a title, a byline or a note inside an article.
_OUTER_TAGS = frozenset({"header", "footer", "aside"})
_FURNITURE_NAME = re.compile(
    r"(?:^| )(?:(?:site|page|main|global|top|primary|social)[-_]?)?"
    r"(?:nav|navbar|navigation|menu|footer|sidebar|breadcrumbs?|share|sharing|skip-link|pagination|modal"
    r"|related-(?:posts|articles)|cookie[-_]?(?:banner|notice|bar|consent))"
    r"(?:[-_](?:wrap|wrapper|container|buttons|links|area|bar))?(?= |$)"
)


def choose(page: Page) -> list[Block]:
    blocks = page.blocks
    before = [0, *accumulate(len(block.text) - block.link_chars for block in blocks)]

    def prose(node: Node) -> int:
        return before[node.end] - before[node.start]

    keep = [True] * len(blocks)
    main: Node | None = None
    dropped = article_end = skip_to = 0
    for node in page.nodes:
        if node.start == node.end or node.start < skip_to:
            continue
        role = node.element.get("role")
        if node.tag == "main" or role == "main":
            main = node if main is None or prose(node) > prose(main) else main
            article_end = max(article_end, node.end)
        elif node.tag == "article":
            article_end = max(article_end, node.end)
        elif node.tag in ("pre", "h1"):
            skip_to = node.end
        elif prose(node) * 2 < before[-1] and _is_furniture(node, role, node.start < article_end):
            keep[node.start : node.end] = [False] * (node.end - node.start)
            dropped += prose(node)
            skip_to = node.end
    if main is not None and prose(main) * 2 > before[-1] - dropped:
        keep[: main.start] = [False] * main.start
        keep[main.end :] = [False] * (len(blocks) - main.end)

    titles = [node for node in page.nodes if node.tag == "h1" and 0 < node.end - node.start <= 3]
    if titles and not any(keep[title.start] for title in titles) and prose(titles[-1]):
        keep[titles[-1].start] = True
    return list(compress(blocks, keep)) or blocks


def _is_furniture(node: Node, role: str | None, in_article: bool) -> bool:
    if node.tag in _FURNITURE_TAGS or role in _FURNITURE_ROLES:
        return True
    if node.tag in _OUTER_TAGS and not in_article:
        return True
    if node.tag not in ("div", "ul", "aside"):
        return False
    # Inside an article, an id is as likely to be made from a section's title.
    names = node.element.get("class", "") + ("" if in_article else " " + node.element.get("id", ""))
    return bool(_FURNITURE_NAME.search(names.lower()))
