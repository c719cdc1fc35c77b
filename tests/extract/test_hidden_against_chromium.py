"""Our verdicts on generated styles, against what Chromium paints.

Each case is a small page with one word in it. Chromium shows them all as frames of one screenshot, and a
word is seen if its frame has any ink. The same pages, one by one, go through the reader.
"""

import html
import random
import shutil
import struct
import subprocess
import zlib

import numpy as np
import pytest

from tests.extract.support import read

SEED, CASES = 12, 250
COLUMNS, WIDTH, HEIGHT = 10, 200, 60

HIDING = [
    "display:none",
    "DISPLAY : NONE",
    r"d\69splay:none",
    "display:/* ; */none",
    "display:none;display:nonsense",
    "--d:none;display:var(--d)",
    "display:var(--unset,none)",
    "visibility:hidden",
    "visibility:collapse",
    "content-visibility:hidden",
    "opacity:0",
    "opacity:0%",
    "opacity:.001",
    "opacity:calc(0)",
    "filter:blur(1px) opacity(0)",
    "scale:0",
    "scale:1 0",
    "transform:scale(0)",
    "transform:rotate(3deg) scaleY(0)",
    "transform:translateX(-9999px)",
    "translate:-9999px 0",
    "font-size:0",
    "font-size:0rem",
    "font:bold 0/0 serif",
    "color:transparent",
    "color:rgb(0 0 0 / 0)",
    "color:#0000",
    "-webkit-text-fill-color:transparent",
    "color:#FFF;background:white",
    "position:absolute;left:-9999px",
    "position:fixed;top:-200em",
    "text-indent:-9999px",
    "margin-left:-10000px",
    "position:absolute;clip:rect(0,0,0,0)",
    "clip-path:inset(50%)",
    "clip-path:circle(0 at 0 0)",
    "height:0;overflow:hidden",
    "max-height:0;overflow:clip",
    "width:0;overflow:hidden;padding-left:0",
]
SHOWING = [
    "display:block",
    "display:flex",
    "visibility:visible",
    "opacity:1",
    "opacity:.6",
    "scale:1",
    "transform:none",
    "font-size:18px",
    "color:#222",
    "height:30px;overflow:hidden",
    "height:0",
    "position:static;left:-9999px",
]
BESIDE = [
    "transition:none",
    "transition:color 1s",
    "transition:opacity .3s",
    "will-change:auto",
    "animation:none",
    "animation:missing 1s",
    "content:'}'",
    'quotes:"/*" ";"',
    "unknown:thing(1)",
    "letter-spacing:1px",
    "cursor:pointer",
]
SELECTORS = [
    *(".a", ".b", ".a.b", "#t", "p", "p.a", "div .a", "div > p", ".box .b", "[data-k]", "[data-k^=v]"),
    *("i + p", "i ~ .a", ".a:not(.c)", ":is(.a, .c)", ":where(.b)", "p:last-child", "p:nth-child(2)"),
    *(".c, .a", ".c:not(.d), .b", r".w\:x", "body .a", ".box > *"),
    # These match nothing.
    *(".c", "span.a", "section .a", ".a:not(.b)", ".a::before", "p:first-child", "[data-k=w]", ".ab"),
]
AROUND = [
    *["%s"] * 6,
    *("@layer one{%s}", "@layer two{%s}", "@supports (display:grid){%s}", "@media screen, print{%s}"),
    *("@media (min-width:1px){%s}", "@media not print{%s}", "@layer one{@media all{%s}}", "body{%s}"),
    *("@media print{%s}", "@media (min-width:99999px){%s}", "section{%s}", "/* %s */"),
]
SHEETS = ["<style>%s</style>"] * 4 + [
    '<style media="screen, print">%s</style>',
    "<style media=print>%s</style>",
    "<style>i{color:red</style><style>%s</style>",
]
WORDS = ["WORD", "<b><span>WORD</span></b>", "<span class=in>WORD</span>"]
WORDS += [
    f"<span style='{style}'>WORD</span>"
    for style in ("font-size:16px", "font-size:2em", "visibility:visible")
]


