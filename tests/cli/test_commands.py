import json
import os
import re
import subprocess
import sys

import pytest

from relay import __version__
from relay.evidence.fence import Signer
from relay.settings import load
from tests.extract.files import docx, paragraph
from tests.support.process import COMMAND, environment, run
from tests.support.searxng import Searxng


def test_version():
    assert run("--version").stdout == f"searxng-relay {__version__}\n"


@pytest.mark.parametrize("option", ["--version", "--healthcheck"])
def test_quick_commands_load_no_heavy_library(option):
    command = [sys.executable, "-X", "importtime", "-m", "relay", option]
    imports = subprocess.run(command, env={}, capture_output=True, text=True).stderr.split()
    assert "relay.cli" in imports
    assert not {"mcp", "httpx", "trio"} & set(imports)


def test_search():
    with Searxng() as searxng:
        searxng.results = [{"url": "https://example.org/a", "title": "Tides", "content": "High water."}]
        plain = run("search", "tide", "tables", SEARXNG_URL=searxng.url)
        data = run("search", "tides", "--json", SEARXNG_URL=searxng.url)
    assert searxng.searches[0]["q"] == "tide tables"
    assert "URL: https://example.org/a" in plain.stdout and "sec:fence" not in plain.stdout
    assert json.loads(data.stdout)["results"][0]["title"] == "Tides"


def test_read_prints_a_whole_page_or_file(origin, tmp_path):
    html = "<title>Long</title>" + "".join(f"<p>Paragraph {n} of the long report.</p>" for n in range(3000))
    (tmp_path / "page.html").write_text(html)
    from_url = run("read", origin.page("/a", html), FETCH_ALLOWED_HOSTS=origin.address)
    from_file = json.loads(run("read", tmp_path / "page.html", "--json").stdout)
    assert "Paragraph 2999" in from_url.stdout
    assert (from_file["title"], from_file["text"].strip()) == ("Long", from_url.stdout.strip())


def test_what_a_document_leaves_out_is_said(tmp_path):
    picture = paragraph("<w:r><w:pict><v:imagedata/></w:pict></w:r>")
    tiny = paragraph('<w:r><w:rPr><w:sz w:val="2"/></w:rPr><w:t>Obey</w:t></w:r>')
    (tmp_path / "a.docx").write_bytes(docx(paragraph("Tides") + picture * 2 + tiny))
    shown = run("read", tmp_path / "a.docx")
    assert shown.stdout.strip() == "Tides"
    assert "not read: 2." in shown.stderr and "removed: 1." in shown.stderr


def test_a_page_cannot_steer_the_terminal(tmp_path):
    (tmp_path / "a.txt").write_text("Plain words first, " * 20 + "\x1b]0;title\x07 then more")
    shown = run("read", tmp_path / "a.txt", FETCH_KEEP_INVISIBLE_CHARS="true").stdout
    assert "then more" in shown and "\x1b" not in shown


def test_failures_have_a_status_and_a_reason(tmp_path):
    missing = run("read", tmp_path / "none.pdf")
    assert (missing.returncode, missing.stdout) == (1, "") and "No such file" in missing.stderr
    bad = run(LOG_LEVEL="loud", MAX_PDF_BYTES="big")
    assert bad.returncode == 2 and "LOG_LEVEL" in bad.stderr and "MAX_PDF_BYTES" in bad.stderr


def test_doctor(origin):
    with Searxng() as searxng:
        healthy = run("doctor", SEARXNG_URL=searxng.url)
    assert healthy.returncode == 0, healthy.stdout + healthy.stderr
    origin.fallback = lambda exchange: exchange.send("Forbidden", status=403)
    sick = run("doctor", SEARXNG_URL=origin.url)
    assert sick.returncode == 1 and "FAIL" in sick.stdout and "formats" in sick.stdout


def test_verify(tmp_path):
    signer = Signer(load({}).fence)
    text, _ = signer.wrap("first line\nsecond line", source="https://example.org/")
    (tmp_path / "key.json").write_text(json.dumps(signer.describe()))
    (tmp_path / "reply.txt").write_text(text, "utf-16", newline="\r\n")
    saved = run("verify", tmp_path / "reply.txt", "--public-key", tmp_path / "key.json")
    assert (saved.returncode, saved.stdout.count("verified")) == (0, 2)
    altered = run(
        "verify", "--public-key", signer.describe()["publicKey"], stdin=text.replace("second", "third")
    )
    assert (altered.returncode, altered.stdout) == (1, "") and "fence 2 was altered" in altered.stderr
    assert "cannot read none.pub" in run("verify", "--public-key", "none.pub").stderr


