"""The package works outside the checkout."""

import shutil
import subprocess
import sys
import sysconfig
import venv
from pathlib import Path

import pytest

from tests.support.process import environment
from tests.support.searxng import Searxng

ROOT = Path(__file__).parents[1]


@pytest.mark.parametrize(
    "form",
    [
        "wheel",
        pytest.param("git", marks=pytest.mark.skipif(not shutil.which("git"), reason="git is not installed")),
    ],
)
def test_an_installed_copy_searches_and_reads(form, tmp_path, origin):
    source = tmp_path / "source"
    shutil.copytree(ROOT / "relay", source / "relay", ignore=shutil.ignore_patterns("__pycache__"))
    for name in ("pyproject.toml", "README.md"):
        shutil.copy(ROOT / name, source)
    # A new environment that borrows our dependencies, but not the .pth file that points at the checkout.
    venv.create(tmp_path / "env", symlinks=True)
    (site,) = tmp_path.glob("env/lib/python*/site-packages")
    (site / "dependencies.pth").write_text(sysconfig.get_path("purelib"))
    python = tmp_path / "env/bin/python"
    offline = ["--quiet", "--no-index", "--no-deps", "--no-build-isolation"]
    if form == "wheel":
        subprocess.run([sys.executable, "-m", "pip", "wheel", *offline, "-w", tmp_path, source], check=True)
        (target,) = tmp_path.glob("*.whl")
    else:
        git = ["git", "-C", source, "-c", "user.name=test", "-c", "user.email=test@example.org"]
        for step in (["init", "-q"], ["add", "."], ["commit", "-qm", "Test", "--no-gpg-sign"]):
            subprocess.run([*git, *step], check=True)
        target = f"git+{source.as_uri()}"
    subprocess.run([python, "-m", "pip", "install", *offline, "--ignore-installed", target], check=True)

    def output(*command, **settings):
        return subprocess.check_output(command, env=environment(**settings), cwd="/", text=True)

    relay = tmp_path / "env/bin/relay"
    assert output(python, "-c", "import relay; print(relay.__file__)").startswith(str(site))
    with Searxng() as searxng:
        assert "URL: http" in output(relay, "search", "tides", SEARXNG_URL=searxng.url)
    url = origin.page("/a", "<p>High water at noon.</p>")
    assert "High water at noon." in output(relay, "read", url, FETCH_ALLOWED_HOSTS=origin.address)
