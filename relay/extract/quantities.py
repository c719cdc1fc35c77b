"""Where the way a quote is set changes an amount: the case of a unit, a prime, a power, a sign, a range."""

import re

SINGLE_MARKS = "'’‘‚‛′"
DOUBLE_MARKS = '"”“„‟″＂'

_SYMBOL = (
    r"(?:[pnµμumcdhkKMGTP]|[KMGT]i)?"
    r"(?:[mgstlLAKNJWVCFSTHMBbΩ]|mol|Hz|Pa|Wh|Ah|VA|eV|Bq|Gy|Sv|cal|bar|bit|Byte|[bB]ps|Nm)"
)
_UNIT = re.compile(rf"(?!(?i:pm)\Z){_SYMBOL}")
_DIGIT = re.compile(r"\d")
_DIGITS = "0123456789.,"
_MARK_AFTER = re.compile(rf"\0*+(''|′′|[{SINGLE_MARKS}{DOUBLE_MARKS}])")
_QUOTATION_CHARS = 2_000

# Patterns for the text on either side of a cut. Markdown in it is masked with NUL.
_POWER = r"\0*(?:\^(?!\0)|[²³¹⁰⁴-⁻ⁿ])"
_ENDS_AMOUNT = re.compile(r"\d\0*\Z")
_ENDS_UNIT = re.compile(rf"[\d/]\s?{_SYMBOL}\0*\Z")
_ENDS_YEAR = re.compile(r"(?<![\d.,])(?:1\d|20)\d\d\0*\Z")
_ENDS_OPERATOR = re.compile(r"(?:\d\0*\^\0*\(?|[−±<≤≥]\s?|(?<![-=])>|\b\w\s>\s|\d\s?[×⁄]\s?)\0*\Z")
_STARTS_POWER = re.compile(_POWER)
_STARTS_SCALE = re.compile(r"\0*(?:[%‰¼-¾\u2150-\u215e⁄]|\s?[×x]\s?10" + _POWER + ")")
_STARTS_RATE = re.compile(r"\0*/\w")
_STARTS_AMOUNT = re.compile(r"[-−–$€£¥₹]?\.?\d")
_SCALE_WORDS = (
    r"(?i:hundred|thousand|tausend|lakh|crore|(?:[mb]|tr)ill?i?[oóõ]n(?:s|e[ns]?|i)?|mill?[ij]ard\w*"
    r"|miljoen|milh(?:ão|ões)|mio|mrd|bn|тыс\w*|млн|млрд|милли(?:он|ард)\w*)\b|[十百千万萬亿億兆만억]"
)
# An amount in several tokens, none of which is true alone.
_COMPOUND = re.compile(
    rf"""\d\0*+\s?\0*+(?:{_SCALE_WORDS})                          # 5 million
    | (?<![\d.,:/])\d{{1,3}}+(?:[^\S\n]\d{{3}}(?!\d))++           # 1 500 000
    | \d%?[-‐‑‒–−~〜～][$€£¥₹]?\d                                # 10–20
    | (?<![\d.,])(?<![Ff]rom\s)(?<!by\s)\d{{1,3}}+(?:[.,]\d++)?\s(?:to|bis)\s\d    # 3 to 6, but not a change
    """,
    re.VERBOSE,
)
_NEAR_CHARS = 24

_RAISED, _LOWERED, _LEVEL = "⁰¹²³⁴⁵⁶⁷⁸⁹⁺⁻", "₀₁₂₃₄₅₆₇₈₉₊₋", "0123456789+-"
_TO_LEVEL = str.maketrans(_RAISED + _LOWERED, _LEVEL * 2)
_TO_RAISED = str.maketrans(_LEVEL + "−", _RAISED + "⁻")
_SMALL_RUN = re.compile(f"([{_RAISED}]+)|[{_LOWERED}]+")
_CARET_RUN = re.compile(r"\^([-−+]?[0-9]+)")


def spellings(quote: str) -> list[str]:
    """The quote, also with its powers and indices written the other way: 10³ and 10^3, H₂O and H_2O."""
    signed = _SMALL_RUN.sub(lambda run: ("^" if run[1] else "_") + run[0].translate(_TO_LEVEL), quote)
    raised = _CARET_RUN.sub(lambda run: run[1].translate(_TO_RAISED), quote)
    return list(dict.fromkeys((quote, signed, raised)))


def is_other_unit(one: str, other: str, after_number: bool) -> bool:
    """Whether two words that differ only in case may be different units, as mW and MW are."""
    after_number |= one[0].isdigit()
    pair = [word.lstrip("-" + _DIGITS) for word in (one, other)]
    units = [bool(_UNIT.fullmatch(word)) for word in pair]
    if not after_number:
        return all(units) and len(pair[0]) > 1
    # A capital after a small letter marks a unit in any script: мВт.
    return any(units) or any(len(word) <= 4 and word[:1].islower() and not word.islower() for word in pair)


def mark_after(text: str, at: int) -> str:
    """The kind of quote mark or prime that stands at `at`: ' or ", or nothing."""
    if not (found := _MARK_AFTER.match(text, at)):
        return ""
    return "'" if len(found[1]) == 1 and found[1] in SINGLE_MARKS else '"'


def is_prime(text: str, at: int) -> bool:
    """Whether the number that ends at `at` is in feet, inches, minutes or seconds, and ends no quotation."""
    if not (kind := mark_after(text, at)):
        return False
    marks = SINGLE_MARKS if kind == "'" else DOUBLE_MARKS
    before = text[max(0, at - _QUOTATION_CHARS) : at + 1].rpartition("\n\n")[2]
    opened = False
    for found in re.finditer(rf"((?<![\w.,!?])[{marks}]|[“„‘‚])(?=[^\s.,])|[{marks}](?=\W)", before):
        opened = bool(found[1])
    return not opened or text[at] in "′″"


def cuts_amount(text: str, at: int) -> bool:
    """Whether `at` parts an amount from its sign, power, scale, rate or range: 10|^3, 5 mg|/kg, 3|–6."""
    low = max(0, at - _NEAR_CHARS)
    before, after = text[low:at], text[at : at + _NEAR_CHARS]
    for digit in _DIGIT.finditer(text, low, at):
        if (compound := _COMPOUND.match(text, digit.start(), at + _NEAR_CHARS)) and compound.end() > at:
            return True
    if _ENDS_AMOUNT.search(before):
        # What is raised after a year is the number of a footnote.
        return bool(
            _STARTS_SCALE.match(after) or (_STARTS_POWER.match(after) and not _ENDS_YEAR.search(before))
        )
    if _ENDS_UNIT.search(before):
        return bool(_STARTS_POWER.match(after) or _STARTS_RATE.match(after))
    return bool(_ENDS_OPERATOR.search(before) and _STARTS_AMOUNT.match(after))
