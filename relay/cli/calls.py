"""`relay search`, `relay read` and `relay crawl`: the tools, for a person."""

import re
import sys
from argparse import Namespace
from collections.abc import AsyncIterator, Awaitable, Callable, Mapping
from contextlib import asynccontextmanager
from os.path import lexists
from pathlib import Path
from urllib.parse import quote, unquote

import trio

from relay.app import App, build
from relay.caller import Caller
from relay.cli.terminal import show
from relay.errors import BadArgument
from relay.evidence.notices import Say
from relay.policy import extensions
from relay.policy.urls import redact
from relay.read.excerpts import Excerpter
from relay.read.files import Files
from relay.read.page import FetchedPage, version_of
from relay.read.request import ReadOptions
from relay.settings import load, misspelt
from relay.telemetry.log import Log
from relay.tools.read import read_url
from relay.tools.tool import ToolReply, as_json
from relay.tools.toolbox import CallResult

Call = Callable[[App, dict[str, object], Caller], Awaitable[CallResult]]

_PATH = re.compile(r"[.~].*|[^.:/]*/.*")


@asynccontextmanager
async def quiet_app(environ: Mapping[str, str], *, typed: bool = True) -> AsyncIterator[App]:
    """The relay for one command, which logs only its own faults unless asked for more."""
    # A URL that a person typed was not dictated by a page.
    settings = load({"LOG_LEVEL": "error", **environ, **({"FETCH_URL_PROVENANCE": "off"} if typed else {})})
    if typed:
        for warning in misspelt(environ):
            show(f"warning: {warning}", error=True)
    async with build(settings, [Log(settings.log, sys.stderr)]) as app:
        yield app


def search(options: Namespace, environ: Mapping[str, str]) -> int:
    options.query = " ".join(options.query)
    return _run(
        options, environ, lambda app, *rest: app.toolbox.run(app.toolbox.tools["searxng_web_search"], *rest)
    )


def read(options: Namespace, environ: Mapping[str, str]) -> int:
    files: dict[str, str] = {}
    addresses = [_address(name, files) for name in options.urls]
    options.url, options.urls = (addresses[0], None) if len(addresses) == 1 else (None, addresses)

    def call(app: App, arguments: dict[str, object], caller: Caller) -> Awaitable[CallResult]:
        def load(address: str, how: ReadOptions, caller: Caller) -> Awaitable[FetchedPage]:
            if address in files:
                return Files(app.parser).read(files[address], how, caller)
            return app.reader.read(address, how, caller)

        return app.toolbox.run(
            read_url(load, Excerpter(app.pool), app.scans, unbounded=True), arguments, caller
        )

    return _run(options, environ, call)


def crawl(options: Namespace, environ: Mapping[str, str]) -> int:
    return _run(options, environ, lambda app, *rest: app.toolbox.run(app.toolbox.tools["crawl_site"], *rest))


async def _show_progress(done: int, total: int | None, words: str) -> None:
    # The cursor stays at the line's start, so that whatever comes next writes over it.
    print(f"\x1b[K{words}: {done}{f' of {total}' if total else ''}", end="\r", file=sys.stderr, flush=True)


def _address(name: str, files: dict[str, str]) -> str:
    """What the tool is given for a name. If it is a file's, its path is added to `files`."""
    front, mark, fragment = name.rpartition("#") if "#" in name and not lexists(name) else (name, "", "")
    if (path := _file(front)) is None:
        return name
    # In the name of a file that exists, a # starts no fragment.
    address = quote(path, errors="surrogateescape") + mark + fragment.strip()
    files[address] = path
    return address


def _file(name: str) -> str | None:
    """The path, unless `name` is a URL. A mistyped `notes.md` must not go out as a host's name."""
    if name == "-":
        return "/dev/stdin"
    if name.lower().startswith("file:///"):
        return unquote(name[len("file://") :])
    is_document = "/" not in name and extensions.of(name) in extensions.DOCUMENTS | extensions.WEB_PAGES
    return name if "://" not in name and (is_document or _PATH.fullmatch(name) or lexists(name)) else None


def _save(reply: ToolReply, folder: Path) -> None:
    """A picture's name holds its hash, so it never takes the place of another."""
    for number, (media_type, data) in enumerate(reply.images, 1):
        path = folder / f"{number}-{version_of(data)[:12]}.{media_type.partition('/')[2]}"
        try:
            folder.mkdir(parents=True, exist_ok=True)
            path.write_bytes(data)
        except OSError as error:
            raise BadArgument("output", f"Cannot write {path}: {error.strerror}.") from None
        show(f"saved: {path}", error=True)
    reply.notices = [notice for notice in reply.notices if notice.kind is not Say.IMAGE]


def _run(options: Namespace, environ: Mapping[str, str], call: Call) -> int:
    arguments = {
        name: value
        for name, value in vars(options).items()
        if name not in ("run", "json", "healthcheck", "output")
    }

    async def main() -> CallResult:
        async with quiet_app(environ) as app:
            progress = _show_progress if sys.stderr.isatty() else None
            try:
                return await call(app, arguments, Caller(admin=True, progress=progress))
            finally:
                if progress:
                    print("\x1b[K", end="", file=sys.stderr, flush=True)

    result = trio.run(main)
    reply = result.reply
    if result.error:
        show(f"relay: {redact(result.error.for_person)}", error=True)
        return 1
    show(as_json(reply.data) if options.json else reply.content)
    if folder := getattr(options, "output", None):
        _save(reply, Path(folder).expanduser())
    for notice in reply.notices:
        show(f"note: {notice.for_person(reply.source)}", error=True)
    return 0
