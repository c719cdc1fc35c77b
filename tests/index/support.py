import re

import trio

from tests.support.process import run

NOTES = "https://notes.local-index.invalid/"


def write(folder, files):
    for name, body in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_bytes(body.encode() if isinstance(body, str) else body)
    return folder


def index(file, *arguments, status=0, **settings):
    """All that `relay index` prints."""
    done = run("index", *arguments, LOCAL_INDEX=file, **settings)
    assert done.returncode == status, done.stdout + done.stderr
    assert "Traceback" not in done.stderr
    return done.stdout + done.stderr


async def index_meanwhile(*arguments, **options):
    return await trio.to_thread.run_sync(lambda: index(*arguments, **options))


def urls(answer):
    assert not answer.is_error, answer.content
    return re.findall(r"^URL: (\S+)", answer.content, re.MULTILINE)


def names(answer):
    return [url.removeprefix(NOTES).partition("#")[0] for url in urls(answer)]
