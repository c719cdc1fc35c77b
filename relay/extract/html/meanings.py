"""What an element shows a person beyond its text: by its style, as an icon, as a control or by embedding."""

import re
from itertools import islice

from relay.extract.html import amounts, embeds, formulas, images, lines, signs
from relay.extract.html.cutting import Treatment
from relay.extract.html.declarations import hiding, parse_declarations
from relay.extract.html.hidden import Look, Visibility
from relay.extract.html.tree import Element, Index, has_text

MEANING_ATTRIBUTES = frozenset({"data-cfemail", "data-rating", "aria-checked"})

_LABELLING = frozenset({"aria-label", "title", "data-rating"})
_MASKED = re.compile(r"(?:[0-9a-f]{2}){2,400}", re.IGNORECASE)
_LIGATURE = re.compile(r"\s*[a-z0-9_]+\s*")


def has_hint(classes: str) -> bool:
    """Whether a class attribute may give its element a meaning."""
    # This is asked of every class in a page, and plain searches are quicker than the patterns behind them.
    c = classes
    return (
        (("rice" in c or "trik" in c or "hrough" in c or "rossed" in c) and amounts.may_be_struck(c))
        or (("r-only" in c or "isually" in c or "creen" in c) and amounts.is_for_readers(c))
        or (("pre" in c or "ode" in c or "cm-c" in c) and lines.may_keep_lines(c))
        or (("l-icons" in c or "-symbols" in c) and signs.is_ligature(c))
    )


def is_icon_class(classes: str) -> bool:
    return bool(signs.sign_named(classes[:300]))


def is_telling_label(label: str) -> bool:
    return amounts.may_be_rating(label) or bool(signs.answer(label))


def _unmasked(digits: str) -> str:
    """Cloudflare hides whatever has an at-sign, as bytes to be combined with the first."""
    if not _MASKED.fullmatch(digits):
        return ""
    key, *rest = bytes.fromhex(digits)
    text = bytes(each ^ key for each in rest).decode(errors="replace")
    return text if text.isprintable() and "@" in text and " " not in text else ""


def _word(text: str, *, replaces: bool = True) -> Treatment | None:
    return Treatment(text=f" {text} ", replaces=replaces) if text else None


class Meanings:
    def __init__(self, index: Index, visibility: Visibility, keep_hidden: bool) -> None:
        self._visibility = visibility
        self._keep_hidden = keep_hidden
        self._signs = signs.Signs()
        self._code = set(lines.lone_code(index))
        self._broken: set[Element] = set()
        labels = (*index["text"], *index["foreignobject"])
        self._diagrams = {
            each for label in labels for each in islice(label.iterancestors(), 30) if each.tag == "svg"
        }
        self.elements = self._code | self._diagrams
        """Those that have a meaning although no attribute says so."""
        self.hidden: dict[Element, int] = {}
        """How many hidden passages were left out of each diagram or formula."""

    def of_inert(self, element: Element) -> Treatment | None:
        """For a `noscript`, which may hold the image that a script would load."""
        image = images.fallback(element) if element.tag == "noscript" else None
        if image is None or has_text(element) or self._visibility.hiding(image):
            return None
        return Treatment(mark=("img", image), replaces=True)

    def of_icon(self, element: Element, in_table: bool) -> Treatment | None:
        return _word(self._signs.read(element, in_table))

    def of(self, element: Element, look: Look, is_icon: bool, in_table: bool) -> Treatment | None:
        tag = element.tag
        if tag in embeds.EMBED_TAGS:
            title = embeds.title(element)
            return (
                Treatment(text=f" {title} ", mark=("embed", element), replaces=tag != "object")
                if title
                else None
            )
        if tag == "select":
            return _word(signs.chosen_option(element))
        if tag == "input":
            return _word(signs.box_state(element))
        if tag == "math":
            self.hidden[element] = formulas.hides_text(element)
            return None
        if element in self._diagrams:
            text, self.hidden[element] = embeds.labels(element, self._is_hidden)
            return Treatment(is_block="; " in text, text=f" {text} ", replaces=True) if text else None
        if tag == "img":
            return _word(self._signs.read(element, in_table)) if is_icon else None
        if not _LABELLING.isdisjoint(element.keys()) and (rating := amounts.rating(element)):
            return _word(
                rating, replaces=not any(map(str.isalnum, "".join(element.itertext()))) or tag == "svg"
            )
        if is_icon:
            return _word(self._signs.read(element, in_table))
        return self._of_text(element, look, in_table)

    def _of_text(self, element: Element, look: Look, in_table: bool) -> Treatment | None:
        if (masked := element.get(b"data-cfemail")) and (address := _unmasked(masked)):
            return Treatment(text=address, replaces=True)
        classes = element.get(b"class", "")
        is_hinted = has_hint(classes)
        if is_hinted and signs.is_ligature(classes) and _LIGATURE.fullmatch(element.text or ""):
            return Treatment(text=f" {self._signs.read(element, in_table)} ", replaces=True)
        label = element.get(b"aria-label") or element.get(b"title") or ""
        if (element.tag == "li" and signs.marks_item(classes)) or (
            label and signs.answer(label) and not has_text(element)
        ):
            icon = (
                self._signs.read(element, in_table)
                if element.tag != "li" or signs.lacks_icon(element)
                else ""
            )
            if icon:
                return _word(icon, replaces=element.tag != "li")
        if element in self._code:
            return Treatment(is_code=True)
        if (
            look.keeps_lines or (is_hinted and lines.may_keep_lines(classes))
        ) and element not in self._broken:
            if lines.is_code(element, look.style, look.keeps_lines):
                return Treatment(is_code=True)
            if look.keeps_lines or lines.keeps_lines(classes):
                lines.break_lines(element, self._broken)
                return Treatment(is_struck=look.is_struck)
        if look.is_struck or (
            is_hinted and amounts.may_be_struck(classes) and amounts.is_struck(element, classes)
        ):
            return Treatment(is_struck=True)
        return None

    def _is_hidden(self, element: Element, attributes: str) -> bool:
        how = self._visibility.hiding(element) or (attributes and hiding(parse_declarations(attributes)[0]))
        # A drawing scales its font with everything else, and paints with `fill`.
        return (
            not self._keep_hidden
            and how not in ("", "white", "clear")
            and (how != "tiny" or ":0" in attributes + element.get("style", ""))
        )
