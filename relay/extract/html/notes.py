"""Keeps the footnotes that the kept text refers to, wherever they stand."""

from itertools import islice

from relay.extract.html.judged import Judged, links_in
from relay.extract.html.lexicon import mask
from relay.extract.html.tree import text_of
from relay.extract.html.words import Array

_MARK_CHARS = 8
_NOTE_BLOCKS = 12
_NOT_NOTES = mask("navigation", "comments", "form", "overlay")


def keep_notes(judged: Judged, keep: Array) -> None:
    blocks, shape = judged.blocks, judged.shape
    referring = (keep & (shape.linked > 0) & (shape.linked < 0.9)).nonzero()[0].tolist()
    names = {
        target[1:]
        for number in referring
        for link in links_in(blocks[number])
        if len(target := link.get("href", "")) > 1
        and target[0] == "#"
        and len(text_of(link).strip()) <= _MARK_CHARS
    }
    if not names:
        return
    could = ~keep & (judged.kinds & _NOT_NOTES == 0) & (judged.context.every > referring[0])
    for node in judged.page.nodes:
        if node.end - node.start <= _NOTE_BLOCKS and could[node.start]:
            # The name is on the note, or on an anchor at its start.
            first = islice(
                node.element.iter(), 4 if node.tag in ("p", "li") or node.end - node.start == 1 else 1
            )
            if any(each.get("id") in names or each.get("name") in names for each in first):
                keep[node.start : node.end] = True
