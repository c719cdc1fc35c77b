"""Office's equations in TeX notation. Their bare text would turn one half into 12."""

from relay.extract.office.archive import Element, attributes, name_of

_FORMS = {
    "f": r"\frac{{{num}}}{{{den}}}",
    "sSup": "{e}^{{{sup}}}",
    "sSub": "{e}_{{{sub}}}",
    "sSubSup": "{e}_{{{sub}}}^{{{sup}}}",
    "sPre": "{{}}_{{{sub}}}^{{{sup}}}{e}",
    "rad": r"\sqrt[{deg}]{{{e}}}",
    "nary": "{chr}_{{{sub}}}^{{{sup}}} {e}",
    "limLow": "{e}_{{{lim}}}",
    "limUpp": "{e}^{{{lim}}}",
    "func": "{fName} {e}",
    "bar": r"\overline{{{e}}}",
    "acc": "{e}{chr}",
}
_SEPARATORS = {"m": r" \\ ", "eqArr": r" \\ ", "mr": " & "}
_EMPTY = dict.fromkeys(("e", "num", "den", "sub", "sup", "deg", "lim", "fName"), "")


def tex(element: Element) -> str:
    name = name_of(element)
    if name == "t":
        return element.text or ""
    if name == "del":
        return ""
    parts = [(name_of(child), tex(child)) for child in element if not name_of(child).endswith("Pr")]
    signs = {name_of(each): attributes(each).get("val", "") for each in element.iterfind(f"{{*}}{name}Pr/*")}
    if name in _FORMS:
        sign = signs.get("chr", "∫" if name == "nary" else "\u0302")
        text = _FORMS[name].format_map(_EMPTY | dict(parts) | {"chr": sign})
        return text.replace(r"\sqrt[]", r"\sqrt").replace("_{}", "").replace("^{}", "")
    if name == "d":
        inner = signs.get("sepChr", "|")[:1].join(text for _, text in parts)
        return signs.get("begChr", "(") + inner + signs.get("endChr", ")")
    return _SEPARATORS.get(name, "").join(text for _, text in parts)