def declarations(dice):
    parts = dice.choice(HIDING if dice.random() < 0.7 else SHOWING).split(
        ";" if dice.random() < 0.2 else "\0"
    )
    if "/*" in "".join(parts):
        parts = [";".join(parts)]
    parts[-1] += " !important" * (dice.random() < 0.15)
    return ";".join(
        [*dice.sample(BESIDE, dice.randrange(2)), *parts, *dice.sample(BESIDE, dice.randrange(2))]
    )


def generated(dice):
    rules = [
        dice.choice(AROUND) % f"{dice.choice(SELECTORS)}{{{declarations(dice)}}}"
        for _ in range(dice.randrange(3))
    ]
    own = declarations(dice) if not rules or dice.random() < 0.25 else ""
    return (
        f"<!doctype html>{dice.choice(SHEETS) % ''.join(rules)}<body style=margin:0><div class=box><i></i>"
        f'<p id=t class="a b w:x" data-k=value style="{html.escape(own)}">{dice.choice(WORDS)}</p></div>'
    )


def pixels(png):
    """The rows of an 8-bit PNG file, left filtered, and how many bytes a pixel has."""
    width, height, _, kind = struct.unpack(">IIBB", png[16:26])
    data, at = b"", 8
    while at < len(png):
        size, name = struct.unpack(">I4s", png[at : at + 8])
        data += png[at + 8 : at + 8 + size] if name == b"IDAT" else b""
        at += size + 12
    return np.frombuffer(zlib.decompress(data), np.uint8).reshape(height, -1), {2: 3, 6: 4}[kind], width


def painted(pages, folder):
    """Whether each page has any ink."""
    frames = "".join(
        f'<iframe style="position:absolute;border:0;'
        f'left:{n % COLUMNS * WIDTH}px;top:{n // COLUMNS * HEIGHT}px" '
        f'width={WIDTH - 8} height={HEIGHT - 4} scrolling=no srcdoc="{html.escape(page)}"></iframe>'
        for n, page in enumerate(pages)
    )
    (folder / "all.html").write_text(f"<!doctype html>{frames}")
    size = f"{COLUMNS * WIDTH},{-(-len(pages) // COLUMNS) * HEIGHT}"
    flags = ["--no-sandbox", "--disable-gpu", f"--user-data-dir={folder}/profile", f"--window-size={size}"]
    subprocess.run(
        [
            "unshare",
            "-rn",
            "chromium-headless-shell",
            *flags,
            f"--screenshot={folder}/all.png",
            folder / "all.html",
        ],
        check=True,
        capture_output=True,
        timeout=300,
    )
    rows, depth, _ = pixels((folder / "all.png").read_bytes())
    # Whatever the filter of a row, blank paper is 0 or 255 in it, away from the picture's edge.
    ink = (rows[:, 1:] > 16) & (rows[:, 1:] < 240)
    ink[:, :depth] = False
    corners = [(n // COLUMNS * HEIGHT, n % COLUMNS * WIDTH * depth) for n in range(len(pages))]
    return [bool(ink[y : y + HEIGHT, x : x + WIDTH * depth].any()) for y, x in corners]


def test_we_hide_what_chromium_does_not_paint(tmp_path):
    if not shutil.which("chromium-headless-shell"):
        pytest.skip("chromium-headless-shell is not installed")
    if not shutil.which("unshare") or subprocess.run(["unshare", "-rn", "true"], check=False).returncode:
        pytest.skip("unshare cannot take the network away here")
    dice = random.Random(SEED)
    pages = [generated(dice) for _ in range(CASES)]
    seen = painted(pages, tmp_path)
    assert CASES / 4 < sum(seen) < CASES * 3 / 4
    # A large sheet is searched, not read whole, and so goes another way through the code.
    padding = f"<style>{'.other{margin:3px}' * 1200}</style>"
    wrong = []
    for page, is_seen in zip(pages, seen, strict=True):
        for extra in ("", padding):
            document = read(page + extra, target_selector="body")
            if ("WORD" in document.text, document.hidden_removed) != (is_seen, int(not is_seen)):
                wrong.append(f"{'seen' if is_seen else 'unseen'}{' (large)' * bool(extra)}: {page}")
    assert not wrong, "\n".join(wrong)
