"""What CSS declarations do to the text of their element: whether they hide it, and how."""

import re
from collections.abc import Callable
from typing import Literal

Style = dict[str, str]
"""Properties and their values, in lower case."""

Hiding = Literal["", "removed", "blank", "faded", "invisible", "tiny", "clear", "white"]
"""Out of the layout; clipped or moved off the page; transparent or scaled to nothing. Descendants inherit the
rest, and may undo them: `visibility`, a font too small, a colour that does not show, or white, which shows
only on some other colour."""

INHERITED: dict[Hiding, str] = {
    "invisible": "visibility",
    "tiny": "font-size",
    "clear": "color",
    "white": "color",
}

# A quick first look at a style in lower case, for anything that might hide, strike or keep lines. It starts
# with a literal, so the scan skips from colon to colon.
SUSPECT = re.compile(
    r""":(?:
      (?<=[ytehmr\s]:)(?:
        (?<=y:)(?:
          (?<=display:)\s*+[nv] | (?<=ility:)\s*+(?:[hc]|var) | (?<=acity:)\s*+(?:ZERO|[-cv]))
      | (?<=[th]:)(?:
          (?:(?<=eight:)(?<!line-height:)(?<!min-height:) | (?<=width:)(?<!r-width:)(?<!min-width:))
          \s*+(?:ZERO|SPECK)
        | (?<=font:)(?:[\w\s]{0,30}\s)?(?:ZERO|SPECK) | (?<=path:))
      | (?<=e:)(?:
          (?<=-size:)\s*+(?:ZERO|SPECK|calc\(0|\d%) | (?<=scale:) | (?<=space:)\s*+[pb] | (?<=translate:))
      | (?<=[mr]:)(?:
          (?:(?<=form:)|(?<=filter:))[^;}]{0,80}?(?:(?:scale\w*+|opacity|matrix)\((?:ZERO|\d,\s*0\))|-\d{4})
        | (?<=color:)(?:(?<!-color:)|(?<=fill-color:))\s*+(?:transp|CLEAR))
      | (?<=\s:)\s*+(?:non|hid|col|pre|tra|sca|ins|cir|var|[012.]))
    | \s*+(?=[-\dlr\#w])(?:-\d{3}|[5-9]\d{3}px|\d{5}px|line-thr|rect|WHITE[^{}]{0,300}?:\s*+WHITE)
    )""".replace("ZERO", r"(?:0?\.0|0(?!\.[1-9]))")
    .replace("SPECK", r"(?:[12]|[012]?\.\d++)p[xt]")
    .replace("CLEAR", r"(?:rgb|hsl)a?\([^)]{0,20}[ ,/]0\)|\#(?:\w{3}0|\w{6}00)\b")
    .replace("WHITE", r"(?:\#fff(?:fff)?|white)\b"),
    re.VERBOSE,
)
_NOT_SYNTAX = re.compile(
    r"""/\*[^*]*+(?:\*(?!/)[^*]*+)*+(?:\*/)?|"[^"\\\n]*+(?:\\.[^"\\\n]*+)*+"?|'[^'\\\n]*+(?:\\.[^'\\\n]*+)*+'?"""
    r"""|\((?<=url\()[^"')]*+\)|\\["'{};]""",
    re.DOTALL,
)
_NOT_SIGNS = bytes(set(range(256)) - set(b"{}\"'"))
_ESCAPED_SYNTAX = re.compile(r"""\\["'{}]""")
_PUNCTUATION = re.compile("[{};]")
_ESCAPE = re.compile(r"\\(?:0{0,4}([46][1-9a-f]|[57][0-9a])\s?|(?=[g-z]))", re.IGNORECASE)
_IMPORTANT = re.compile(r"!\s*important\s*$")
_VARIABLE = re.compile(r"var\(\s*(--[\w-]+)\s*(?:,([^()]*))?\)")
_CALC = re.compile(r"calc\(\s*([-\d.]+[a-z%]*)\s*\)")
_KEYWORDS = r"|inherit|initial|unset|revert(?:-layer)?|[a-z]+\(.*"
_LENGTH = r"0|[\d.]+(?:p[xtc]|r?em|%|[sdl]?v\w+|cq\w+|ch|ex|r?lh|[cm]m|in)"
# A browser ignores a declaration that it cannot read, so the one before it still holds.
_VALID = {
    "display": re.compile(
        r"none|contents|(?:(?:-webkit-|inline-)?(?:block|flex|grid|table|box)|inline|flow(?:-root)?|list-item|ruby"
        r"|table-(?:cell|row|caption|column|\w+-group)| )+" + _KEYWORDS
    ),
    "visibility": re.compile("visible|hidden|collapse" + _KEYWORDS),
    "opacity": re.compile(r"[-+]?[\d.]+(?:e-?\d+)?%?" + _KEYWORDS),
    "font-size": re.compile(_LENGTH + r"|(?:x+-)?(?:small|large)|medium|smaller|larger" + _KEYWORDS),
}
_FONT_SIZE = re.compile(rf"(?:^| )({_LENGTH})(?=[/ ]|$)")
_SAME_AS = {"text-decoration-line": "text-decoration", "background-color": "background"}
_SAME_AS |= {"overflow-x": "overflow", "overflow-y": "overflow", "-webkit-clip-path": "clip-path"}
_SAME_AS |= {"animation-name": "animation", "white-space-collapse": "white-space"}

