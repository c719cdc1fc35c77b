"""Whether the rules inside an at-rule, such as `@media`, apply on every screen, on some or on none."""

import operator
import re
from functools import lru_cache

NEVER, SOMETIMES, ALWAYS = range(3)

# A phone, a tablet, a laptop and a large monitor.
_SCREENS = ((360, 740), (800, 1100), (1280, 720), (1440, 900), (2560, 1440))
_SIZE = r"([\d.]{1,9})(px|r?em)?"
_BOUND = re.compile(rf"\(\s*(min|max)-(?:device-)?(width|height)\s*:\s*{_SIZE}\s*\)")
_RANGE = re.compile(rf"\(\s*(width|height)\s*([<>]=?)\s*{_SIZE}\s*\)")
_COMPARE = {"<": operator.lt, "<=": operator.le, ">": operator.gt, ">=": operator.ge}
_COMPARE |= {"min": operator.ge, "max": operator.le}
_AT_RULE = re.compile(r"@([\w-]*)\s*(.*)", re.DOTALL)
_ONE_BROWSER = re.compile(r"\bnot\b|\(\s*-|:\s*-")


@lru_cache(maxsize=500)
def applies(prelude: str) -> int:
    name, condition = _AT_RULE.findall(prelude.lower())[0]
    if name == "media":
        queries = condition.split(",")
        each = [max(_on_screen(query.strip(), *screen) for query in queries) for screen in _SCREENS]
        return each[0] if len(set(each)) == 1 else SOMETIMES
    if name == "supports":
        return SOMETIMES if _ONE_BROWSER.search(condition) else ALWAYS
    return {"layer": ALWAYS, "container": SOMETIMES, "scope": SOMETIMES}.get(name, NEVER)


def _on_screen(query: str, width: int, height: int) -> int:
    if query.startswith("not "):
        return ALWAYS - _on_screen(query[4:].strip(), width, height)
    verdict = ALWAYS
    for term in re.split(r"\band\b", query.removeprefix("only ")):
        term = term.strip()
        if match := _BOUND.fullmatch(term):
            sign, side, number, unit = match.groups()
        elif match := _RANGE.fullmatch(term):
            side, sign, number, unit = match.groups()
        elif term in ("", "all", "screen", "(color)"):
            continue
        elif term.startswith("("):
            verdict = SOMETIMES
            continue
        else:
            return NEVER
        limit = int(number.partition(".")[0] or 0) * (16 if unit in ("em", "rem") else 1)
        if not _COMPARE[sign](width if side == "width" else height, limit):
            return NEVER
    return verdict
