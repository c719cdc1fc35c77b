"""The real tesseract, through the real process."""

import base64
import hashlib
import shutil

import pytest

from relay.evidence.notices import Say
from relay.extract.pdf.pictures import draw_page
from relay.extract.picture_jobs import DrawPage
from tests.extract.pdf_pages import box, cells, grid
from tests.index.support import NOTES, index_meanwhile, names, urls, write
from tests.support.app import running
from tests.support.client import connected
from tests.support.process import run
from tests.support.scans import scanned, sheets

TESSERACT = shutil.which("tesseract")
pytestmark = pytest.mark.skipif(not TESSERACT, reason="tesseract is not installed")

PDF = "application/pdf"
LINES = (
    "The lock at Harrow Weir was drained on Monday",
    "so that engineers could look at the lower gates,",
    "which have held back the river for 19 years.",
)
OCR = {"EXTRACT_OCR": TESSERACT, "TOOL_TIMEOUT_SECONDS": 600}


async def test_an_agent_reads_cites_and_sees_a_scan_that_is_skewed_and_turned(origin):
    angles = (0, 3, 92, 180, 266)
    url = origin.page("/a.pdf", sheets(*(scanned(*LINES, degrees=each) for each in angles), scanned()), PDF)
    async with connected(FETCH_ALLOWED_HOSTS=origin.address, **OCR) as agent:
        answer = await agent.call("searxng_read_url", url=url)
        citation = {"url": url, "quote": "drained on Monday so that engineers could look"}
        [verdict] = (await agent.call("searxng_verify_citations", citations=[citation])).json["citations"]
        seen = await agent.client.call_tool("searxng_read_url", {"url": url, "view": "image", "pages": "2-3"})
    assert " ".join(answer.content.split()).count(" ".join(LINES)) == len(angles)
    assert "OCR found no text" in answer.content.partition("page 6 of 6")[2]
    assert (verdict["status"], verdict["page"], verdict["ocr"]) == ("verified", 1, True)
    text, *images = seen.content
    assert [image.mime_type for image in images] == ["image/png"] * 2
    assert all(hashlib.sha256(base64.b64decode(image.data)).hexdigest() in text.text for image in images)


def test_the_command_line_reads_a_scan(tmp_path):
    (tmp_path / "a.pdf").write_bytes(sheets(scanned(*LINES)))
    done = run("read", tmp_path / "a.pdf", **OCR, EXTRACT_OCR_LANGUAGES=" ENG, eng ")
    assert LINES[0] in done.stdout and "read by OCR" in done.stderr


async def test_the_index_takes_scans_and_images_once_there_is_ocr(tmp_path, origin):
    file, otter = tmp_path / "index.db", sheets(scanned("An otter swam under the bridge at noon."))
    files = {
        "scan.pdf": sheets(scanned(*LINES), scanned("A heron stood in the shallows all day.")),
        "photo.PNG": draw_page(DrawPage(body=otter, page=1)),
        "blank.png": draw_page(DrawPage(body=sheets(scanned()), page=1)),
    }
    notes = write(tmp_path / "notes", files)
    origin.page("/docs/", "<p>Our scans.</p><a href=a.pdf>One</a> <a href=b.pdf>Two</a>")
    for name, animal in (("a", "beaver"), ("b", "kingfisher")):
        origin.page(f"/docs/{name}.pdf", sheets(scanned(f"We saw a {animal} by the water.")), PDF)
    said = await index_meanwhile(file, notes, EXTRACT_OCR="off")
    assert "0 indexed" in said and "scan.pdf: It is a scan" in said
    said = await index_meanwhile(
        file, notes, f"{origin.url}/docs/", FETCH_ALLOWED_HOSTS=origin.address, **OCR
    )
    assert "2 indexed, 0 unchanged, 0 dropped, 0 not read" in said
    async with running(origin, LOCAL_INDEX=file, EXTRACT_OCR="off") as relay:
        assert names(await relay.search("heron")) == ["scan.pdf"]
        assert names(await relay.search("otter")) == ["photo.PNG"]
        assert len(urls(await relay.search("beaver kingfisher"))) == 2
        assert (await relay.read(f"{NOTES}photo.PNG")).says(Say.IMAGE_BY_OCR)
        assert (await relay.read(f"{NOTES}scan.pdf", view="image")).says(Say.NO_PICTURE)
        cited = [
            {"url": f"{NOTES}photo.PNG", "quote": "An otter swam"},
            {"url": f"{NOTES}scan.pdf", "quote": "A heron stood"},
        ]
        found = (await relay.call("searxng_verify_citations", citations=cited)).json["citations"]
    assert [(each["status"], each["ocr"]) for each in found] == [("verified", True)] * 2


@pytest.mark.parametrize(
    ("settings", "verdict", "words"),
    [
        ({}, "ok", "read a test page"),
        ({"EXTRACT_OCR": "OFF"}, "off", "EXTRACT_OCR"),
        ({"EXTRACT_OCR": shutil.which("false")}, "FAIL", "does not run"),
        ({"EXTRACT_OCR_LANGUAGES": "eng+tlh"}, "FAIL", "lacks tlh"),
    ],
)
def test_the_doctor_tries_it(settings, verdict, words):
    [line] = [line for line in run("doctor", **OCR | settings).stdout.splitlines() if " OCR " in line]
    assert line.startswith(verdict) and words in line


async def test_a_tesseract_that_does_not_work_leaves_pictures(origin):
    async with running(origin, **OCR, EXTRACT_OCR_LANGUAGES="tlh") as relay:
        answer = await relay.read(origin.page("/a.pdf", sheets(scanned(*LINES)), PDF))
    assert answer.says(Say.OCR_FAILED) and len(answer.result.reply.images) == 1


async def test_a_scanned_table_with_a_grey_head_is_read_whole(origin):
    rows = [("Port", "Ships", "Lost", "Share"), ("Dover", "5", "1", "34.5%"), ("Leith", "7", "2", "98.3%")]
    rows += [("Oban", "3", "0", "95.4%")]
    table = box(24, 243, 276, 25, "0.55 g") + grid((24, 104, 164, 224, 300), (268, 243, 218, 193, 168))
    table += cells(rows, (30, 110, 170, 230), top=250, step=25)
    async with running(origin, **OCR) as relay:
        answer = await relay.read(origin.page("/a.pdf", sheets(scanned(extra=table)), PDF))
    assert all(f"| {' | '.join(row)} |" in answer.content for row in rows)