_NOUGHT = r"[-+]?(?:0++(?:\.0*+)?|0*+\.0[0-4]?\d*+)"
_FAINT = re.compile(rf"{_NOUGHT}|[0-4](?:\.\d+)?%|-[\d.]+|\de-\d+")
_SPECK = re.compile(rf"{_NOUGHT}(?:[a-z]+|%)?|(?:1|0?\.\d+)p[xt]")
_SMALL_PRINT = re.compile(rf"{_SPECK.pattern}|[12](?:\.\d+)?p[xt]|\d%|0?\.1r?em")
_BEFORE = r"-(?:\d{4,}|9\d\d)(?:\.\d+)?(?:[a-z]+|%)|-\d{3}(?:r?em|v[wh])"
_FAR_BEFORE = re.compile(_BEFORE)
_FAR = re.compile(_BEFORE + r"|(?:[5-9]\d{3}|\d{5,})px")
_CLIPPED = re.compile(r"rect\((?:[01](?:px)?[ ,]*){4}\)")
_CLIPPED_PATH = re.compile(
    r"inset\((?:[5-9]\d|100)%\)|inset\((?:0\w* ){0,3}100%[^)]*\)|circle\(0(?:px|%)?(?: at [^)]*)?\)"
    r"|polygon\((?:0(?:px|%)?[ ,]*)+\)"
)
_SCALE = re.compile(rf"{_NOUGHT}%?(?: .*)?|\S+ {_NOUGHT}%?")
_VANISHED = re.compile(
    rf"(?:scale(?:[xy]|3d)?|opacity)\(\s*{_NOUGHT}%?\s*[,)]|scale\([^,)]*,\s*0\)|matrix\((?:0,\s*){{4}}"
)
_SENT_AWAY = re.compile(r"translate(?:[xy]|3d)?\((?:[^,)]*,\s*)?-\d{4,}px")
_CLEAR = re.compile(
    r"transparent|(?:rgb|hsl)a?\((?:[^,/]*/|(?:[^,]*,){3}) *0(?:\.0*)?%?\)|#(?:\w{3}0|\w{6}00)"
)
_RGB = re.compile(r"rgba?\((\d{1,3})[, ]+(\d{1,3})[, ]+(\d{1,3})(?:, *1)?\)")
_NAMED = {"white": "#ffffff", "black": "#000000"}
_SIZES = ("height", "max-height", "width", "max-width")
_OFFSETS = ("left", "right", "top", "bottom", "inset", "inset-inline-start")
_MARGINS = ("text-indent", "margin-left", "margin-top", "margin", "translate")
_PLACING = frozenset({"transform", "clip", "clip-path", "overflow", *_OFFSETS, *_MARGINS})

