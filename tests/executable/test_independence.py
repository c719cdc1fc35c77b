"""The executable needs nothing from the host, and nothing on the host misleads it."""

import hashlib
import json
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from tests.executable.documents import serve_documents
from tests.support.process import run
from tests.support.searxng import Searxng

pytestmark = pytest.mark.usefixtures("executable")
HERE = Path(__file__).parent


@pytest.mark.usefixtures("privileged")
def test_it_searches_reads_and_serves_in_an_empty_chroot(executable, place, origin):
    shutil.copy(executable, place / "relay")
    (place / "tmp").mkdir()
    (place / "tmp").chmod(0o1777)
    place.chmod(0o755)
    with Searxng() as searxng:
        settings = {"SEARXNG_URL": searxng.url, "FETCH_ALLOWED_HOSTS": origin.address}
        settings["EXTRACT_SANDBOX"] = "required"

        def output(*arguments, stdin=""):
            command = [shutil.which("chroot"), "--userspec=1001:1001", place, "/relay", *arguments]
            return subprocess.check_output(command, env=settings, input=stdin, encoding="utf-8")

        assert "URL: https://example.com/widgets" in output("search", "widgets")
        for url, words in serve_documents(origin).items():
            assert words in output("read", url)
        hello = {
            "protocolVersion": "2025-06-18",
            "capabilities": {},
            "clientInfo": {"name": "t", "version": "1"},
        }
        request = json.dumps({"jsonrpc": "2.0", "id": 1, "method": "initialize", "params": hello})
        assert "serverInfo" in output(stdin=f"{request}\n")


@pytest.mark.usefixtures("privileged")
def test_it_resolves_a_name_and_trusts_a_private_ca(tmp_path):
    command = ["unshare", "--mount", "--net", sys.executable, "-m", "tests.executable.own_network", tmp_path]
    subprocess.run(command, cwd=HERE.parents[1], check=True)


def test_the_hosts_variables_do_not_reach_it(tmp_path, origin):
    for name in ("libc.so.6", "libssl.so.3", "argparse.py"):
        (tmp_path / name).write_text("broken!")
    (tmp_path / "openssl.cnf").write_text("config_diagnostics = 1\nopenssl_conf = missing\n")
    settings = dict.fromkeys(["LD_LIBRARY_PATH", "PYTHONPATH", "PYTHONHOME", "LOCPATH"], tmp_path)
    settings |= {"LD_PRELOAD": tmp_path / "libc.so.6", "OPENSSL_CONF": tmp_path / "openssl.cnf"}
    settings |= {"LC_ALL": "ja_JP.eucJP", "PYTHONIOENCODING": "ascii", "FETCH_ALLOWED_HOSTS": origin.address}
    done = run("read", origin.page("/", "<p>Marée haute à midi.</p>"), **settings)
    assert "Marée haute à midi." in done.stdout and done.stderr == ""


def test_every_module_imports_and_maps_no_file_of_the_hosts(place):
    run("--version", RELAY_UNPACK_DIR=place)
    (python,) = place.glob("*/*/bin/python")
    mapped = subprocess.check_output([python, HERE / "everything.py"], env={}, text=True).splitlines()
    assert any("libpdfium" in path for path in mapped)
    assert [path for path in mapped if path.startswith("/") and not path.startswith(str(place))] == []


def test_sums_bill_of_materials_and_licences_describe_it(executable):
    subprocess.run(["sha256sum", "--check", "--quiet", "SHA256SUMS"], cwd=executable.parent, check=True)
    bill = json.loads(executable.with_name("relay.cdx.json").read_bytes())
    digest = hashlib.sha256(executable.read_bytes()).hexdigest()
    assert bill["metadata"]["component"]["hashes"][0]["content"] == digest
    assert {"python", "glibc", "openssl", "mcp", "lxml"} <= {part["name"] for part in bill["components"]}
    licences = executable.with_name("LICENSES.txt").read_text()
    locks = "".join(path.read_text() for path in (HERE.parents[1] / "build").glob("*.lock"))
    for part in bill["components"]:
        assert part["purl"] in licences and part["hashes"][0]["content"] in locks
