"""Office's equations in TeX notation. Their bare text would turn one half into 12."""

from lxml import etree

from relay.extract.office.archive import Element, attributes, name_of, parse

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


def spell_equations(slide: bytes) -> bytes:
    """The slide with each equation as a run of text, for a library that would drop it."""
    if b"oMath" not in slide:
        return slide
    root = parse(slide)
    for equation in root.findall(".//{*}m/{*}oMathPara") + root.findall(".//{*}m/{*}oMath"):
        holder, paragraph = equation.getparent(), next(equation.iterancestors("{*}p"), None)
        if holder is None or paragraph is None:
            continue
        drawing = str(paragraph.tag).removesuffix("p")
        text = f"${tex(equation)}$"
        holder.clear()
        holder.tag = drawing + "r"
        etree.SubElement(holder, drawing + "t").text = text
        # The other alternative is a picture of it.
        for choice in list(holder.iterancestors("{*}Choice")):
            if (wrapper := choice.getparent()) is not None and (parent := wrapper.getparent()) is not None:
                at = parent.index(wrapper)
                parent[at : at + 1] = list(choice)
    return etree.tostring(root, encoding="utf-8")
