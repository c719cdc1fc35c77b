"""Whether a style attribute, or the body of a CSS rule, hides its element or strikes it out."""

import re
from typing import Literal

Hiding = Literal["", "removed", "blank", "tiny", "white"]
"""Out of the layout; keeping its place; too small or faint to read, which descendants may undo; or white,
which shows only on some other colour."""

# A cheap first look, at lower case. It starts with a literal, so the scan skips from colon to colon.
SUSPECT = re.compile(
    r":(?=\s*+(?:none|hidden|collapse|clip|trans|rect|inset|circle|scale|opacity|line-t|-\d{3}|\d{4}|0|1|2|\.))"
    r"(?:(?<= :)|(?<=display:)|(?<=ility:)|(?<=opacity:)\s*0?\.?0|(?<=font-size:)\s*[012.](?!\d|\.?\d*r?em)"
    r"|(?<=font-size:)\s*0?\.?0|(?<=font:)\s*0|(?<=clip:)|(?<=clip-path:)|(?<=overflow:)|(?<=overflow-[xy]:)"
    r"|(?<=[^-]color:)|\s*+line-through"
    r"|\s*+(?:-\d{3}|\d{4}\d*px(?<!1\d{3}px)|scale[xy]?\(0[,)]|opacity\(0|translate\w*\(-\d{4}))"
)
STRIKES = re.compile(r"(?<![\w-])text-decoration(?:-line)?\s*:[^;:]{0,60}?line-through", re.IGNORECASE)
UNDECORATED = re.compile(r"text-decoration(?:-line)?\s*:\s*(?:none|underline\s*(?:[;!]|$))", re.IGNORECASE)
_PALE = re.compile(r"color\s*:\s*(?:#fff|white|rgb|hsl|#\w{3}0\b|#\w{6}00)|background")
_COMMENT = re.compile(r"/\*[^*]*+(?:\*(?!/)[^*]*+)*+(?:\*/)?")
_ESCAPE = re.compile(r"\\(?:0{0,4}([46][1-9a-f]|[57][0-9a])\s?|(?=[g-z]))")
_ZERO = re.compile(r"(?:0+|0*\.0\d*)(?:[a-z]+|%)?")
_SPECK = re.compile(_ZERO.pattern + r"|(?:1|0?\.\d+)p[xt]")
_SMALL_PRINT = re.compile(rf"(?:{_SPECK.pattern}|[12](?:\.\d+)?p[xt])(?:[/ ].*)?")
_FAR = re.compile(r"-(?:\d{4,}|9\d\d)[a-z]+|-\d{3}(?:r?em|v[wh])|(?:[5-9]\d{3}|\d{5,})px")
_OFFSETS = ("left", "right", "top", "bottom", "text-indent", "margin-left", "margin-top")
_CLIPPED = re.compile(r"rect\((?:[01](?:px)?[ ,]*){4}\)|inset\((?:50|100)%\)|circle\(0(?:px|%)?\)")
_VANISHED = re.compile(r"scale[xy]?\(0(?:, *0)?\)|opacity\(0%?\)|translate[xy]?\(-\d{4,}px[^)]*\)")
_SHIFTED = re.compile("translate|matrix")
_CUT_OFF = re.compile("hidden|clip")
_MOVING = ("transition", "animation", "animation-name", "transition-property", "will-change")
_CLEAR = re.compile(r"transparent|(?:rgb|hsl)a?\((?:[^,/]*/|(?:[^,]*,){3}) *0(?:\.0*)?\)|#(?:\w{3}0|\w{6}00)")
_RGB = re.compile(r"rgba?\((\d{1,3})[, ]+(\d{1,3})[, ]+(\d{1,3})(?:, *1)?\)")
_NAMED = {"white": "#ffffff", "black": "#000000"}


def without_comments(css: str) -> str:
    return _COMMENT.sub("", css) if "*" in css else css


def hiding(declarations: str) -> Hiding:
    declarations = without_comments(declarations).lower()
    if "\\" in declarations:
        declarations = _ESCAPE.sub(
            lambda match: chr(int(match[1], 16)).lower() if match[1] else "", declarations
        )
    if not SUSPECT.search(declarations) and not ("color" in declarations and _PALE.search(declarations)):
        return ""
    style = {}
    parts = declarations.split(";")
    # An important declaration wins over a later one.
    for each in parts + [each for each in parts if "!" in each] if "!" in declarations else parts:
        name, _, value = each.partition(":")
        style[name.strip()] = value.partition("!")[0].strip()

    def has(pattern: re.Pattern[str], *names: str) -> bool:
        return not style.keys().isdisjoint(names) and any(
            pattern.fullmatch(style[name]) for name in names if name in style
        )

    if style.get("display") == "none" or style.get("content-visibility") == "hidden":
        return "removed"
    # Text that fades or slides in starts out unseen.
    is_moving = not style.keys().isdisjoint(_MOVING)
    if not is_moving and has(_VANISHED, "transform", "filter"):
        return "blank"
    if is_moving or _SHIFTED.search(style.get("transform", "")):
        return ""
    if (
        style.get("visibility") in ("hidden", "collapse")
        or has(_ZERO, "opacity")
        or has(_FAR, *_OFFSETS)
        or has(_CLIPPED, "clip", "clip-path")
        or (
            has(_CUT_OFF, "overflow", "overflow-x", "overflow-y")
            and has(_SPECK, "height", "max-height", "width", "max-width")
            and "padding-" not in declarations
            # A flexible item grows from its declared size.
            and style.get("flex", "0")[:1] in "0n"
        )
    ):
        return "blank"
    if has(_SMALL_PRINT, "font-size", "font"):
        return "tiny"
    if "color" not in style:
        return ""
    ink = _colour(style["color"])
    if "background" in declarations:
        paper = _colour(style.get("background-color") or style.get("background", ""))
        return (
            "tiny" if ink == paper and ink not in ("", "inherit", "initial", "unset", "transparent") else ""
        )
    return "tiny" if _CLEAR.fullmatch(ink) else "white" if ink == _NAMED["white"] else ""


def _colour(value: str) -> str:
    """One spelling for each of the common ways to write a colour."""
    if match := _RGB.fullmatch(value):
        return "#" + "".join(f"{int(part):02x}" for part in match.groups())
    if len(value) == 4 and value[0] == "#":
        return "#" + "".join(digit * 2 for digit in value[1:])
    return _NAMED.get(value, value)
