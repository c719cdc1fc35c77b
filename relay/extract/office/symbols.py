"""Fonts that draw something else than the character: in Symbol "m" is μ, and in Wingdings "þ" is a ticked
box.
"""

import re

TICKED, UNTICKED = "☒", "☐"


def _codes(characters: str, meanings: str) -> dict[int, str]:
    """Office also stores each code raised into the private use area."""
    pairs = list(zip(map(ord, characters), meanings, strict=True))
    return {code + raised: meaning for code, meaning in pairs for raised in (0, 0xF000)}


_SAME = " !#%&()+,./0123456789:;<=>?[]_{|}"
_FONTS = {
    "symbol": _codes("abcdefghijklmnopqrstuvwxyz", "αβχδεφγηιϕκλμνοπθρστυϖωξψζ")
    | _codes("ABCDEFGHIJKLMNOPQRSTUVWXYZ", "ΑΒΧΔΕΦΓΗΙϑΚΛΜΝΟΠΘΡΣΤΥςΩΞΨΖ")
    | _codes('"$*-@^~¢£¥«¬\xad®¯°±²³´µ¶·¸¹º»¼', "∀∃∗−≅⊥∼′≤∞↔←↑→↓°±″≥×∝∂•÷≠≡≈…")
    | _codes("ÆÇÈÉÌÍÎÏÑÒÓÔÕÖ×ØÙÚÛÜÞâãäåò", "∅∩∪⊃⊂⊆∈∉∇®©™∏√⋅¬∧∨⇔⇐⇒®©™∑∫")
    | _codes(_SAME, _SAME),
    "wingdings": _codes("ûüýþxopqr¨¡lnu§ØJKL(*ßàáâçèéê ", "✗✓☒☑☒☐☐☐☐☐○●■◆▪➢☺😐☹☎✉←→↑↓←→↑↓ "),
    "wingdings 2": _codes("OPQRST£* ", "✗✓☒☑☒☒☐☐ "),
}
_PRIVATE = re.compile("[\uf020-\uf0ff]+")


def symbol(code: int, font: str) -> str:
    """One inserted from a font. If we do not know its meaning, a mark that something stood there."""
    if font.lower() in _FONTS or code >= 0xF000 or "dings" in font:
        return _FONTS.get(font.lower(), {}).get(code, "\ufffd")
    return chr(max(code, 32))


def spelled(text: str, font: str) -> str:
    codes = _FONTS.get(font.lower())
    return text.translate(codes) if codes else text


def spelled_where_private(text: str, font: str) -> str:
    """On slides, a run's symbol font serves only the characters of the private use area."""
    return _PRIVATE.sub(lambda match: spelled(match[0], font), text) if font else text


def tick(is_on: bool) -> str:
    return TICKED if is_on else UNTICKED
