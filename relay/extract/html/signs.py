"""Ticks and crosses, however they are drawn, and the state of controls. An ornament says nothing."""

import re
from functools import lru_cache
from itertools import islice

from relay.extract.html.tree import Element, collapse, has_text, text_of

TICK, CROSS = "✓", "✗"
# A label is text that nobody sees, so only a short one is let through, and only as the value of a cell.
MAX_LABEL_CHARS = 40
MAX_OPTION_CHARS = 100
_REACH = 5
_GROUP_ELEMENTS = 400

_HAVING = (
    r"included|available|supported|enabled|allowed|offered|compatible|checked|in stock|enthalten|inklusive"
    r"|verfügbar|inclus|disponible|incluido|incluso|disponibile|incluído|inbegrepen"
)
_SCOPE = r"(?: (?:in|on|with|for) (?:\w+ ){0,2}(?:plan|tier))?[.:]?"
_YES = re.compile(rf"(?:(?:feature )?(?:is )?(?:{_HAVING}){_SCOPE}|yes|true|ja|oui|sí|sì|sim|tak|да|是|はい)")
_NO = re.compile(
    rf"(?:feature )?(?:is )?(?:(?:not|nicht|non|no|não|niet) (?:{_HAVING})|excluded|unavailable|unsupported"
    rf"|disabled|unchecked|out of stock){_SCOPE}|no|false|nein|non|não|nee|nie|нет|否|いいえ"
)
_CROSS_NAMES = frozenset(
    {"cross", "times", "xmark", "x", "close", "no", "cancel", "clear", "ban", "remove", "false", "excluded"}
    | {"unavailable", "unsupported"}
)
# These mean yes and no only where a value is expected.
_CELL_NAMES = dict.fromkeys(("minus", "dash", "red", "danger"), CROSS) | dict.fromkeys(
    ("green", "success"), TICK
)
_NAME = re.compile(
    r"(?<![a-z0-9])(not?[-_ ])?(?:"
    r"(check(?:mark|2)?|tick|xmark|times|cross|(?:un)?(?:available|supported)|(?:in|ex)cluded)(?![a-z])"
    # These are parts of many other names, so they count only as the whole name of an icon.
    r"|(?:^|(?<= )|(?<=icon[-_])|(?<=ico-)|(?<=fa-)|(?<=bi-)|(?<=lucide-)|(?<=circle-)|(?<=mdi-)"
    r"|(?=\w+\.(?:svg|png)))"
    r"(x|no|yes|ok|done|true|false|close|cancel|clear(?!\.)|ban|remove)"
    r"(?=$|[ .]|[-_](?:circle|mark|icon|lg|alt|square)))"
)
_ANY_CASE_WORD = re.compile("[A-Za-z][a-z]*")
_NAME_WORDS = _CROSS_NAMES | {"check", "checkmark", "tick", "available", "supported", "included"}
_NAME_WORDS |= {"yes", "ok", "done", "true"}
_NAME_WORDS |= {word.title() for word in _NAME_WORDS}
_PLAIN_CROSS = re.compile("cross|times|xmark|excluded|unavailable|not-")
_ITEM_NAME = re.compile(
    r"(?:^| |--|is-|feature-|item-)(?:not?[-_])?(?:yes|no|check|tick|cross|(?:in|ex)cluded|(?:un)?available)"
    r"(?: |$)"
)
_CAMEL = re.compile("(?<=[a-z]{2})(?=[A-Z][a-z])")
_WORD = re.compile("[a-z]+")
_LABELS = ("aria-label", "title", "alt", "data-tooltip", "data-original-title")
_NAMING = frozenset({"class", "data-icon", "data-testid", "data-lucide", "data-feather", "name", "icon"})
_ICONS = ("svg", "img", "i", "span", "div", "em", "td", "li")
# Pages keep the state of menus, tabs and rating widgets in inputs that they hide.
_MACHINERY = re.compile(
    r"(?<![a-z])tabs?(?![a-z])|toggl|menu|nav|accordion|collaps|star|rating|slide|modal|drawer|expand|more"
)
_PROMPT = re.compile(r"[-–—]+ ?\D|select\b|choose\b|please\b|bitte\b", re.IGNORECASE)