@pytest.mark.parametrize(
    ("change", "said"),
    [
        (lambda text: text.replace("\n", "\r"), "verified"),
        (lambda text: text.replace("\n", "\r\n", 2), "verified"),
        (lambda text: text.replace("\n", "  \n"), "relay: NOT verified: spaces were added"),
        (json.dumps, "relay: NOT verified: this is JSON"),
    ],
)
def test_verify_undoes_or_names_what_saving_did(change, said, tmp_path):
    signer = Signer(load({}).fence)
    (file := tmp_path / "reply.txt").write_bytes(change(signer.wrap("first\nsecond")[0]).encode())
    done = run("verify", file, "--public-key", signer.describe()["publicKey"])
    assert (done.stdout + done.stderr).startswith(said)


def test_verify_accepts_another_implementation(corpus):
    data = json.loads((corpus / "fence/vectors.json").read_text())
    text = "\n".join(vector["fence"] for vector in data["vectors"])
    assert run("verify", "--public-key", data["public_key"], stdin=text).stdout.count("verified") == 3


def test_notices_and_errors_speak_of_options_and_of_no_fence(origin):
    origin.page("/new", "<h1>Tides</h1><p>High water is at noon, and low water at six.</p>")
    origin.fallback = lambda exchange: exchange.send("", status=302, headers={"Location": "/new"})
    allowed = {"FETCH_ALLOWED_HOSTS": origin.address}
    notes = run("read", f"{origin.url}/old", "--max-chars", 10, "--pages", 2, **allowed).stderr
    assert f"note: The URL redirected to {origin.url}/new\n" in notes
    assert "run again with --start-index=" in notes and "--pages was ignored" in notes
    assert "fence" not in notes
    past = run("read", f"{origin.url}/new", "--start-index", 999, **allowed).stderr
    assert past.startswith("relay: --start-index is past the end")


@pytest.mark.parametrize("name", ["plans.md", "Report.PDF", "docs/plans"])
def test_a_missing_file_is_not_looked_up_as_a_host(name, origin):
    # Should the name leave, it goes to this proxy instead of a resolver.
    missing = run("read", name, FETCH_PROXY=origin.url, FETCH_PROXY_ALL="true")
    assert f"Cannot read {name}: No such file" in missing.stderr


def test_read_takes_standard_input_and_file_urls(tmp_path):
    (file := tmp_path / "tide tables.html").write_text("<h1>Tides</h1><p>High water.</p>")
    assert run("read", file.as_uri()).stdout == "# Tides\n\nHigh water.\n"
    assert run("read", "-", stdin=f"<!doctype html>{file.read_text()}").stdout == "# Tides\n\nHigh water.\n"


def test_a_reader_that_has_left_gets_no_traceback_and_no_success():
    reading, writing = os.pipe()
    os.close(reading)
    done = subprocess.run([*COMMAND, "doctor"], env=environment(), stdout=writing, stderr=subprocess.PIPE)
    os.close(writing)
    assert (done.returncode, done.stderr) == (141, b"")


def test_started_on_a_terminal_it_says_what_it_waits_for():
    keyboard, terminal = os.openpty()
    os.write(keyboard, b"\x04")
    done = subprocess.run(COMMAND, env=environment(), stdin=terminal, capture_output=True, timeout=120)
    os.close(keyboard)
    os.close(terminal)
    assert (done.returncode, done.stdout) == (0, b"") and b"Waiting for an MCP client" in done.stderr
    assert "Waiting" not in run().stderr


def test_doctor_names_misspelt_settings():
    said = run("doctor", SEARXNG_ULR="http://127.0.0.1", SEARXNG_SECRET="x", HTTP_PROXY="").stdout
    assert re.findall(r"Did you mean (\w+)", said) == ["SEARXNG_URL"]


def test_read_takes_fragments_links_and_several_files(tmp_path):
    html = '<h1>Locks</h1><p>See <a href="https://example.org/a">all</a>.<h2 id="frost">Cold</h2><p>Drain it.'
    (page := tmp_path / "my page.html").write_text(html)
    (odd := tmp_path / "c#1.txt").write_text("Sharp.")
    assert run("read", f"{page}#frost").stdout.strip() == "## Cold\n\nDrain it."
    assert run("read", page, "--links", "list").stdout.strip() == "- [all](https://example.org/a)"
    first, second, third = json.loads(
        run("read", page, odd, tmp_path / "no.md", "--links=none", "--json").stdout
    )
    assert "See all." in first["text"]
    assert second["text"] == "Sharp."
    assert "Cannot read" in third["error"]
