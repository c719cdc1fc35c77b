"""Finds a date in text, and spells it as ISO 8601 does if it can mean only one day."""

import re
from datetime import date

# In English, German, French, Spanish, Italian, Portuguese, Dutch, Polish, Russian and Scandinavian languages.
_MONTH_NAMES = (
    "january januar jänner janvier enero gennaio janeiro januari stycznia января",
    "february februar février febrero febbraio fevereiro februari lutego февраля",
    "march märz mrz mars marzo março maart mrt marca марта marts",
    "april avril abril aprile kwietnia апреля",
    "may mai mayo maggio maio mei maja мая",
    "june juni juin junio giugno junho czerwca июня",
    "july juli juillet julio luglio julho lipca июля",
    "august août agosto augustus sierpnia августа augusti",
    "september septembre septiembre settembre setembro września сентября",
    "october oktober octobre octubre ottobre outubro października октября",
    "november novembre noviembre novembro listopada ноября",
    "december dezember décembre diciembre dicembre dezembro grudnia декабря desember",
)
_MONTHS = {
    name[:length]: number
    for number, names in enumerate(_MONTH_NAMES, 1)
    for name in names.split()
    for length in (3, 4, len(name))
    # French June and July begin alike.
    if name[:length] != "jui"
}
_MONTH = r"([^\W\d_]{3,12})\.?"
_YEAR = r"((?:1[5-9]|20)\d\d)(?!\d)"
_DAY = r"(\d\d?)(?:st|nd|rd|th|er|\.)?"
_DATE = re.compile(
    rf"(?<!\d){_YEAR} ?[-/.年년] ?(\d\d?) ?[-/.月월] ?(\d\d?)(?!\d)[日일]?"
    rf"|(?<!\d)(\d\d?)([-/.]) ?(\d\d?)\5 ?{_YEAR}"
    rf"|(?<!\d){_DAY}[ -]?(?:of |de )?{_MONTH},?[ -](?:de )?{_YEAR}"
    rf"|\b{_MONTH} {_DAY},? {_YEAR}",
    re.IGNORECASE,
)
_ANY_YEAR = re.compile(r"[12]\d\d\d")
_COMPACT = re.compile(r"((?:19|20)\d\d)(\d\d)(\d\d)")
_ISO_TIME = re.compile(r"[T ](\d\d:\d\d(?::\d\d(?:\.\d+)?)?) ?(Z|[-+]\d\d(?::?\d\d)?)?")


def find_date(text: str) -> re.Match[str] | None:
    # Most text has no year, and that is quicker to see.
    matches = _DATE.finditer(text) if _ANY_YEAR.search(text) else ()
    return next(
        (each for each in matches if each[1] or each[4] or (each[9] or each[11]).lower() in _MONTHS), None
    )


def day_of(found: re.Match[str]) -> str:
    """The day that a match of `find_date` names. Nothing if it is no day, or ambiguous like 03/04/2024."""
    if found[1]:
        return _day(found[1], found[2], found[3])
    if found[4]:
        first, second = int(found[4]), int(found[6])
        # Only the day is ever written first with dots.
        if found[5] == "." or first > 12 or first == second:
            return _day(found[7], second, first)
        return _day(found[7], first, second) if second > 12 else ""
    day, month, year = (found[8], found[9], found[10]) if found[8] else (found[12], found[11], found[13])
    return _day(year, _MONTHS[month.lower()], day)


def _day(year: str, month: str | int, day: str | int) -> str:
    try:
        return date(int(year), int(month), int(day)).isoformat()
    except ValueError:
        return ""


def iso_date(text: str) -> str:
    """`text` as it is if it names no single day. A time stays only if it is spelt as ISO 8601 has it."""
    if compact := _COMPACT.fullmatch(text):
        return _day(*compact.groups()) or text
    found = find_date(text)
    if not found or not (day := day_of(found)):
        return text
    time = _ISO_TIME.fullmatch(text, found.end())
    return f"{day}T{time[1]}{time[2] or ''}" if time else day