CAUSES = frozenset(
    {"display", "content-visibility", "opacity", "scale", "transform", "filter", "clip", "clip-path"}
    | {*_SIZES, *_OFFSETS, *_MARGINS, *INHERITED.values(), "-webkit-text-fill-color"}
    | {"text-decoration", "white-space"}
)
"""The properties that can hide text, strike it or keep its lines."""
CONDITIONS = frozenset(
    {"overflow", "position", "flex", "flex-grow", "min-height", "min-width", "aspect-ratio", "background"}
    | {"background-image", "padding", "padding-top", "padding-bottom", "font-family"}
    | {"transition", "transition-property", "animation", "will-change"}
)
"""The properties that decide whether those take effect, or for how long."""

_DURATION = re.compile(r"[1-9]\d*+(?:\.\d++)?m?s\b")
_FADING = re.compile(r"\b(?:all|opacity|visibility|transform|scale|filter)\b|(?:^|,)\s*[\d.]")
_SHIFTED = re.compile(r"(?:translate\w*|scale\w*)\((?!1\))[^)]*[1-9]|matrix")
_UNROLLING = re.compile(r"\ball\b|height")


def simplified(css: str) -> str:
    """Without comments, and with no brace or semicolon left in a string: all that remain are syntax."""
    return _NOT_SYNTAX.sub(_simplify, css)


def with_true_braces(css: str) -> str:
    """Without comments or braces in strings, and with every block closed. `css` has a character a byte.

    Few sheets have such strings, and looking for them is quicker than `simplified`.
    """
    css = _unescaped(css)
    plain = _without_comments(css)
    signs = _signs(plain or "")
    double, single = b"".join(signs.split(b'"')[1::2]), b"".join(signs.split(b"'")[1::2])
    if plain is None or double.strip(b"'") or single or ("\\" in css and _ESCAPED_SYNTAX.search(css)):
        plain = simplified(css)
        signs = _signs(plain)
    return plain + "}" * (signs.count(b"{") - signs.count(b"}"))


def _signs(css: str) -> bytes:
    """Only its braces and quotation marks."""
    return css.encode("latin-1").translate(None, _NOT_SIGNS)


def _without_comments(css: str) -> str | None:
    """Nothing if what looks like a comment may begin in a string."""
    parts = []
    done = 0
    while (opening := css.find("/*", done)) >= 0:
        start = max(done, css.rfind("}", done, opening))
        if css.count('"', start, opening) % 2 or css.count("'", start, opening) % 2:
            return None
        parts.append(css[done:opening])
        closing = css.find("*/", opening + 2)
        done = closing + 2 if closing >= 0 else len(css)
    return " ".join([*parts, css[done:]])


def _unescaped(css: str) -> str:
    """With plain letters for escaped ones."""
    return _ESCAPE.sub(lambda match: chr(int(match[1], 16)) if match[1] else "", css) if "\\" in css else css


def _simplify(match: re.Match[str]) -> str:
    text = match[0]
    if text[0] == "/":
        return " "
    return "()" if text[0] == "(" else _PUNCTUATION.sub("_", text) if len(text) < 200 else '""'


def parse_declarations(css: str) -> tuple[Style, Style]:
    """The normal and the important declarations of a rule or a style attribute."""
    css = _unescaped(simplified(css) if "'" in css or '"' in css or "/" in css else css).lower()
    normal: Style = {}
    important: Style = {}
    for each in css.split(";"):
        name, _, value = each.partition(":")
        style = normal
        if "!" in value:
            style, value = important, _IMPORTANT.sub("", value)
        name, value = name.strip(), value.strip()
        if name == "font" and (size := _FONT_SIZE.search(value)):
            style["font-family"] = value
            name, value = "font-size", size[1]
        if value and (name not in _VALID or _VALID[name].fullmatch(value)):
            style[_SAME_AS.get(name, name)] = _CALC.sub(r"\1", value) if "calc" in value else value
    return normal, important


def resolved(style: Style, variable: Callable[[str], str]) -> Style:
    """`style` with the variables in it replaced by its own, by `variable`'s or by their defaults."""

    def value_of(match: re.Match[str]) -> str:
        return (style.get(match[1]) or variable(match[1]) or match[2] or match[0]).strip()[:200]

    if "var(" not in "".join(style.values()):
        return style
    changed = {
        name: _VARIABLE.sub(value_of, _VARIABLE.sub(value_of, value, 4), 4)
        for name, value in style.items()
        if "var(" in value and name in CAUSES
    }
    return style | changed if changed else style


