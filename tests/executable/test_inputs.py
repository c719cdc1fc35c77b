import hashlib
import importlib
import shutil
from pathlib import Path

import pytest

from tests.support import packages


@pytest.fixture
def inputs(monkeypatch):
    monkeypatch.syspath_prepend(Path(__file__).parents[2] / "build")
    return importlib.import_module("bundle.inputs")


def test_every_input_is_pinned_by_hash(inputs):
    groups = [inputs.requirements(inputs.BUILD / name) for name in ("runtime.lock", "tools.lock")]
    for pins in [*groups, *map(inputs.conda_pins, inputs.CONDA_PLATFORMS)]:
        assert pins and all({len(digest) for digest in pin.hashes} == {64} for pin in pins)


def test_a_source_is_downloaded_with_no_tool_but_the_locked_ones(inputs, tmp_path, monkeypatch):
    """pip runs a source archive's build backend. Here the newer release of that backend is broken."""
    backend = (
        "from pathlib import Path\n"
        "def prepare_metadata_for_build_wheel(folder, config_settings=None):\n"
        "    Path(folder, 'lib-1.dist-info').mkdir()\n"
        "    Path(folder, 'lib-1.dist-info/METADATA').write_text(Path('PKG-INFO').read_text())\n"
        "    return 'lib-1.dist-info'\n"
    )
    locked = [packages.wheel(tmp_path, "setuptools", "1", files={"backend.py": backend})]
    packages.wheel(tmp_path, "setuptools", "2", files={"backend.py": "raise SystemExit(1)"})
    locked.append(packages.wheel(tmp_path, "packaging", "1"))
    (source := tmp_path / "lib-1").mkdir()
    (source / "PKG-INFO").write_text("Metadata-Version: 2.1\nName: lib\nVersion: 1\n")
    (source / "pyproject.toml").write_text('[build-system]\nrequires=["setuptools"]\nbuild-backend="backend"')
    locked.append(archive := Path(shutil.make_archive(source, "gztar", tmp_path, "lib-1")))
    shutil.rmtree(source)
    (tmp_path / "tools.lock").write_text(packages.lock(locked))
    monkeypatch.setattr(inputs, "BUILD", tmp_path)
    for name, value in packages.only_from(tmp_path).items():
        monkeypatch.setenv(name, value)
    assert inputs.Inputs(tmp_path / "cache").source("lib").sha256 == inputs.sha256(archive)


def test_a_download_is_used_offline_until_its_hash_is_wrong(inputs, tmp_path, monkeypatch):
    (tmp_path / "tools.lock").write_text("")
    (tmp_path / "conda.lock").write_text(f"x86_64 lib-a 1.0 h1_0 {hashlib.sha256(b'good').hexdigest()}\n")
    monkeypatch.setattr(inputs, "BUILD", tmp_path)
    monkeypatch.setattr(shutil, "which", lambda name: None)
    archive = tmp_path / "downloads/conda-x86_64/lib-a-1.0-h1_0.conda"
    archive.parent.mkdir(parents=True)
    archive.write_bytes(b"good")
    assert [found.path for found in inputs.Inputs(tmp_path).conda("x86_64")] == [archive]
    archive.write_bytes(b"evil")
    with pytest.raises(inputs.BuildError, match="which the lock does not give for lib-a"):
        inputs.Inputs(tmp_path).conda("x86_64")
