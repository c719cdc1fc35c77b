"""Text whose lines are kept by CSS, and not by `pre`: code, and also verse, addresses and chat messages."""

import re
from itertools import islice

from lxml import etree

from relay.extract.html.declarations import Style
from relay.extract.html.tree import Element, Index, storable, text_of

_KEEPS_LINES = re.compile(r"(?:^| )(?:white-?space-(?:pre|break-spaces)|pre-?(?:wrap|line))")
_CODE_BOX = re.compile(
    r"(?:^| )(?:code|code[-_]?block|source-?code|cm-content|CodeMirror-code)(?: |$)", re.IGNORECASE
)
_CODE_NAME = re.compile(r"(?<![a-z])(?:code|language-|lang-|hljs|highlight|terminal|console|mono)")
_MONOSPACE = re.compile("mono|courier|consolas|menlo|monaco")
_INDENTED = re.compile(r"\n[ \t\xa0]+\S")
_NOT_IN_CODE = ("pre", "p", "table", "ul", "ol", "h1", "h2", "h3", "h4", "button", "textarea")
_UNBROKEN = ("pre", "script", "style", "textarea", "svg", "math", "select")


def may_keep_lines(classes: str) -> bool:
    return bool(_KEEPS_LINES.search(classes) or _CODE_BOX.search(classes))


def lone_code(index: Index) -> list[Element]:
    """The `code` elements of several lines that stand by themselves, which a style sheet makes blocks of."""
    found = []
    for code in index["code"]:
        if (len(code) or "\n" in (code.text or "")) and not (code.tail or "").strip():
            parent, before = code.getparent(), code.getprevious()
            if (
                parent is None
                or parent.tag == "pre"
                or ((parent.text if before is None else before.tail) or "").strip()
            ):
                continue
            if (
                next(code.iter("pre", "br"), None) is None
                and next(islice(code.iter("code"), 1, None), None) is None
            ):
                breaks = text_of(code).strip().count("\n")
                if breaks > 1 or (breaks and (parent.tag == "div" or code.get("class"))):
                    found.append(code)
    return found


def is_code(element: Element, style: Style, keeps_lines: bool) -> bool:
    """Whether it is a block of code, given that its style or its class suggests so."""
    if next(element.iterdescendants(*_NOT_IN_CODE), None) is not None:
        return False
    classes, text = element.get("class", ""), text_of(element).strip()
    has_lines = "\n" in text or len(list(islice(element.iter("div", "br"), 3))) > 2
    if not has_lines or not text:
        return False
    if not keeps_lines and not _KEEPS_LINES.search(classes):
        # The name alone proves little, since the source of any page is indented.
        return (
            "cm-" in classes
            or "CodeMirror" in classes
            or (_has_flush_line(text) and element.find("div") is None)
        )
    return bool(
        element.tag in ("code", "samp", "tt")
        or (len(element) == 1 and element[0].tag == "code" and not (element.text or "").strip())
        or _CODE_NAME.search(classes.lower())
        or _MONOSPACE.search(style.get("font-family", ""))
        or (
            (style.get("white-space") == "pre" or "whitespace-pre" in classes.split())
            and _INDENTED.search(text)
        )
    )


def _has_flush_line(text: str) -> bool:
    return any(line[:1].strip() for line in text.split("\n", 50)[1:])


def keeps_lines(classes: str) -> bool:
    return bool(_KEEPS_LINES.search(classes))


def break_lines(element: Element, done: set[Element]) -> None:
    """Puts a `br` for each line end in `element`. `done` holds the elements that have had this already."""
    waiting = [element]
    while waiting:
        each = waiting.pop()
        if (
            each in done
            or each.tag in _UNBROKEN
            or "normal" in each.get("style", "").partition("white-space")[2][:10]
        ):
            continue
        done.add(each)
        children = list(each)
        waiting += children
        if each.text and "\n" in each.text:
            each.text, *rest = storable(each.text).split("\n")
            each[0:0] = [_line(text) for text in rest]
        for child in children:
            if child.tail and "\n" in child.tail:
                child.tail, *rest = storable(child.tail).split("\n")
                last = child
                # `addnext` puts an element after the tail.
                for text in rest:
                    last.addnext(last := _line(text))


def _line(text: str) -> Element:
    line = etree.Element("br")
    line.tail = text
    return line