def hiding(style: Style) -> Hiding:
    """Each way of hiding is judged alone, so that nothing else in a style can switch its check off."""
    if CAUSES.isdisjoint(style):
        return ""
    get = style.get
    if get("display") == "none" or get("content-visibility") == "hidden":
        return "removed"
    if not _PLACING.isdisjoint(style) and _is_out_of_sight(style):
        return "blank"
    if (
        _FAINT.fullmatch(get("opacity", ""))
        or _SCALE.fullmatch(get("scale", ""))
        or _VANISHED.search(get("transform", "") + get("filter", ""))
    ):
        return "faded"
    if get("visibility") in ("hidden", "collapse"):
        return "invisible"
    if _SMALL_PRINT.fullmatch(get("font-size", "")):
        return "tiny"
    return _ink(style)


def _has(style: Style, pattern: re.Pattern[str], names: tuple[str, ...]) -> bool:
    return any(pattern.fullmatch(style[name].partition(" ")[0]) for name in names if name in style)


def _is_out_of_sight(style: Style) -> bool:
    get = style.get
    if _has(style, _FAR_BEFORE, _MARGINS) or _SENT_AWAY.search(get("transform", "")):
        return True
    if _CLIPPED_PATH.fullmatch(get("clip-path", "")):
        return True
    if get("position") != "static" and (_has(style, _FAR, _OFFSETS) or _CLIPPED.fullmatch(get("clip", ""))):
        return True
    return get("overflow", "visible") != "visible" and _has(style, _SPECK, _SIZES) and not _grows(style)


def is_speck(style: Style) -> bool:
    """Whether it is a pixel wide or high, or less."""
    return _has(style, _SPECK, _SIZES)


def _grows(style: Style) -> bool:
    """Whether a box is larger than its declared size, as a flexible item or a frame for a video is."""
    get = style.get
    if "%" in get("padding", "") + get("padding-top", "") + get("padding-bottom", ""):
        return True
    is_flat = _has(style, _SPECK, _SIZES[:2])
    least = get("min-height" if is_flat else "min-width", "0")
    is_flexible = (get("flex") or get("flex-grow", "0"))[0] not in "0n"
    return is_flexible or (least != "auto" and not _SPECK.fullmatch(least))


def _ink(style: Style) -> Hiding:
    ink = _colour(style.get("-webkit-text-fill-color") or style.get("color", ""))
    if not ink:
        return ""
    paper = _colour(style.get("background-image") or style.get("background", ""))
    if _CLEAR.fullmatch(ink):
        # Clear letters may be a stencil for the background, or have an outline.
        is_drawn = any("clip" in name or "stroke" in name or name == "text-shadow" for name in style)
        return "" if is_drawn or "gradient" in paper else "clear"
    if paper in ("", "none", "transparent"):
        return "white" if ink == _NAMED["white"] else ""
    return "clear" if ink == paper and ink not in ("inherit", "initial", "unset") else ""


def _colour(value: str) -> str:
    """One spelling for each of the common ways to write a colour."""
    if match := _RGB.fullmatch(value):
        return "#" + "".join(f"{int(part):02x}" for part in match.groups())
    if len(value) == 4 and value[0] == "#":
        return "#" + "".join(digit * 2 for digit in value[1:])
    return _NAMED.get(value, value)


def awaits_script(style: Style, how: Hiding) -> bool:
    """Whether it is set up to fade in, slide in or unroll once a script says so."""
    get = style.get
    transition = get("transition", "")
    if how == "blank":
        return is_speck(style) and bool(_DURATION.search(transition) and _UNROLLING.search(transition))
    return bool(
        (_DURATION.search(transition) and _FADING.search(transition))
        or _FADING.search(get("transition-property", "") + " " + get("will-change", ""))
        or _DURATION.search(get("animation-duration", ""))
        or ("opacity" in style and _SHIFTED.search(get("transform", "")))
    )
