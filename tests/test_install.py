"""The package installs from its locks, and works outside the checkout."""

import ast
import re
import shlex
import shutil
import subprocess
import sys
import sysconfig
import tomllib
import venv
from importlib import metadata
from pathlib import Path

import pytest
from packaging.requirements import Requirement
from packaging.utils import canonicalize_name

from tests.support import packages
from tests.support.process import COMMAND, environment
from tests.support.searxng import Searxng

ROOT = Path(__file__).parents[1]


@pytest.mark.parametrize("target", ["test", "audit", "bench-extraction"])
def test_make_lets_pip_choose_nothing_from_a_lock(target):
    plan = subprocess.check_output(["make", "--dry-run", "--always-make", target], cwd=ROOT, text=True)
    installs = re.findall(r".*pip install.*\.lock.*", plan)
    assert installs
    for command in installs:
        assert {"--no-deps", "--only-binary=:all:", "--require-hashes"} <= set(command.split())


def test_a_later_release_changes_nothing(tmp_path):
    """With the pip that this Python ships. Up to 23.2, pip took `lib[extra]` for a package with no pin."""
    locked = [packages.wheel(tmp_path, "app", "1", "Requires-Dist: lib[extra]")]
    locked.append(packages.wheel(tmp_path, "lib", "1", "Provides-Extra: extra"))
    packages.wheel(tmp_path, "lib", "2", "Provides-Extra: extra")
    (tmp_path / "build").mkdir()
    (tmp_path / "build/dev.lock").write_text(packages.lock(locked))
    venv.create(tmp_path / ".venv", symlinks=True, with_pip=True)
    make = ["make", "-f", ROOT / "Makefile", "--old-file=.venv/.runtime", ".venv/.dev"]
    subprocess.run(make, cwd=tmp_path, env=environment(**packages.only_from(tmp_path)), check=True)
    assert [path.name for path in tmp_path.glob(".venv/lib/*/*/lib-*")] == ["lib-1.dist-info"]


def test_the_lock_holds_everything_that_the_relay_needs():
    """Since pip is told to add nothing to it."""
    locked = re.findall(r"(?m)^([\w-]+)==", (ROOT / "build/runtime.lock").read_text())
    declared = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]["dependencies"]
    needs, seen = [(text, "") for text in declared], set()
    for text, extra in needs:
        need = Requirement(text)
        if text not in seen and (not need.marker or need.marker.evaluate({"extra": extra})):
            seen.add(text)
            assert canonicalize_name(need.name) in locked
            assert need.specifier.contains(metadata.version(need.name), prereleases=True)
            needs += [
                (more, one) for more in metadata.requires(need.name) or () for one in ("", *need.extras)
            ]


def imported_modules(file):
    for node in ast.walk(ast.parse(file.read_text())):
        if isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            # `backports` is only a namespace: what is taken from it is the module.
            names = [alias.name for alias in node.names] if node.module == "backports" else [""]
            yield from (f"{node.module}.{name}".rstrip(".") for name in names)


def test_every_imported_package_is_declared():
    """One that arrives only as another's dependency can leave with that one's next release."""
    declared = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]["dependencies"]
    # By file, since several distributions share a name such as `opentelemetry`.
    needs = [need for need in map(Requirement, declared) if not need.marker or need.marker.evaluate()]
    files = {file.as_posix() for need in needs for file in metadata.files(need.name)}
    provided = {re.sub(r"/__init__\.py$|\.[^/]*$", "", file).replace("/", ".") for file in files}
    imported = {module for file in (ROOT / "relay").rglob("*.py") for module in imported_modules(file)}
    # Python 3.14 adds `compression`, and so needs no backport of it.
    own = {"relay", "compression" if sys.version_info < (3, 14) else "backports", *sys.stdlib_module_names}
    assert {module for module in imported if module.partition(".")[0] not in own} - provided == set()


def test_the_readmes_terminal_commands_work_in_their_order(tmp_path, origin):
    blocks = re.findall(r"(?s)```sh\n(.*?)```", (ROOT / "README.md").read_text())
    script = next(block for block in blocks if "relay search" in block)
    (tmp_path / "docs").mkdir()
    shutil.copy(ROOT / "docs/audit.md", tmp_path / "docs")
    script = script.replace(".venv/bin/relay", shlex.join(COMMAND))
    # This proxy forwards nothing, so a command that needs the network fails on any machine.
    settings = environment(FETCH_PROXY=f"http://{origin.address}", FETCH_PROXY_ALL="true")
    said = subprocess.check_output(["sh", "-ec", script], cwd=tmp_path, env=settings, text=True)
    assert "Title: The audit log" in said and "## What it proves" in said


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