def answer(text: str) -> str:
    """`TICK` or `CROSS` if `text` says yes or no in so many words."""
    text = text.strip()
    if not 0 < len(text) <= MAX_LABEL_CHARS:
        return ""
    text = text.lower()
    return TICK if _YES.fullmatch(text) else CROSS if _NO.fullmatch(text) else ""


@lru_cache(maxsize=2000)
def sign_named(names: str) -> str:
    """`TICK` or `CROSS` if one of these class or file names is that of such an icon."""
    if _NAME_WORDS.isdisjoint(_ANY_CASE_WORD.findall(names, 0, 300)):
        return ""
    found = _NAME.findall(_CAMEL.sub("-", names[:300]).lower())
    if not found:
        return ""
    is_no = any(negation or (word or other) in _CROSS_NAMES for negation, word, other in found)
    return CROSS if is_no else TICK


def marks_item(classes: str) -> bool:
    """Whether a list item's class, such as `not-included`, has CSS draw a tick or a cross before it."""
    return bool(_ITEM_NAME.search(classes))


def _label(element: Element) -> str:
    for name, value in element.items():
        if name in _LABELS and value.strip():
            return collapse(value)
    return collapse(element.findtext("title") or "") if element.tag == "svg" and len(element) else ""


def _sign(icon: Element) -> str:
    if icon.tag == "li":
        return sign_named(names) if marks_item(names := icon.get(b"class", "")) else ""
    if icon.tag == "img" and not _is_small(icon):
        return ""
    said = ""
    names = (icon.text or "").strip()[:30]
    for name, value in icon.items():
        if name in _NAMING:
            names += " " + value
        elif name in _LABELS:
            said = said or value
        elif name in ("src", "data-src") and not value.startswith("data:"):
            names += " " + value.partition("?")[0].rpartition("/")[2][-40:]
        elif name == "aria-checked":
            return TICK if value == "true" else CROSS
    if icon.tag == "svg" and len(icon):
        first = icon[0]
        if first.tag == "use":
            names += " " + " ".join([value.rpartition("#")[2] for value in first.values()])
        elif first.tag == "title":
            said = said or first.text or ""
    if "flag" in names:
        # Such as Norway's, "NO".
        return ""
    if said:
        if sign := answer(said):
            return sign
        if len(said) > 20:
            return ""
        names += " " + said
    return sign_named(names[:300]) if names else ""


def _is_small(image: Element) -> bool:
    width = image.get(b"width", "").removesuffix("px")
    return (not width.isdecimal() or len(width) < 3) and ".jp" not in image.get(b"src", "")


def is_cell(element: Element) -> bool:
    return element.tag in ("td", "th") or element.get(b"role") in ("cell", "gridcell")


def _holder(icon: Element) -> tuple[Element, bool]:
    """The nearest cell or element with text around `icon`, and whether a link or button is on the way."""
    each, is_control = icon, False
    if icon.tag not in ("td", "li"):
        for each in islice(icon.iterancestors(), _REACH):
            is_control |= each.tag in ("a", "button", "label", "summary") or each.get(b"role") == "button"
            if is_cell(each) or _has_other_text(each, icon):
                break
    is_control |= icon.tag in ("a", "button") or icon.get(b"role") == "button"
    return each, is_control or icon.get(b"onclick") is not None


def _has_other_text(element: Element, icon: Element) -> bool:
    if (icon.text or "").strip():
        return len(element) > 3 or text_of(element).strip() != text_of(icon).strip()
    return has_text(element)


def _kind(holder: Element) -> object:
    """What the rows or items of one comparison have in common."""
    return holder.tag, len(list(islice(holder.iterancestors(), 100)))


