import os
import shutil

import pytest

from relay.research.indexing.walk import open_inside
from relay.store.index import queries
from relay.store.index.file import reading
from tests.extract.files import docx, paragraph
from tests.index.support import NOTES, index, write


def held(file):
    with reading(file) as db:
        every = [url for (url,) in db.execute("SELECT url FROM pages")]
        return {url.removeprefix(NOTES): queries.entry(db, url).document.text.strip() for url in every}


def test_a_refresh_takes_what_changed_and_drops_what_is_gone(tmp_path):
    file = tmp_path / "notes/index.db"
    notes = write(
        tmp_path / "notes", {f"{name}.txt": name for name in ("same", "touched", "edited", "zyzzyva")}
    )
    write(notes, {"emptied.txt": "full", "sub/w.docx": docx(paragraph("Word")), "bad.pdf": "%PDF-1.4 no"})
    said = index(file, notes)
    assert "6 indexed, 0 unchanged, 0 dropped, 1 not read" in said
    assert "not read: bad.pdf: " in said
    before = file.stat()
    assert "0 indexed, 6 unchanged" in index(file, notes)
    assert file.stat().st_ctime_ns == before.st_ctime_ns
    file.chmod(0o640)
    write(notes, {"touched.txt": "touched", "edited.txt": "EDITED", "emptied.txt": ""})
    (notes / "zyzzyva.txt").unlink()
    assert "1 indexed, 3 unchanged, 2 dropped, 2 not read" in index(file, notes)
    assert held(file) == {
        "same.txt": "same",
        "touched.txt": "touched",
        "edited.txt": "EDITED",
        "sub/w.docx": "Word",
    }
    assert file.stat().st_mode & 0o777 == 0o640
    assert b"zzyva" not in file.read_bytes()
    assert tmp_path.name.encode() not in file.read_bytes()


def test_secrets_and_links_stay_out(tmp_path):
    key = "-----BEGIN RSA PRIVATE KEY-----\n" + "QUJD" * 16 + "\n"
    manual = "It starts with -----BEGIN PRIVATE KEY----- and goes on."
    files = {".env": "A=1", ".git/config": "x", ".plan": "x", "id_rsa": "x", "TLS.PEM": "x", "notes.txt": key}
    notes = write(tmp_path / "notes", files | {"keys.txt": manual})
    outside = write(tmp_path / "outside", {"secret.txt": "x"})
    (notes / "file.txt").symlink_to(outside / "secret.txt")
    (notes / "folder").symlink_to(outside)
    os.mkfifo(notes / "pipe")
    said = index(tmp_path / "index.db", notes)
    assert list(held(tmp_path / "index.db")) == ["keys.txt"]
    for line in ("hidden: 3", "key files: 3", "links and special files: 3"):
        assert line in said
    index(tmp_path / "index.db", notes, "--hidden")
    assert set(held(tmp_path / "index.db")) == {"keys.txt", ".plan"}
    for name in ("file.txt", "folder/secret.txt", "pipe"):
        with pytest.raises(OSError, match=r"link|directory|no longer"):
            open_inside(str(notes), name)


def test_an_absent_or_empty_folder_loses_nothing(tmp_path):
    file, notes = tmp_path / "index.db", write(tmp_path / "notes", {"a.txt": "kept"})
    index(file, notes)
    shutil.rmtree(notes)
    assert "No such file" in index(file, notes, status=1)
    notes.mkdir()
    assert "unmounted" in index(file, notes, status=1)
    assert held(file) == {"a.txt": "kept"}


def test_folders_keep_their_own_urls(tmp_path):
    file = tmp_path / "index.db"
    first, second = (write(tmp_path / name / "Notes", {"é #1?.txt": name}) for name in ("one", "two"))
    index(file, first, second)
    both = {"%C3%A9%20%231%3F.txt": "one", "https://notes-2.local-index.invalid/%C3%A9%20%231%3F.txt": "two"}
    index(file, second)
    assert held(file) == both
    assert f"{NOTES}: 0 indexed, 1 unchanged" in index(
        file, first.rename(tmp_path / "moved"), "--name", "notes"
    )
    index(file, "--remove", second)
    assert index(file).split() == ["1", NOTES]
    assert list(held(file).values()) == ["one"]
