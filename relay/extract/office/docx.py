"""Word documents.

Read here, not by office-oxide, which runs an equation's digits together, turns numbered headings into list
items, loses labels such as "4.2(a)" and drops hidden text uncounted.
"""

from collections.abc import Iterable, Iterator
from itertools import chain

from msgspec.structs import replace

from relay.extract.markdown import Cell
from relay.extract.office.archive import Archive, Element, attributes, name_of, stream
from relay.extract.office.equations import tex
from relay.extract.office.flow import (
    READY,
    Block,
    Flow,
    Run,
    Style,
    comment_by,
    count,
    field_url,
    flatten,
    image,
    table,
)
from relay.extract.office.numbering import MAX_LEVELS, Level, item, next_label

Properties = dict[str, str]

_OFF = ("0", "false", "off")
_DIGITS = {"lowerLetter": "a", "upperLetter": "A", "lowerRoman": "i", "upperRoman": "I"}
_SCRIPTS = {"superscript": "^", "subscript": "_"}
_CHARACTERS = {"tab": " ", "ptab": " ", "br": "\n", "cr": "\n", "noBreakHyphen": "-"}
_NOTES = {"footnoteReference": "footnotes", "endnoteReference": "endnotes", "commentReference": "comments"}
_WRAPPERS = ("sdt", "sdtContent", "customXml", "ins", "moveTo")
# The Symbol font's codes for what would change a quantity's meaning if it were lost.
_SYMBOLS = dict(zip("abdDlmpsSW\xa3\xb3\xb1\xb0\xb4\xb9\xbb\xae-", "αβδΔλμπσΣΩ≤≥±°×≠≈→−", strict=True))
_MAX_STYLE_CHAIN = 20


def _children(element: Element, *names: str) -> Iterator[Element]:
    for child in element:
        name = name_of(child)
        if name in names:
            yield child
        elif name in _WRAPPERS:
            yield from _children(child, *names)


