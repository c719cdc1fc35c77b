import shutil
import sqlite3
import subprocess
from contextlib import closing
from pathlib import Path

import pytest

from relay.document import Document
from relay.extract.analysis import Analyse, analyse, analyser
from relay.store.index import queries
from relay.store.index.draft import Draft, StoredPage
from relay.store.index.file import reading
from tests.index.support import NOTES, index, index_meanwhile, names, write
from tests.index.test_folders import held
from tests.index.test_sites import page
from tests.support.app import running
from tests.support.process import COMMAND, environment, wait_until

FORMAT_1 = Path(__file__).with_name("format-1.db")
"""Never to be made again: every release must open it."""


def change(file, statement):
    with closing(sqlite3.connect(file)) as db, db:
        db.execute(statement)


def start(file, *roots, **settings):
    env = environment(LOCAL_INDEX=file, **settings)
    return subprocess.Popen([*COMMAND, "index", *roots], env=env, stdout=subprocess.DEVNULL)


async def test_format_1_opens_alone_and_nothing_is_written(tmp_path):
    file = Path(shutil.copy(FORMAT_1, tmp_path / "what? 100%.db"))
    async with running(LOCAL_INDEX=file) as relay:
        assert names(await relay.search("tide")) == ["tides.md"]
        assert names(await relay.search("灯台")) == ["light.txt"]
        assert "Spring tides follow the moon." in (await relay.read(f"{NOTES}tides.md")).content
    assert list(tmp_path.iterdir()) == [file]
    assert file.read_bytes() == FORMAT_1.read_bytes()


async def test_another_releases_terms_are_made_again_from_the_stored_text(tmp_path):
    file = Path(shutil.copy(FORMAT_1, tmp_path))
    draft = Draft(file, analyser(), print)
    document = queries.entry(draft.db, f"{NOTES}tides.md").document
    draft.reanalyse(f"{NOTES}tides.md", document, analyse(Analyse(text="other", title="", name="")))
    draft.put_fact("analyser", "0")
    draft.finish()
    async with running(LOCAL_INDEX=file) as relay:
        answer = await relay.search("moon")
        assert (names(answer), "Another release" in answer.preamble) == ([], True)
        await index_meanwhile(file)
        answer = await relay.search("moon")
        assert (names(answer), "Another release" in answer.preamble) == (["tides.md"], False)


@pytest.mark.parametrize(
    ("spoil", "message"),
    [
        (lambda file: change(file, "PRAGMA user_version = 2"), "formats up to"),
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


def test_scoring_only_the_rarer_terms_pages_finds_the_same_best(tmp_path, monkeypatch):
    draft = Draft(tmp_path / "index.db", analyser(), print)
    for n in range(200):
        text = "common " + "some " * (n % 3 == 0) + "rare " * (n % 20 == 0) + "pad " * n
        analysis = analyse(Analyse(text=text, title="t", name=""))
        draft.put(NOTES, StoredPage(f"{NOTES}{n}"), Document(kind="plain", text=text), analysis, "")
    draft.finish()
    with reading(tmp_path / "index.db") as db:
        spreads = {term: queries.spread(db, term) for term in ("common", "some", "rare")}
        scope = queries.Scope(includes=bool, count=50)
        every = [hit.url for hit in queries.search(db, spreads, scope)]
        monkeypatch.setattr(queries, "_CANDIDATES", 30)
        few = [hit.url for hit in queries.search(db, spreads, scope)]
    assert len(few) == 10
    assert few[:4] == every[:4]
