import hashlib
import importlib
import shutil
from pathlib import Path

import pytest


@pytest.fixture
def inputs(monkeypatch):
    monkeypatch.syspath_prepend(Path(__file__).parents[2] / "build")
    return importlib.import_module("bundle.inputs")


def test_every_input_is_pinned_by_hash(inputs):
    groups = [inputs.requirements(inputs.BUILD / name) for name in ("runtime.lock", "tools.lock")]
    for pins in [*groups, *map(inputs.conda_pins, inputs.CONDA_PLATFORMS)]:
        assert pins and all({len(digest) for digest in pin.hashes} == {64} for pin in pins)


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
