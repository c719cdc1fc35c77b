"""Pictures of pages, with OCR turned off."""

import base64
import hashlib
import json

from relay.evidence.notices import Say
from tests.extract.support import pdf
from tests.support.app import running
from tests.support.process import run

PDF = "application/pdf"
KEY = base64.b64encode(bytes(range(32))).decode()
REPORT = pdf(*(f"Page number {number}" for number in range(1, 9)))


def labels(answer):
    """The pages named in the fence, once each line is known to hold its picture's hash."""
    images = answer.result.reply.images
    lines = answer.content.splitlines()[: len(images)]
    assert [line[-64:] for line in lines] == [hashlib.sha256(image.data).hexdigest() for image in images]
    return [int(line.split()[1]) for line in lines]


async def test_pages_as_pictures_are_bound_to_the_fence_and_recorded(origin, tmp_path):
    url, log = origin.page("/a.pdf", REPORT, PDF), tmp_path / "audit.log"
    async with running(origin, AUDIT_LOG_FILE=log, FENCE_SIGNING_KEY=KEY) as relay:
        chosen = await relay.read(url, view="image", pages="7,2-3")
        [row] = await relay.rows()
        first = await relay.read(url, view="Image")
        text = await relay.read(url, view="text", pages=2)
        missing = await relay.read(url, view="image", pages=9)
    assert labels(chosen) == [2, 3, 7] and len(set(chosen.result.reply.images)) == 3
    assert (row.depth, row.fetches) == ("image", 1)
    assert labels(first) == [1, 2, 3, 4, 5] and first.says(Say.MORE_PICTURES, pages="6-8")
    assert "Page number 2" in text.content and not text.result.reply.images
    assert missing.error.code == "pages"
    [source] = next(each for each in map(json.loads, log.read_text().splitlines()) if "sources" in each)[
        "sources"
    ]
    assert source["images"] == [line[-64:] for line in chosen.content.splitlines()]


async def test_what_cannot_be_drawn_comes_as_text_and_says_so(origin):
    async with running(origin) as relay:
        answer = await relay.read(origin.page("/a.txt", "Plain words", "text/plain"), view="image")
    assert answer.content == "Plain words" and answer.says(Say.NO_PICTURE)


def test_the_command_line_saves_pictures(tmp_path):
    (tmp_path / "a.pdf").write_bytes(REPORT)
    done = run(
        "read", tmp_path / "a.pdf", "--view=image", "--pages=2-3", "--json", "--output", tmp_path / "out"
    )
    saved = [hashlib.sha256(file.read_bytes()).hexdigest() for file in sorted((tmp_path / "out").iterdir())]
    assert saved == [each["sha256"] for each in json.loads(done.stdout)["images"]] and len(saved) == 2
    refused = run("read", tmp_path / "a.pdf", "--view=image", "--output", tmp_path / "a.pdf")
    assert refused.returncode == 1 and "Cannot write" in refused.stderr
