"""The posts of a thread: each is a body, with lines before and after it that say who wrote it and when."""

from collections import Counter
from itertools import pairwise

import numpy as np

from relay.extract.html.context import running
from relay.extract.html.judged import Judged
from relay.extract.html.lexicon import mask
from relay.extract.html.parts import Part
from relay.extract.html.post_heads import Post, Thread
from relay.extract.html.words import Array

_CANDIDATES = 12
_LINE_CHARS = 60
_NOT_POSTS = mask("navigation", "related", "overlay", "footer")


def find_posts(judged: Judged, keep: Array, title: int | None) -> dict[int, Part]:
    """Each post's head, under the number of the post's first block. Every post's body stays whole."""
    best: Thread | None = None
    for bodies in _candidates(judged):
        thread = Thread(judged, _posts(judged, bodies, title))
        if thread.known > (best.known + 0.2 if best else 0.4):
            best = thread
        if thread.known > 0.8:
            break
    if best is None:
        return {}
    _trim_around(judged, best.posts, keep)
    return best.heads(keep)


def _trim_around(judged: Judged, posts: list[Post], keep: Array) -> None:
    """Around the posts stand the forum's own tools, and at times an opening post that is unlike the rest."""
    shape, every, opinion = judged.shape, judged.context.every, judged.opinion
    is_before = every < min([posts[0].body.start, *posts[0].before])
    is_after = every > max([posts[-1].body.end - 1, *posts[-1].after])
    in_posts = np.zeros(len(every), bool)
    in_posts[shape.text[~is_before & ~is_after]] = True
    is_preview = in_posts[shape.text] & (shape.size > _LINE_CHARS)
    is_text = (opinion.text > 0.3) & ~is_preview
    has_opening = (is_before & is_text & (shape.size > _LINE_CHARS)).any()
    is_fact = (opinion.content > 0.5) & ~is_preview
    is_fact &= (is_before & has_opening) | ((shape.linked < 0.7) & (shape.dated | (shape.size > 20)))
    keep &= ~(is_before | is_after) | is_text | is_fact


def _posts(judged: Judged, bodies: list[int], title: int | None) -> list[Post]:
    shape = judged.shape
    spans = [(int(shape.start[each]), int(shape.end[each])) for each in bodies]
    limits = [0, *(end for _, end in spans)]
    starts = [*(start for start, _ in spans), len(shape.size)]
    posts = []
    for place, body in enumerate(bodies):
        frame = body
        while (outer := int(shape.parent[frame])) != frame:
            if shape.start[outer] < limits[place] or shape.end[outer] > starts[place + 1]:
                break
            frame = outer
        start, end = spans[place]
        nodes = judged.page.nodes
        before, after = range(nodes[frame].start, start), range(end, nodes[frame].end)
        posts.append(Post(nodes[body], nodes[frame], list(before), list(after)))
    # The first post's element may hold the top of the page too, and the last one's its end.
    most_before = max(len(post.before) for post in posts[1:]) + 3
    posts[0].before = [each for each in posts[0].before[-most_before:] if each != title]
    del posts[-1].after[max(len(post.after) for post in posts[:-1]) + 10 :]
    _share_loose_lines(judged, posts, 0 if title is None or title >= spans[0][0] else title + 1)
    return posts


def _candidates(judged: Judged) -> list[list[int]]:
    """Sets of like elements that cover the text and have something else between them, the best first."""
    shape = judged.shape
    weight = (np.minimum(shape.size, 150) + 20) * (shape.size > 0) * (judged.kinds & _NOT_POSTS == 0)
    is_text = judged.opinion.text * np.where(
        shape.dated & (shape.size < 60), 0, np.minimum(shape.size / 40, 1)
    )
    sums = running(np.array([weight * is_text, weight, shape.size > 0]))
    text, total = sums[:2, shape.end] - sums[:2, shape.start]
    counts = np.bincount(shape.style, total > 0)
    # A style that is nested in itself counts its text several times here, so this only makes a shortlist.
    rough = np.minimum(np.bincount(shape.style, text), sums[0, -1]) / (
        np.bincount(shape.style, total) + sums[0, -1] + 1
    )
    fits: dict[tuple[int, ...], tuple[float, list[int]]] = {}
    for style in (-rough * (counts > 1)).argsort()[:_CANDIDATES].tolist():
        nodes = ((shape.style == style) & (total > 0)).nonzero()[0]
        nodes = nodes[shape.start[nodes] >= np.maximum.accumulate(np.append(0, shape.end[nodes][:-1]))]
        if len(nodes) < 2:
            continue
        apart = np.mean(sums[2, shape.start[nodes[1:]]] > sums[2, shape.end[nodes[:-1]]])
        fit = 2 * text[nodes].sum() / (total[nodes].sum() + sums[0, -1]) * apart**2
        # Wrappers around the same blocks are one candidate.
        fits[*shape.start[nodes].tolist(), int(shape.end[nodes].sum())] = (fit, nodes.tolist())
    ranked = sorted(fits.values(), reverse=True)[:3]
    return [nodes for fit, nodes in ranked if fit > max(0.2, 0.7 * ranked[0][0])]


def _share_loose_lines(judged: Judged, posts: list[Post], first: int) -> None:
    """Where no element holds a whole post, as in a table's rows, the lines between posts belong to them."""
    alike = judged.context.alike.tolist()
    gaps = [range(one.frame.end, other.frame.start) for one, other in pairwise(posts)]
    counts = Counter(style for gap in gaps for style in {alike[each] for each in gap})
    usual = {style for style, count in counts.items() if count >= 0.4 * len(gaps)}
    if not usual:
        return
    reach = max(map(len, gaps))
    gaps.insert(0, range(max(first, posts[0].frame.start - reach), posts[0].frame.start))
    gaps.append(range(posts[-1].frame.end, min(len(alike), posts[-1].frame.end + reach)))
    # What comes before the first post opens each post; the rest closes it.
    opening = usual & {alike[each] for each in gaps[0]}
    closing = (usual & {alike[each] for each in gaps[-1]}) - opening
    for post, before, after in zip(posts, gaps, gaps[1:], strict=False):
        post.before[:0] = [
            each
            for each in before
            if alike[each] in usual - closing and (post is not posts[0] or alike[each] in opening)
        ]
        post.after += [each for each in after if alike[each] in closing]
