"""Scores the tables in Markdown against those of the ICDAR 2013 table competition.

As in that competition, a table is the set of relations between each cell and its nearest neighbours to the
right and below, blank cells skipped. Texts are compared by their letters and digits.
"""

import re
import unicodedata
from collections import Counter
from itertools import pairwise
from pathlib import Path
from xml.etree import ElementTree

Relations = Counter[tuple[str, str, str]]
Grid = dict[tuple[int, int], tuple[object, str]]
"""By row and column: which cell is there, and its text."""

_TABLE = re.compile(r"^(\|.*)\n\|[-:| ]+$((?:\n\|.*)*)", re.MULTILINE)


def _plain(text: str) -> str:
    text = re.sub(r"\]\([^)]*\)|<br\s*/?>", "", text)
    return re.sub(r"[\W_]", "", unicodedata.normalize("NFKC", text)).lower()


def _relations(grid: Grid) -> Relations:
    pairs = set()
    for direction, axis in (("right", 0), ("below", 1)):
        places = sorted((place for place in grid if grid[place][1]), key=lambda each: (each[axis], each))
        for one, other in pairwise(places):
            if one[axis] == other[axis] and grid[one] != grid[other]:
                pairs.add((direction, grid[one], grid[other]))
    return Counter((direction, one[1], other[1]) for direction, one, other in pairs)


def labelled(path: Path) -> Relations:
    found: Relations = Counter()
    for region in ElementTree.parse(path).iter("region"):
        grid: Grid = {}
        for number, cell in enumerate(region.iter("cell")):
            top, left = int(cell.attrib["start-row"]), int(cell.attrib["start-col"])
            for row in range(top, int(cell.get("end-row", top)) + 1):
                for column in range(left, int(cell.get("end-col", left)) + 1):
                    grid[row, column] = number, _plain(cell.findtext("content", ""))
        found += _relations(grid)
    return found


def written(markdown: str) -> Relations:
    found: Relations = Counter()
    for head, body in _TABLE.findall(markdown):
        rows = [re.split(r"(?<!\\)\|", line.strip())[1:-1] for line in (head + body).split("\n")]
        cells = (((y, x), text) for y, row in enumerate(rows) for x, text in enumerate(row))
        found += _relations({place: (place, _plain(text)) for place, text in cells})
    return found


def score(pdf: Path, markdown: str) -> tuple[float, float]:
    """Precision and recall. A few documents have a second labelling, and the better one counts."""
    ours = written(markdown)
    results = []
    for path in pdf.parent.glob(f"{pdf.stem.removesuffix('a')}*-str.xml"):
        truth = labelled(path)
        right = (ours & truth).total()
        results.append((right / (ours.total() or 1), right / (truth.total() or 1)))
    return max(results, key=sum)
