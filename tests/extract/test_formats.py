import subprocess
import sys

import pytest

from relay.errors import Unreadable
from tests.extract.files import samples
from tests.extract.support import pdf, read

JAPANESE = "東京の天気は晴れです。明日は雨が降るでしょう。週末には、たくさんの人が公園を訪れます。"


@pytest.mark.parametrize("content_type", ["application/pdf", "application/octet-stream", "text/plain", ""])
def test_pdf_whatever_the_header(content_type):
    document = read(pdf("One", "Two"), content_type)
    assert document.text == "--- [PDF page 1 of 2] ---\n\nOne\n\n--- [PDF page 2 of 2] ---\n\nTwo"
    found = document.metadata
    assert (found.page_count, found.title, found.date) == (2, "Tides", "2024-03-05")


@pytest.mark.parametrize("limit", range(28, 34))
def test_a_cut_pdf_says_so(limit):
    assert read(pdf("One", "Two"), max_chars=limit).cut


@pytest.mark.parametrize(
    ("body", "cause"),
    [
        (pdf(""), "blank"),
        (b"%PDF-1.4\nnothing", "damaged"),
        (b"PK\x03\x04abc", "ZIP"),
        (b"\x7fELF" + bytes(99), "binary"),
    ],
)
def test_refusals_name_the_cause(body, cause):
    with pytest.raises(Unreadable, match=cause):
        read(body, "text/plain")


@pytest.mark.parametrize(
    ("body", "content_type", "kind"),
    [
        (b"<!-- x -->\n<!DOCTYPE HTML><p>a", "text/plain", "html"),
        (b"<p align=center>Logo</p>\n# Title", "text/plain", "plain"),
        (b"<?xml version='1.0'?><svg xmlns='x'/>", "image/svg+xml", "plain"),
        (b'{"a": 1}', "text/html", "plain"),
        (b"\x89PNG\r\n\x1a\n", "text/html", "image"),
        (b"A PDF starts with %PDF-1.7 and more", "text/plain", "plain"),
    ],
)
def test_the_bytes_decide(body, content_type, kind):
    assert read(body, content_type).kind == kind


@pytest.mark.parametrize("media_type", ["text/html", "text/plain"])
@pytest.mark.parametrize(
    ("text", "codec", "declared"),
    [
        (JAPANESE, "shift_jis", "; charset=Shift_JIS"),
        (JAPANESE, "shift_jis", ""),
        (JAPANESE, "utf-16", ""),
        (JAPANESE, "utf-8-sig", "; charset=iso-8859-1"),
        ("“Café”", "cp1252", "; charset=iso-8859-1"),
        ("Plain", "utf-16-le", "; charset=utf-16le"),
    ],
)
def test_encodings(media_type, text, codec, declared):
    assert read(text.encode(codec), media_type + declared).text == text


def test_encoding_in_meta():
    assert read(f"<meta charset=shift_jis>{JAPANESE}".encode("shift_jis")).text == JAPANESE


def test_a_download_cut_inside_a_character():
    document = read(JAPANESE.encode()[:-1], "text/plain", cut=True)
    assert (document.text, document.cut) == (JAPANESE[:-1], True)


def test_json_changes_only_in_layout():
    text = read('{"a":1.10,"a":12345678901234567890123}', "application/json").text
    assert text == '```json\n{\n  "a": 1.10,\n  "a": 12345678901234567890123\n}\n```'


@pytest.mark.parametrize("text", ["{broken", "[" * 5000 + "]" * 5000], ids=["broken", "deep"])
def test_other_json_comes_as_it_is(text):
    assert read(text, "application/json").text == text


@pytest.mark.parametrize("media_type", ["text/html", "text/plain"])
def test_invisible_characters(media_type):
    spelled = "می\u200cخواهم 👩\u200d💻 ❤\ufe0f\u200d🔥 1\ufe0f\u20e3"
    text = f"{spelled} pass\u200cword\U000e0041\U000e0042\u202e"
    document = read(text, media_type)
    assert (document.text, document.invisible_removed) == (f"{spelled} password", 4)
    assert read(text, media_type, keep_invisible=True).text == text


def test_no_job_opens_a_file_after_preload(pytestconfig):
    program = f"""
import sys
from relay.extract.handlers import preload
from tests.extract.support import pdf, read
samples = {samples()!r}
preload()
opened = []
sys.addaudithook(lambda event, args: event in ("open", "import") and opened.append(args[0]))
for kind in "text/html", "text/plain":
    read({JAPANESE.encode("shift_jis")!r}, kind, target_selector="p:not(.a)")
read(pdf("One"))
for body in samples:
    read(body, "text/csv")
read("<div>" * 3000 + "<table><tr><td>a*b*<td><a href=x>b</a><tr><td>c</table>")
print(opened)
"""
    result = subprocess.run([sys.executable, "-c", program], capture_output=True, cwd=pytestconfig.rootpath)
    assert result.stdout.strip() == b"[]", result.stderr
