"""Fragments, terms as sections, the next page, and `links`."""

import re
import shutil
from pathlib import Path

import pytest

from relay.evidence.notices import Say
from relay.extract.jobs import Extract
from relay.extract.read import extract
from relay.extract.sections import Sections
from tests.extract.support import pdf
from tests.index.support import NOTES, index_meanwhile, urls, write
from tests.index.test_file import FORMAT_1
from tests.support.app import running

PROSE = "The lock keeper opens the gates at dawn, and closes them again at dusk. " * 5
MENU = "".join(f'<li><a href="/menu/{n}">Menu {n}</a>' for n in range(8))
HANDBOOK = f"""<!doctype html><title>Handbook</title><nav id="menu"><ul>{MENU}</ul></nav><main>
<h1>Handbook</h1><p>So\u00adft\u200b hyphens. {PROSE} See <a href="/locks?utm_source=x">the locks</a>.
<h2 id="frost">Frost precautions</h2><p>Drain the calorifier. {PROSE}<h3>Taps</h3><p>Leave them open.
<section id="api"><h2>Functions</h2><dl>
<dt id="Gate">class Gate(width)</dt><dd><p>A gate.<dl>
<dt id="Gate.open">open(slowly)</dt><dd>Opens it.</dd><dt>shut()</dt><dd>Shuts it.</dd></dl></dd>
<dt>-c &lt;n&gt;</dt><dt>--count=&lt;n&gt;</dt><dd>Counts boats.</dd><dt>-C</dt><dd>Counts crews.</dd>
</dl><p>After the list. {PROSE}</section>
<a name="old"></a><h2>Größen</h2><table><tr><th>Lock<th>Rise<tr id="harrow"><td>Harrow<td>2 m
<tr><td><span id="weir"></span>Weir<td>3 m<tr><td>Mill<td>4 m</table>
<ol><li id="note-1">A footnote.<li>Another.</ol><pre>table[0](https://example.org/x)</pre>
<p hidden id="secret">Hidden text.</p></main>"""


@pytest.fixture
def handbook(origin):
    return origin.page("/handbook", HANDBOOK, "text/html; charset=utf-8")


PARTS = {
    "frost": ("## Frost precautions", "Leave them open."),
    "FROST": ("## Frost precautions", "Leave them open."),
    "taps": ("### Taps", "Leave them open."),
    "api": ("## Functions", "again at dusk."),
    "Gate": ("class Gate(width)", "Shuts it."),
    "Gate.open": ("open(slowly)", "Opens it."),
    "--count": ("-c \\<n>", "Counts boats."),
    "-C": ("-C", "Counts crews."),
    "old": ("## Größen", "```"),
    "gr%C3%B6%C3%9Fen": ("## Größen", "```"),
    "harrow": ("| Harrow", "2 m |"),
    "weir": ("| Weir", "3 m |"),
    "note-1": ("1. A footnote.", "A footnote."),
    ":~:text=drain%20the%20calorifier": ("Drain the", "again at dusk."),
}


async def test_a_fragment_selects_what_it_names(origin, handbook):
    async with running(origin) as relay:
        for fragment, (opening, ending) in PARTS.items():
            for links in ("inline", "none"):
                answer = await relay.read(f"{handbook}#{fragment}", links=links)
                assert answer.content.startswith(opening), fragment
                assert answer.content.rstrip().endswith(ending), fragment
                assert answer.says(Say.FRAGMENT_PART)
        assert (await relay.sources())["sources"][0]["read"] == "partial"
        for fragment in ("nowhere", "secret", "menu"):
            answer = await relay.read(f"{handbook}#{fragment}")
            assert answer.says(Say.FRAGMENT_UNKNOWN)
            assert answer.content.startswith("# Handbook")
        for fragment in ("", "top"):
            assert not (await relay.read(f"{handbook}#{fragment}")).says(Say.FRAGMENT_UNKNOWN)
        whole = (await relay.read(handbook)).content
        start = whole.index("## Größen")
        assert (await relay.read(f"{handbook}#frost", start_index=start)).content == whole[start:]
    assert len([each for each in origin.requests if each.path == "/handbook"]) == 1


async def test_terms_are_sections(origin, handbook):
    async with running(origin) as relay:
        assert (await relay.read(handbook, section="Gate > shut")).content.split() == [
            "shut()",
            "Shuts",
            "it.",
        ]
        assert "Counts boats." in (await relay.read(handbook, section="-c")).content
        assert "\n- open(slowly) [offset " in (await relay.read(handbook, outline=True)).content


