"""What a cell's number format adds to its meaning: a date, a percentage, a unit, leading zeros."""

import re
from collections.abc import Callable
from datetime import datetime, timedelta
from functools import partial

from relay.extract.office.sheets import number

# ECMA-376 part 1, 18.8.30, reduced to what tells their kinds apart.
BUILT_IN = {
    **dict.fromkeys((9, 10), "0%"),
    **dict.fromkeys((*range(14, 18), 22, *range(27, 32), 36, *range(50, 59)), "ymd"),
    **dict.fromkeys((*range(18, 22), *range(32, 36), 45, 47), "h:mm"),
    46: "[h]",
}
_LITERAL = re.compile(r'"([^"]*)"|\\(.)|\[\$([^\]-]*)[^\]]*\]|[_*].|\[(?![hms]+\])[^\]]*\]|([$€£¥₹₩])')
_DAY_SECONDS = 86_400


def duration(days: float) -> str:
    minutes, seconds = divmod(round(abs(days) * _DAY_SECONDS, 3), 60)
    fraction = f"{seconds:06.3f}".rstrip("0").rstrip(".")
    return f"{'-' * (days < 0)}{int(minutes // 60):02}:{int(minutes % 60):02}:{fraction}"


def moment(when: datetime) -> str:
    return when.isoformat(" ", "milliseconds").removesuffix(".000").removesuffix(" 00:00:00")


def _date(from_1904: bool, days: float) -> str:
    if not 0 <= days < 2_957_000:
        return number(days)
    # Excel counts a 29 February 1900.
    epoch = datetime(1904, 1, 1) if from_1904 else datetime(1899, 12, 31 if days < 60 else 30)
    return moment(epoch + timedelta(milliseconds=round(days * _DAY_SECONDS * 1000)))


def _padded(mask: str, figure: float) -> str:
    """A postal code or the like, whose leading zeros exist only in its format."""
    text = number(figure).zfill(mask.count("0"))
    fits = text.isdecimal() and len(text) == mask.count("0")
    return mask.replace("0", "{}").format(*text) if fits else number(figure)


def formatter(code: str, from_1904: bool) -> Callable[[float], str]:
    """Nothing is rounded to the decimals on show."""
    section = code[:255].partition(";")[0]
    bare = _LITERAL.sub("", section).lower().replace("general", "0")
    if re.search(r"\[[hms]+\]", bare):
        return duration
    if re.search("[yd]", bare) or ("m" in bare and not re.search("[hs0#]", bare)):
        return partial(_date, from_1904)
    if re.search("[hs]", bare):
        return lambda days: duration(days) if days < 366 else _date(from_1904, days)
    if "%" in bare:
        return lambda figure: number(figure * 100) + "%"
    if re.fullmatch(r"0[0\\ -]*0", section):
        return partial(_padded, section.replace("\\", ""))
    marked = _LITERAL.sub(lambda match: "\0" * len(match[0]), section)
    digits = [match.start() for match in re.finditer("[0#?]|(?i:general)", marked)]
    # After a comma that scales, a unit such as "M" would belong to another number than the one we write.
    if not digits or re.search(r"[0#?],(?![0#?])", marked):
        return number
    if _LITERAL.search(section, digits[0], digits[-1]):
        return number
    before, after = (
        "".join("".join(parts) for parts in _LITERAL.findall(side)).strip(" ()-+")
        for side in (section[: digits[0]], section[digits[-1] :])
    )
    if not before and not after:
        return number
    return lambda figure: f"{'-' * (figure < 0)}{before}{number(abs(figure))} {after}".strip()
