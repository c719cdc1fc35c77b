"""Mends characters that PDFium gives as they are drawn and not as they are written, and finds gibberish."""

import re
import unicodedata

import numpy as np

from relay.extract.pdf.batch import Flags, Integers
from relay.extract.pdf.glyphs import Glyphs, text_of

_ACCENTS = dict(
    zip(
        "`´ˆ˜¯˘˙¨˚˝ˇ¸˛",
        "\u0300\u0301\u0302\u0303\u0304\u0306\u0307\u0308\u030a\u030b\u030c\u0327\u0328",
        strict=True,
    )
)
_ACCENT = re.compile(f"[{''.join(_ACCENTS)}]")
# Arabic and Hebrew.
RIGHT_TO_LEFT = re.compile("[\u05d0-\u05ea\u0620-\u064a\u066e-\u06d3\ufb1d-\ufdff\ufe70-\ufefc]+")
# Unprintable characters, and those that the later steps use as marks.
_UNPRINTABLE = re.compile("[\x00-\x1f\x7f-\x9f\ufffe]")
_NEEDS_MENDING = re.compile("|".join(each.pattern for each in (_ACCENT, RIGHT_TO_LEFT, _UNPRINTABLE)))
_TWO_LETTERS = re.compile("[a-z]{2}")
# Where TeX's two encodings keep ff, fi, fl, ffi and ffl, for fonts that do not name their characters.
_TEX_LIGATURES = {0: 0} | {start + index: 0xFB00 + index for start in (0x0B, 0x1B) for index in range(5)}
_NO_MEANING = re.compile("[\x00-\x1f\x7f-\x9f\ue000-\uf8ff\ufffd]")
_LETTER, _VOWEL, _NUMERAL = re.compile("[A-Za-z]"), re.compile("[AEIOaeio]"), re.compile(r"[\d.,%()-]")
_MIN_GIBBERISH = 12
_MAX_FONTS = 200


def mend_spelling(glyphs: Glyphs) -> None:
    codes, boxes = glyphs.codes, glyphs.boxes
    if not _NEEDS_MENDING.search(
        text_of(codes[(codes < ord(" ")) | (codes > ord("~")) | (codes == ord("`"))])
    ):
        return
    text = text_of(codes)
    for match in _ACCENT.finditer(text):
        # Fonts made for the rupee sign keep it on the key of the grave accent.
        if match[0] == "`" and "rupee" in glyphs.runs.fonts[glyphs.run[match.start()]].name.lower():
            codes[match.start()] = ord("₹")
        else:
            _join_accent(glyphs, text, match.start())
    # PDFium reverses right-to-left text letter by letter, also within one glyph such as lam-alef.
    for match in RIGHT_TO_LEFT.finditer(text):
        start, end = match.span()
        moves = (np.flatnonzero(boxes[start + 1 : end, 0] != boxes[start : end - 1, 0]) + start + 1).tolist()
        if len(moves) < end - start - 1:
            for first, last in zip([start, *moves], [*moves, end], strict=True):
                codes[first:last] = codes[first:last][::-1].copy()
    for match in _UNPRINTABLE.finditer(text):
        at = match.start()
        # Outside a word, such a code is a bracket of a formula or an ornament.
        after = not glyphs.spaced[at + 1 : at + 3].any() and _TWO_LETTERS.match(text, at + 1)
        before = at > 1 and not glyphs.spaced[at - 1 : at + 1].any() and _TWO_LETTERS.match(text, at - 2)
        if after or before:
            codes[at] = _TEX_LIGATURES.get(ord(match[0]), 0xFFFD)
        else:
            codes[at] = 0xFFFD if _is_sign_of_number(glyphs, text, at) else 0
    if not codes.all():
        glyphs.keep(codes > 0)


def _is_sign_of_number(glyphs: Glyphs, text: str, at: int) -> bool:
    """As in ≤5 or 5 ± 3, which say something else without it."""
    if text[at] == "\0" or not text[at + 1 : at + 2].isdigit():
        return False
    return not glyphs.spaced[at + 1] or (text[at - 1 : at].isdigit() and _share_line(glyphs, at - 1, at))


def _share_line(glyphs: Glyphs, one: int, other: int) -> bool:
    bottom, top = glyphs.boxes[other, 1::2]
    return bool(bottom < glyphs.boxes[one, 1::2].mean() < top)


def _join_accent(glyphs: Glyphs, text: str, at: int) -> None:
    """TeX draws an accent as a character of its own, over or under its neighbour."""
    boxes = glyphs.boxes
    x = (boxes[at, 0] + boxes[at, 2]) / 2
    for letter in (at + 1, at - 1):
        if 0 <= letter < len(text) and boxes[letter, 0] < x < boxes[letter, 2]:
            joined = unicodedata.normalize("NFC", text[letter].replace("ı", "i") + _ACCENTS[text[at]])
            if len(joined) == 1 and text[letter].isalpha():
                glyphs.codes[letter], glyphs.codes[at] = ord(joined), 0
                glyphs.spaced[max(at, letter)] = False
                return


def find_gibberish(glyphs: Glyphs) -> Flags | None:
    """The characters of fonts that decode to nonsense, if there are any.

    A font that does not name its characters often uses ASCII's codes, so the text itself is judged too.
    """
    runs, codes = glyphs.runs, glyphs.codes
    has_private = len(_NO_MEANING.findall(text_of(codes[codes >= 0xE000]))) > _MIN_GIBBERISH / 2
    bad = np.zeros(len(codes), bool)
    for font in runs.distinct_fonts[:_MAX_FONTS]:
        if font.unmapped or has_private:
            own = np.array([each is font for each in runs.fonts])[glyphs.run]
            bad[own] = _is_gibberish(codes[own], glyphs.spaced[own], font.unmapped)
    return bad if np.count_nonzero(bad) else None


def _is_gibberish(codes: Integers, spaced: Flags, unmapped: bool) -> bool:
    # Bullets, icons and the signs of formulas come one or two at a time, and in few kinds.
    if len(codes) < max(_MIN_GIBBERISH, 2.5 * spaced.sum()) or len(set(codes.tolist())) < 8:
        return False
    text = text_of(np.insert(codes, np.flatnonzero(spaced), ord(" ")))
    if len(_NO_MEANING.findall(text)) > 0.5 * len(codes):
        return True
    letters, vowels, numerals = (len(each.findall(text)) for each in (_LETTER, _VOWEL, _NUMERAL))
    reads_well = letters + numerals > 0.75 * len(codes) and (vowels > 0.2 * letters or numerals > 2 * letters)
    return unmapped and not reads_well
