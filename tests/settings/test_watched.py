import errno
from pathlib import Path

from relay.events.calls import FileRejected
from relay.settings.watched import Watched


def test_an_edit_that_could_not_be_read_at_first_still_counts(tmp_path, events, monkeypatch):
    def exhausted(*arguments):
        raise OSError(errno.EMFILE, "Too many open files")

    file = tmp_path / "number"
    file.write_text("1")
    watched = Watched(str(file), int)
    file.write_text("22")
    with monkeypatch.context() as patch:
        patch.setattr(Path, "open", exhausted)
        assert [watched.current(events), watched.current(events)] == [1, 1]
    assert watched.current(events) == 22
    assert len(events.of(FileRejected)) == 1
