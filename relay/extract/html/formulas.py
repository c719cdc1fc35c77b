"""MathML as TeX, and the drawings of it that pages add for browsers."""

from itertools import islice

from relay.extract.html.tree import Element, Index, text_of

_MAX_DEPTH = 40
_TEMPLATES = {
    "msup": "{0}^{1}",
    "msub": "{0}_{1}",
    "msubsup": "{0}_{1}^{2}",
    "mover": "{0}^{1}",
    "munder": "{0}_{1}",
    "munderover": "{0}_{1}^{2}",
    "mfrac": "\\frac{0}{1}",
    "mroot": "\\sqrt[{1}]{0}",
}
_SEPARATORS = {"mtable": " \\\\ ", "mtr": " & ", "mfenced": ", "}


def tex(math: Element) -> str:
    source = next((each.text for each in math.iter("annotation") if "tex" in each.get("encoding", "")), None)
    return " ".join((source or math.get("alttext") or _convert(math, 0)).split())


def _convert(element: Element, depth: int) -> str:
    tag = str(element.tag)
    if tag in ("annotation", "annotation-xml", "mphantom"):
        return ""
    if depth > _MAX_DEPTH or not len(element):
        return text_of(element).strip()
    parts = [_convert(child, depth + 1) for child in element]
    template = _TEMPLATES.get(tag)
    if template and len(parts) == template.count("{"):
        return template.format(
            *(part if len(part) == 1 and "\\" not in template else f"{{{part}}}" for part in parts)
        )
    inner = _SEPARATORS.get(tag, "").join(parts)
    if tag == "mfenced":
        return element.get("open", "(") + inner + element.get("close", ")")
    return f"\\sqrt{{{inner}}}" if tag == "msqrt" else inner


def drawn_twice(index: Index) -> tuple[list[Element], list[Element]]:
    """The drawings that repeat a formula, and the MathML and wrappers that are hidden in their favour."""
    drawings: list[Element] = []
    wrappers: list[Element] = []
    for math in index["math"]:
        chain = [math]
        for parent in islice(math.iterancestors(), 2):
            neighbours = (chain[-1].getnext(), chain[-1].getprevious())
            twins = [each for each in neighbours if each is not None and each.get("aria-hidden") == "true"]
            if twins:
                drawings.append(twins[0])
                wrappers += chain
            text_beside = (parent.text or "") + (chain[-1].tail or "")
            if text_beside.strip() or any(each is not None for each in neighbours):
                break
            chain.append(parent)
    return drawings, wrappers