class Signs:
    def __init__(self) -> None:
        self._groups: dict[Element, dict[object, list[str]]] = {}

    def read(self, icon: Element, in_table: bool) -> str:
        """What `icon` says, if anything."""
        sign = _sign(icon)
        if not sign and not in_table:
            return ""
        holder, is_control = _holder(icon)
        label = _label(icon)
        if is_cell(holder) and not _has_other_text(holder, icon):
            return self._value(icon, holder, sign, label)
        if not sign or is_control or (len(holder) < 4 and answer(text_of(holder))):
            return ""
        if answer(label) and (icon.tag != "img" or len(label) > 3):
            parent = icon.getparent()
            is_alone = parent is not None and parent.tag == "div" and parent is not holder
            return label if is_alone else f"({label})"
        names = " ".join(icon.values()).lower()
        if sign == CROSS and holder.tag == "li" and _PLAIN_CROSS.search(names) and "close" not in names:
            return sign
        # A tick before every item is only a bullet, and a cross by itself only closes something.
        for group in islice(holder.iterancestors(), 2):
            alike = self._signs_in(group).get(_kind(holder), ())
            if len(set(alike)) == 2 and (len(alike) > 2 or holder.tag == "li"):
                return sign
        return ""

    def _value(self, icon: Element, cell: Element, sign: str, label: str) -> str:
        if icon.tag == "img" and not sign:
            return ""
        if not label and icon is not cell:
            wrapper = icon.getparent()
            label = "" if wrapper is None else _label(wrapper)
        if answer(label) or (not sign and len(label) <= MAX_LABEL_CHARS and label):
            return label
        if sign or icon is cell:
            return sign
        words = _WORD.findall(icon.get("class", "")[:200].lower())
        return next((_CELL_NAMES[word] for word in words if word in _CELL_NAMES), "")

    def _signs_in(self, group: Element) -> dict[object, list[str]]:
        """The ticks and crosses in `group`, by the kind of their holder."""
        if group not in self._groups:
            found = self._groups[group] = {}
            for each in islice(group.iter(*_ICONS), _GROUP_ELEMENTS):
                is_icon = each.tag in ("svg", "li") or not (len(each) or (each.text or "").strip())
                if (is_icon or is_ligature(each.get(b"class", ""))) and (sign := _sign(each)):
                    holder, is_control = _holder(each)
                    if not is_control:
                        found.setdefault(_kind(holder), []).append(sign)
        return self._groups[group]


def is_ligature(classes: str) -> bool:
    """Whether its text, such as "arrow_forward", is only the name of the icon that its font draws."""
    return "material-icons" in classes or "material-symbols" in classes or "google-symbols" in classes


def box_state(box: Element) -> str:
    """A checkbox or radio button as in a Markdown task list, unless it is yet to be filled in."""
    kind, parent = box.get(b"type", "").lower(), box.getparent()
    if kind not in ("checkbox", "radio") or parent is None:
        return ""
    names = box.keys()
    state = "[x]" if "checked" in names else "[ ]"
    if kind == "checkbox" and ("disabled" in names or "readonly" in names):
        return state
    if "checked" not in names and not is_cell(parent):
        group = next(islice(parent.iterancestors(), 1 if parent.tag == "label" else 0, None), parent)
        others = islice(group.iter("input"), 30)
        if kind == "radio" or not any(
            each.get(b"checked") is not None and each.get(b"type") == kind for each in others
        ):
            return ""
    if _MACHINERY.search(f"{box.get('class')} {box.get('id')} {box.get('name')}".lower()):
        return ""
    following = box.getnext()
    is_labelled = (box.tail or "").strip() or (
        following is not None and following.tag == "label" and has_text(following)
    )
    return state if is_labelled or (parent.tag == "label" and has_text(parent)) or is_cell(parent) else ""


def chosen_option(select: Element) -> str:
    """What a closed drop-down list shows, unless that only asks for a choice."""
    options = list(select.iter("option"))
    chosen = [each for each in options if each.get(b"selected") is not None] or options[:1]
    texts = (
        collapse(each.get("label") or text_of(each))[:MAX_OPTION_CHARS]
        for each in chosen
        if each.get("value") != "" and {"disabled", "hidden"}.isdisjoint(each.keys())
    )
    return ", ".join(text for text in texts if not _PROMPT.match(text))


def lacks_icon(item: Element) -> bool:
    """Whether nothing in a list item will give its sign a second time."""
    return not any(
        each.tag != "li" and not each.text and _sign(each) for each in islice(item.iter(*_ICONS), 6)
    )