class Word:
    def __init__(self, archive: Archive, part: str, flow: Flow) -> None:
        self._archive, self._part, self._flow = archive, part, flow
        self._relations = archive.relations(part)
        self._related = dict(self._relations.values())
        styles = archive.xml(self._related.get("styles", ""))
        self._w = styles.tag[: styles.tag.find("}") + 1] if isinstance(styles.tag, str) else ""
        self._styles = {each.get(self._w + "styleId"): each for each in styles.iterfind("{*}style")}
        self._resolved: dict[str, Properties] = {"": {}}
        self._lists: dict[str, tuple[dict[int, Level], dict[int, int]]] = {}
        self._restarts: dict[str, list[int]] = {}
        self._notes: dict[str, tuple[dict[str, Element], dict[str, tuple[str, str]]]] = {}
        # For each open field: the pieces of its instruction, then its target once its result begins.
        self._fields: list[list[str] | str] = []
        self._boxes: list[Block] = []
        self._hiding = False

    def read(self) -> Iterator[Block]:
        for element in stream(self._archive.head(self._part), "p", "tbl"):
            self._w = str(element.tag).removesuffix(name_of(element))
            yield from self._blocks([element])
        margins = [target for kind, target in self._relations.values() if kind in ("header", "footer")]
        seen = set()
        for part in dict.fromkeys(margins):
            root = self._archive.xml(part)
            self._relations = self._archive.relations(part)
            text = flatten(self._blocks(_children(root, "p", "tbl")))
            if text not in seen and any(map(str.isalpha, text)):
                seen.add(text)
                yield Block(f"Page {'header' if name_of(root) == 'hdr' else 'footer'}: {text}")

    def _properties(self, element: Element | None) -> Properties:
        found: Properties = {}
        for child in () if element is None else element:
            name = name_of(child)
            if name == "numPr":
                found |= self._properties(child)
            else:
                found[name] = child.get(self._w + "val", "1")
        return found

    def _style(self, key: str, depth: int = 0) -> Properties:
        if key not in self._resolved:
            style = self._styles.get(key)
            if style is None or depth > _MAX_STYLE_CHAIN:
                return {}
            own = self._properties(style)
            found = self._style(own.get("basedOn", ""), depth + 1).copy()
            name = own.get("name", "").lower()
            if name == "title" or name.startswith("heading "):
                found["outlineLvl"] = str(count(name[8:]) - 1)
            found |= self._properties(style.find("{*}pPr")) | self._properties(style.find("{*}rPr"))
            self._resolved[key] = found
        return self._resolved[key]

    def _read_lists(self) -> None:
        def levels(element: Element) -> Iterator[tuple[int, Level]]:
            for each in element.iter("{*}lvl"):
                found = self._properties(each)
                form = found.get("numFmt", "")
                template = "" if form == "bullet" else found.get("lvlText", "")
                level = Level(_DIGITS.get(form, "1"), template, count(found.get("start")))
                yield count(each.get(self._w + "ilvl"), 0, MAX_LEVELS - 1), level

        root = self._archive.xml(self._related.pop("numbering"))
        shared: dict[str | None, tuple[dict[int, Level], dict[int, int]]] = {
            each.get(self._w + "abstractNumId"): (dict(levels(each)), {})
            for each in root.iterfind("{*}abstractNum")
        }
        for each in root.iterfind("{*}num"):
            key = each.get(self._w + "numId", "")
            inherited, counts = shared.get(self._properties(each).get("abstractNumId"), ({}, {}))
            own = inherited | dict(levels(each))
            for override in each.iterfind("{*}lvlOverride"):
                depth = count(override.get(self._w + "ilvl"), 0)
                if (start := self._properties(override).get("startOverride")) and depth in own:
                    own[depth] = replace(own[depth], start=count(start))
                    self._restarts.setdefault(key, []).append(depth)
            self._lists[key] = own, counts

    def _blocks(self, elements: Iterable[Element], *, emphasis: bool = True) -> Iterator[Block]:
        for element in elements:
            if name_of(element) == "tbl":
                yield self._table(element)
                continue
            outer, self._boxes = self._boxes, []
            block = self._paragraph(element, emphasis)
            boxes, self._boxes = self._boxes, outer
            yield from chain([block], boxes)

    def _paragraph(self, element: Element, emphasis: bool) -> Block:
        own = self._properties(element.find(self._w + "pPr"))
        style = self._style(own.get("pStyle", ""))
        found = style | own
        level = (count(found.get("outlineLvl"), 9, 9) + 1) % 10
        runs: list[Run] = []
        self._hiding = False
        self._runs(element, {"vanish": style["vanish"]} if "vanish" in style else {}, "", runs)
        text = self._flow.inline(runs, emphasis=emphasis and not level)
        key = found.get("numId", "0")
        if key != "0" and "numbering" in self._related:
            self._read_lists()
        if key not in self._lists or (not text and element.find("{*}pPr/{*}rPr/{*}del") is not None):
            return Block(text, level)
        levels, counts = self._lists[key]
        for restarted in self._restarts.pop(key, ()):
            counts.pop(restarted, None)
        depth = count(found.get("ilvl"), 0, MAX_LEVELS - 1)
        return item(text, next_label(levels, counts, depth), depth, level)

    def _runs(self, element: Element, inherited: Properties, url: str, runs: list[Run]) -> None:
        for child in element:
            name = name_of(child)
            if name == "r":
                self._run(child, inherited, url, runs)
            elif name in ("del", "moveFrom"):
                if len(child) and not self._flow.omits(True):
                    self._runs(child, inherited | {"strike": "1"}, url, runs)
            elif name == "hyperlink":
                self._runs(
                    child, inherited, self._relations.get(attributes(child).get("id", ""), ("", ""))[1], runs
                )
            elif name == "fldSimple":
                self._runs(child, inherited, field_url(child.get(self._w + "instr", "")) or url, runs)
            elif name == "oMath":
                runs.append((f"${tex(child)}$", READY))
            elif name not in ("pPr", "sdtPr", "Fallback"):
                self._runs(child, inherited, url, runs)

    def _run(self, element: Element, inherited: Properties, url: str, runs: list[Run]) -> None:
        found = inherited
        if len(element) and name_of(element[0]) == "rPr":
            own = self._properties(element[0])
            found = inherited | self._style(own.get("rStyle", "")) | own
        on = {name for name, value in found.items() if value not in _OFF}
        # Word splits one hidden passage into many runs.
        if "vanish" in on and element.find("{*}fldChar") is None:
            self._hiding = self._hiding or self._flow.omits(True)
            if self._hiding:
                return
        self._hiding = False
        field = self._fields[-1] if self._fields else ""
        url = url or (field if isinstance(field, str) else "")
        script = _SCRIPTS.get(found.get("vertAlign", ""), "")
        style = Style("b" in on, "i" in on, "strike" in on or "dstrike" in on, script, url)
        for child in element:
            name = name_of(child)
            if name in ("t", "delText"):
                runs.append((child.text or "", style))
            elif name in _CHARACTERS:
                runs.append((_CHARACTERS[name], style))
            elif name == "sym" and child.get(self._w + "font") == "Symbol":
                runs.append(
                    (_SYMBOLS.get(chr(int(child.get(self._w + "char", "0")[-2:], 16)), "\ufffd"), style)
                )
            elif name in _NOTES:
                runs.append(self._note(_NOTES[name], child.get(self._w + "id", "")))
            elif name in ("fldChar", "instrText"):
                self._field(child)
            elif name == "ruby":
                for base in child.iterfind("{*}rubyBase"):
                    self._runs(base, found, url, runs)
            elif name != "rPr":
                self._drawing(child, runs)

    def _field(self, element: Element) -> None:
        step = element.get(self._w + "fldCharType")
        if step == "begin":
            self._fields.append([])
        elif step == "end":
            del self._fields[-1:]
        elif self._fields and isinstance(instruction := self._fields[-1], list):
            instruction.append(element.text or "")
            if step == "separate":
                self._fields[-1] = field_url("".join(instruction))

    def _drawing(self, element: Element, runs: list[Run]) -> None:
        name = name_of(element)
        if name == "txbxContent":
            boxes = list(self._blocks(_children(element, "p", "tbl")))
            self._boxes += boxes
        elif name == "docPr":
            runs.append(image(element.get("descr")))
        else:
            # Each alternative holds the same text.
            for child in element[:1] if name == "AlternateContent" else element:
                self._drawing(child, runs)

    def _note(self, kind: str, key: str) -> Run:
        if kind not in self._notes:
            part = self._related.get(kind, "")
            found = {each.get(self._w + "id", ""): each for each in self._archive.xml(part)}
            self._notes[kind] = found, self._archive.relations(part) if part else {}
        notes, relations = self._notes[kind]
        # Taken out, so that no note is written twice or inside itself.
        note = notes.pop(key, None)
        if note is None:
            return "", READY
        outer, self._relations = self._relations, relations
        blocks = list(self._blocks(_children(note, "p", "tbl")))
        self._relations = outer
        return self._flow.note(blocks, comment_by(note.get(self._w + "author")) if kind == "comments" else "")

    def _table(self, element: Element) -> Block:
        rows: list[list[Cell]] = []
        above: dict[int, Cell] = {}
        for row in _children(element, "tr"):
            found = self._properties(row.find(self._w + "trPr"))
            if self._flow.omits("del" in found):
                continue
            column = count(found.get("gridBefore"), 0, 63)
            cells = [Cell("") for _ in range(column)]
            reaching = {}
            for each in _children(row, "tc"):
                own = self._properties(each.find(self._w + "tcPr"))
                width = max(count(own.get("gridSpan")), 1)
                if own.get("vMerge", "restart") != "restart" and column in above:
                    reaching[column] = above[column]
                    reaching[column].rows += 1
                elif own.get("hMerge", "restart") != "restart" and cells:
                    cells[-1].columns += width
                else:
                    text = flatten(self._blocks(_children(each, "p", "tbl"), emphasis=bool(rows)))
                    reaching[column] = Cell(text, found.get("tblHeader", "0") not in _OFF, width)
                    cells.append(reaching[column])
                column += width
            above = reaching
            rows.append(cells)
        return table(rows)