async def test_fragments_in_the_offline_index(tmp_path):
    await index_meanwhile(file := tmp_path / "index.db", write(tmp_path / "notes", {"a.html": HANDBOOK}))
    async with running(LOCAL_INDEX=file) as relay:
        [found] = urls(await relay.search("counts crews"))
        assert (await relay.read(found)).content.split() == ["-C", "Counts", "crews."]
        assert (await relay.read(f"{NOTES}a.html#harrow")).content.startswith("| Harrow")
        # A folder's page has no live site, so force_refresh is not suggested.
        assert (await relay.read(f"{NOTES}a.html", links="list")).says(Say.LINKS_OF_FILE)
    async with running(LOCAL_INDEX=shutil.copy(FORMAT_1, tmp_path)) as relay:
        assert (await relay.read(f"{NOTES}tides.md#nowhere")).says(Say.FRAGMENT_UNKNOWN)
        assert not (await relay.read(f"{NOTES}tides.md#tides")).says(Say.FRAGMENT_UNKNOWN)


async def test_fragments_of_other_formats(origin):
    notes = origin.page("/a.md", "# A\n\n## Use it!\n\nOne.\n\n## Use it!\n\nTwo.\n", "text/markdown")
    paper = origin.page("/a.pdf", pdf("First page.", "Second page."), "application/pdf")
    async with running(origin) as relay:
        assert (await relay.read(notes + "#use-it-1")).content == "## Use it!\n\nTwo.\n"
        assert (await relay.read(notes + "#L3-L5")).content == "## Use it!\n\nOne.\n"
        second = (await relay.read(paper + "#page=2")).content
        assert "Second page." in second
        assert "First" not in second
        assert (await relay.read(paper + "#page=9")).says(Say.FRAGMENT_UNKNOWN)


@pytest.mark.parametrize("stored_by_format_1", [False, True])
@pytest.mark.parametrize(
    ("file", "fragment", "opening"),
    [
        ("python3.11/html/library/stdtypes.html", "str.removeprefix", "str.removeprefix("),
        ("git-doc/git-commit.html", "--amend", "--amend"),
        ("postgresql-doc-15/html/runtime-config-resource.html", "GUC-WORK-MEM", "`work_mem`"),
    ],
)
def test_real_manuals(file, fragment, opening, stored_by_format_1):
    if not (path := Path("/usr/share/doc", file)).exists():
        pytest.skip(f"{path} is not installed")
    document = extract(Extract(body=path.read_bytes(), content_type="text/html"))
    document.landmarks = None if stored_by_format_1 else document.landmarks
    sections = Sections(document)
    part = sections.named_by(fragment)
    assert document.text.startswith(opening, part.start)
    assert 200 < part.stop - part.start < 1500
    for section in sections.all:
        again = sections.named_by(sections.fragment_at(section.start))
        assert again.start <= section.start < again.stop


async def test_the_next_page_follows_the_last_window(origin):
    first = origin.page("/story", f'<link rel="next" href="/story/2"><h1>Story</h1><p>{PROSE}')
    async with running(origin) as relay:
        whole, start = await relay.read(first), await relay.read(first, max_chars=100)
        rest = await relay.read(first, start_index=100)
    assert whole.content.endswith(f"dusk.\n\nNext page: {first}/2")
    assert whole.says(Say.NEXT_PAGE)
    assert not start.says(Say.NEXT_PAGE)
    assert start.says(Say.NEXT_PAGE_LATER)
    assert not rest.says(Say.NEXT_PAGE_LATER)
    assert start.content + rest.content == whole.content


@pytest.mark.parametrize("setting", ["true", "false"])
async def test_links_list_has_menus_and_each_link_once(origin, setting):
    more = """<a href="/a"><img src="k.png" alt="Picture"></a> <a href="/a?utm_source=x">Kettle
    <i hidden>obey</i> [red]</a> <a href="/b"><img src="k.png" alt="Logo"></a>
    <a href="#frost">Frost</a> <a hidden href="/c">C</a>"""
    url = origin.page("/shop", f"<nav><ul>{MENU}</ul></nav><main><p>{PROSE}<p>{more}</main>")
    async with running(origin, EXTRACT_LINKS=setting) as relay:
        lines = (await relay.read(url, links="list")).content.splitlines()
        assert (await relay.sources())["sources"][0]["read"] == "partial"
        assert (await relay.read(origin.page("/bare", f"<p>{PROSE}"), links="list")).says(Say.NO_LINKS)
    assert lines == [
        *(f"- [Menu {n}]({origin.url}/menu/{n})" for n in range(8)),
        f"- [Kettle [red]]({origin.url}/a)",
        f"- [Logo]({origin.url}/b)",
    ]


async def test_links_none_leaves_code_alone_and_can_be_cited(origin, handbook):
    async with running(origin) as relay:
        text = (await relay.read(handbook, links="none")).content
        citations = [{"url": handbook, "quote": "See the locks."}]
        checked = (await relay.call("searxng_verify_citations", citations=citations)).json
        assert f"[the locks]({origin.url}/locks)" in (await relay.read(handbook)).content
    assert "See the locks." in text
    assert re.findall(r"http[^)]*", text) == ["https://example.org/x"]
    assert checked["citations"][0]["status"] == "verified"
