import shutil
import sqlite3
import subprocess
from contextlib import closing
from pathlib import Path

import pytest

from relay.document import Document
from relay.evidence.notices import Say
from relay.extract.analysis import Analyse, analyse
from relay.extract.terms import analyser
from relay.store.index import queries
from relay.store.index.draft import Draft
from relay.store.index.file import VERSION, format_of, reading
from tests.index.support import NOTES, index, index_meanwhile, names, write
from tests.index.test_folders import held
from tests.index.test_sites import page
from tests.support.app import running
from tests.support.process import COMMAND, environment, wait_until

FORMAT_1 = Path(__file__).with_name("format-1.db")
FORMAT_2 = Path(__file__).with_name("format-2.db")
"""Neither is ever to be made again: every release must open them."""


def change(file, statement):
    with closing(sqlite3.connect(file)) as db, db:
        db.execute(statement)


def start(file, *roots, **settings):
    env = environment(LOCAL_INDEX=file, **settings)
    return subprocess.Popen([*COMMAND, "index", *roots], env=env, stdout=subprocess.DEVNULL)


@pytest.mark.parametrize("sample", [FORMAT_1, FORMAT_2])
async def test_each_format_opens_alone_and_nothing_is_written(tmp_path, sample):
    file = Path(shutil.copy(sample, tmp_path / "what? 100%.db"))
    async with running(LOCAL_INDEX=file) as relay:
        assert names(await relay.search("tide")) == ["tides.md"]
        assert names(await relay.search("灯台")) == ["light.txt"]
        assert "Spring tides follow the moon." in (await relay.read(f"{NOTES}tides.md")).content
    assert list(tmp_path.iterdir()) == [file]
    assert file.read_bytes() == sample.read_bytes()


async def test_format_1_is_brought_up_to_date_from_its_stored_text(tmp_path):
    file = Path(shutil.copy(FORMAT_1, tmp_path))
    before = held(file)
    async with running(LOCAL_INDEX=file) as relay:
        answer = await relay.search("moon")
        assert (names(answer), answer.says(Say.INDEX_OUTDATED)) == (["tides.md"], True)
        await index_meanwhile(file)
        answer = await relay.search("moon")
        assert (names(answer), answer.says(Say.INDEX_OUTDATED)) == (["tides.md"], False)
        assert names(await relay.search("灯台")) == ["light.txt"]
    assert held(file) == before
    with reading(file) as db:
        assert format_of(db) == VERSION


async def test_another_releases_terms_are_made_again_from_the_stored_text(tmp_path):
    file = Path(shutil.copy(FORMAT_2, tmp_path))
    draft = Draft(file, analyser(), print)
    other = analyse(Analyse(document=Document(kind="plain", text="other"), address=""))
    draft.reanalyse(f"{NOTES}tides.md", other)
    draft.put_fact("analyser", "0")
    draft.finish()
    async with running(LOCAL_INDEX=file) as relay:
        assert names(await relay.search("moon")) == []
        await index_meanwhile(file)
        assert names(await relay.search("moon")) == ["tides.md"]


async def test_a_migration_that_stops_half_way_publishes_nothing_and_is_taken_up(tmp_path):
    file = Path(shutil.copy(FORMAT_1, tmp_path))
    draft = Draft(file, analyser(), print)
    document = queries.entry(draft.db, f"{NOTES}tides.md").document
    draft.reanalyse(f"{NOTES}tides.md", analyse(Analyse(document=document, address="")))
    draft.finish()
    assert file.read_bytes() == FORMAT_1.read_bytes()
    await index_meanwhile(file)
    async with running(LOCAL_INDEX=file) as relay:
        assert sorted(names(await relay.search("moon 灯台"))) == ["light.txt", "tides.md"]


@pytest.mark.parametrize(
    ("spoil", "message"),
    [
        (lambda file: change(file, "PRAGMA user_version = 3"), "formats up to"),
        (lambda file: change(file, "PRAGMA application_id = 0"), "not an index"),
        (lambda file: file.write_text("my thesis"), "not an index"),
        (lambda file: file.write_bytes(file.read_bytes()[:6000]), "damaged"),
    ],
)
async def test_an_unusable_file_is_named_and_left_alone(tmp_path, spoil, message):
    file = Path(shutil.copy(FORMAT_1, tmp_path))
    spoil(file)
    before = file.read_bytes()
    assert message in await index_meanwhile(file, write(tmp_path / "notes", {"a.txt": "a"}), status=1)
    async with running(LOCAL_INDEX=file) as relay:
        assert message in (await relay.search("tide")).content
    assert file.read_bytes() == before


@pytest.mark.parametrize("deleted", [False, True])
def test_a_killed_run_is_resumed_unless_the_index_was_deleted(tmp_path, origin, deleted):
    file, allowed = tmp_path / "index.db", {"FETCH_ALLOWED_HOSTS": origin.address}
    origin.page("/", page("first", "a"))
    origin.page("/a", page("second", "b"))
    origin.route("/b", lambda exchange: exchange.hang())
    with start(file, origin.url, **allowed) as process:
        wait_until(lambda: origin.hits("/b"))
        process.kill()
    with reading(file) as db:
        assert db.execute("PRAGMA integrity_check").fetchall() == [("ok",)]
    if deleted:
        file.unlink()
    origin.page("/b", page("third"))
    assert ("3 indexed" if deleted else "1 indexed, 2 unchanged") in index(file, origin.url, **allowed)
    assert len(held(file)) == 3
    assert {one.name for one in tmp_path.iterdir()} == {"index.db", "index.db-relay-lock"}


def test_runs_at_once_take_turns(tmp_path):
    folders = [write(tmp_path / name, {f"{n}.txt": f"{name} {n}" for n in range(20)}) for name in "abc"]
    processes = [start(tmp_path / "index.db", folder) for folder in folders]
    assert [process.wait() for process in processes] == [0, 0, 0]
    assert len(held(tmp_path / "index.db")) == 60
