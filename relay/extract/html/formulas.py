"""MathML as TeX, and the drawings of it that pages add for browsers."""

import re
import unicodedata
from collections import Counter
from itertools import islice

from relay.extract.html.declarations import hiding, parse_declarations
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
_COMMAND = re.compile(
    r"\\(?:begin|end|(?:text)?color|label|hspace|[hv]?phantom)\{[^{}]*\}(?:\{[lcr|]+\})?|\\[a-zA-Z]+|\d(?:pt|em|ex|mu)"
)
_WORD = re.compile(r"[^\W\d_]")


def tex(math: Element) -> str:
    source = _source(math)
    return " ".join((source if source and not hides_text(math) else _convert(math, 0)).split())


def hides_text(math: Element) -> bool:
    """Whether the TeX that it gives as its source, which nobody sees, says more than the formula does."""
    source = _source(math)
    if len(source) < 8:
        return False
    shown = "".join(each.text or "" for each in math.iter() if "annotation" not in str(each.tag))
    spare = Counter(_WORD.findall(_COMMAND.sub("", source))) - Counter(unicodedata.normalize("NFKC", shown))
    commands = set(_COMMAND.findall(source))
    return spare.total() > 3 + len(shown) // 10 or len(commands) > 3 + len(shown)


def _source(math: Element) -> str:
    source = next(
        (
            each.text
            for each in math.iter("annotation", "m:annotation", "mml:annotation")
            if "tex" in each.get("encoding", "")
        ),
        None,
    )
    return source or math.get("alttext", "")


def _token(tag: str, text: str) -> str:
    word = text.strip()
    if tag == "mtext" and word:
        return f"\\text{{{text}}}"
    # Without a gap, a function's name would run into its argument, and one number into the next.
    return f" {word} " if tag == "mspace" or (len(word) > 1 and word.isalpha()) else word


def _multiscripts(element: Element, parts: list[str]) -> str:
    """A base, then pairs of a subscript and a superscript. Those after `mprescripts` stand before it."""
    split = next((n for n, each in enumerate(element) if str(each.tag).endswith("mprescripts")), len(parts))
    after, before = (
        "".join(f"{'_^'[number % 2]}{{{part}}}" for number, part in enumerate(side) if part)
        for side in (parts[1:split], parts[split + 1 :])
    )
    return (before and "{}" + before) + parts[0] + after


def _convert(element: Element, depth: int) -> str:
    tag = str(element.tag).rpartition(":")[2]
    if tag in ("annotation", "annotation-xml", "mphantom"):
        return ""
    if (
        depth
        and (style := element.get("style"))
        and hiding(parse_declarations(style)[0]) not in ("", "white")
    ):
        return ""
    if depth > _MAX_DEPTH or not len(element):
        return _token(tag, text_of(element))
    parts = [_convert(child, depth + 1) for child in element]
    if tag == "mmultiscripts":
        return _multiscripts(element, parts)
    template = _TEMPLATES.get(tag)
    if tag == "mfrac" and element.get("linethickness") in ("0", "0px", "0pt", "0em"):
        template = "\\binom{0}{1}"
    if template and len(parts) == template.count("{"):
        return template.format(
            *(part if len(part) == 1 and "\\" not in template else f"{{{part.strip()}}}" for part in parts)
        )
    inner = _SEPARATORS.get(tag, "").join(parts)
    if tag == "mfenced":
        return element.get("open", "(") + inner + element.get("close", ")")
    return f"\\sqrt{{{inner}}}" if tag == "msqrt" else inner


def tex_scripts(index: Index) -> list[Element]:
    return [each for each in index["script"] if "math/tex" in each.get(b"type", "")]


def drawn_twice(index: Index, scripts: list[Element]) -> tuple[list[Element], list[Element]]:
    """The drawings that repeat a formula, and the MathML and wrappers that are hidden in their favour."""
    drawings: list[Element] = []
    wrappers: list[Element] = []
    for math in index["math"]:
        chain = [math]
        for parent in islice(math.iterancestors(), 2):
            neighbours = (chain[-1].getnext(), chain[-1].getprevious())
            twins = [each for each in neighbours if each is not None and _draws(each, math)]
            if twins:
                drawings.append(twins[0])
                wrappers += chain
            text_beside = (parent.text or "") + (chain[-1].tail or "")
            if text_beside.strip() or any(each is not None for each in neighbours):
                break
            chain.append(parent)
    for script in scripts:
        before = islice(script.itersiblings(preceding=True), 2)
        drawings += (each for each in before if each.get("class", "").startswith("MathJax"))
    return drawings, wrappers


def _draws(element: Element, math: Element) -> bool:
    if element.get("aria-hidden") == "true":
        return True
    return element.tag == "img" and element.get("alt", "").strip() == math.get("alttext", "\0").strip()
