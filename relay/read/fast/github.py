"""READMEs, files, issues and pull requests, without the pages around them."""

import re
from typing import Literal
from urllib.parse import parse_qs, urlencode

from msgspec.structs import replace

from relay.caller import Caller
from relay.document import SourceName
from relay.extract.jobs import Job
from relay.extract.sites.jobs import Composed, GithubFile, GithubThread, HtmlSource, RenderedMarkdown
from relay.extract.sniff import sniff
from relay.net.guarded import Download
from relay.net.slots import Slots
from relay.policy.urls import Url
from relay.read.fast.common import joined, markdown_page, on_host, or_miss, segments, selects
from relay.read.fast.github_api import HOST, RAW, Api, GithubAccess
from relay.read.gate import Gate
from relay.read.page import FetchedPage, ReadOptions
from relay.read.parser import Parser

MAX_COMMENT_PAGES = 5
MAX_REF_SEGMENTS = 4
MAX_THREAD_BYTES = 4_000_000
MAX_THREADS = 8
"""A thread's replies pile up outside MAX_INFLIGHT_BYTES: waiting for room while holding some can deadlock."""

_View = Literal["raw", "code", "rendered"]
"""How GitHub shows a file at the URL that was asked for."""

_RAW_HOST = "raw.githubusercontent.com"
_HOSTS = ("github.com", "www.github.com", _RAW_HOST, HOST)
_REPOSITORY = re.compile(r"[A-Za-z0-9][\w-]{0,38}/[\w.-]{1,100}", re.ASCII)
_PAGE = re.compile(r"|(?:blob|raw)/[^/]+/.+|(?:issues|pull)/[0-9]{1,10}")
_NOT_OWNERS = frozenset(
    "about apps collections customer-stories enterprise features login marketplace orgs readme resources "  # noqa: SIM905
    "security settings site solutions sponsors topics trending users".split()
)


class Github:
    name: SourceName = "github"
    stored = False

    def __init__(self, token: str, gate: Gate, parser: Parser) -> None:
        self._api = Api(token, gate, parser)
        self._gate = gate
        self._parser = parser
        self._threads = Slots(MAX_THREADS, each=MAX_THREADS - 2)
        self.has_token = bool(token)

    def claims(self, url: Url, caller: Caller) -> bool:
        if not on_host(url, _HOSTS):
            return False
        parts = segments(url.path)
        if url.host == HOST:
            return bool(parts)
        if not _REPOSITORY.fullmatch("/".join(parts[:2])):
            return False
        if url.host == _RAW_HOST:
            return len(parts) > 3
        # Such a tab shows the licence or another file in the README's place.
        other_tab = parse_qs(url.query).get("tab", ["readme-ov-file"]) != ["readme-ov-file"]
        known = _PAGE.fullmatch("/".join(parts[2:]))
        return bool(known) and not other_tab and parts[0].lower() not in _NOT_OWNERS

    async def read(self, url: Url, options: ReadOptions, caller: Caller) -> FetchedPage | None:
        if selects(options):
            return None
        parts = segments(url.path)
        repository = "/".join(parts[:2]).removesuffix(".git")
        with or_miss():
            if url.host == HOST:
                return await self._endpoint(url, parts, options, caller)
            if not segments(repository):
                return None
            if url.host == _RAW_HOST:
                return await self._file(url, repository, parts[2:], options, caller, view="raw")
            if parts[2:3] in (["blob"], ["raw"]):
                markdown = parts[-1].lower().endswith((".md", ".markdown"))
                view: _View = "raw" if parts[2] == "raw" else "rendered" if markdown else "code"
                return await self._file(url, repository, parts[3:], options, caller, view=view)
            access = await self._api.access(repository, options, caller)
            if parts[2:]:
                async with self._threads.hold(caller.identity):
                    return await self._thread(url, repository, parts[3], access)
            async with self._api.get(f"/repos/{repository}/readme", access, RAW, self._parser.limit) as got:
                return await self._page(url, got, access, view="rendered")
        return None

    async def diagnose(self) -> str:
        async with self._api.get(
            "/rate_limit", GithubAccess(ReadOptions(), Caller(admin=True), token=True)
        ) as got:
            left = got.headers.get("x-ratelimit-remaining", "")
        return f"the token is accepted, with {left if left.isdecimal() else 'some'} requests left this hour"

    async def _file(
        self, url: Url, repository: str, tail: list[str], options: ReadOptions, caller: Caller, *, view: _View
    ) -> FetchedPage | None:
        """`tail` is a ref and then a path, and either may hold slashes."""
        query = f"?{url.query}" if url.host == _RAW_HOST and url.query else ""
        raw = Url("https", _RAW_HOST, 443, f"/{repository}/{joined(tail)}{query}")
        with or_miss():
            async with self._gate.download(
                raw, options, caller, limit=self._parser.limit, robots=False
            ) as got:
                return await self._page(url, got, GithubAccess(options, caller), view=view)
        if not (caller.admin and self.has_token):
            return None
        access = GithubAccess(options, caller, token=True, private=True)
        for split in range(1, min(len(tail), MAX_REF_SEGMENTS + 1)):
            ref = urlencode({"ref": "/".join(tail[:split])})
            with or_miss():
                target = f"/repos/{repository}/contents/{joined(tail[split:])}?{ref}"
                async with self._api.get(target, access, RAW, self._parser.limit) as got:
                    return await self._page(url, got, access, view=view)
        return None

    async def _thread(self, url: Url, repository: str, number: str, access: GithubAccess) -> FetchedPage:
        async with self._api.get(f"/repos/{repository}/issues/{number}", access) as got:
            issue = got.body
        pages: list[bytes] = []
        cut = False
        # A quote inside a JSON string is escaped, so only the key itself reads like this.
        is_pull = re.search(rb'[,{]\s*"pull_request"\s*:\s*\{', issue)
        for kind in ("issues", "pulls") if is_pull else ("issues",):
            for page in range(1, MAX_COMMENT_PAGES + 1):
                if sum(map(len, [issue, *pages])) >= MAX_THREAD_BYTES:
                    cut = True
                    break
                target = f"/repos/{repository}/{kind}/{number}/comments?per_page=100&page={page}"
                async with self._api.get(target, access) as got:
                    pages.append(got.body)
                if 'rel="next"' not in got.headers.get("link", ""):
                    break
            else:
                cut = True
        keep_hidden = self._parser.extract_options(access.options).keep_hidden
        job = GithubThread(body=issue, comments=pages, keep_hidden=keep_hidden)
        composed = replace(await self._parser.run(job, access.caller), cut=cut)
        thread = await markdown_page(self._parser, self.name, url, composed, access.options, access.caller)
        return replace(thread, private=access.private)

    async def _endpoint(
        self, url: Url, parts: list[str], options: ReadOptions, caller: Caller
    ) -> FetchedPage:
        """Only a repository's files are asked for with the token: elsewhere it shows what its owner sees."""
        repository = "/".join(parts[1:3])
        access, target = GithubAccess(options, caller), url.target
        if (
            parts[0] == "repos"
            and _REPOSITORY.fullmatch(repository)
            and parts[3:4] in (["readme"], ["contents"])
        ):
            access = await self._api.access(repository, options, caller)
            ref = parse_qs(url.query).get("ref")
            target = f"/{joined(parts)}" + (f"?{urlencode({'ref': ref[0]})}" if ref else "")
        async with self._api.get(target, access) as got:
            if (file := await self._parser.run(GithubFile(body=got.body), caller)) is not None:
                got = replace(got, body=file, content_type="text/plain")
            return await self._page(url, got, access, view="raw")

    async def _page(self, url: Url, got: Download, access: GithubAccess, *, view: _View) -> FetchedPage:
        options, caller = access.options, access.caller
        # The raw media type ends in `json` whatever the file is.
        kind = "text/plain" if "raw" in got.content_type else got.content_type
        job: Job[Composed] | None = None
        match view, sniff(kind, got.body):
            case "rendered", "plain" if not self._parser.extract_options(options).keep_hidden:
                job = RenderedMarkdown(body=got.body, cut=got.cut)
            case "code", "html":
                job = HtmlSource(body=got.body, cut=got.cut)
        if job:
            composed = await self._parser.run(job, caller)
            page = await markdown_page(self._parser, self.name, url, composed, options, caller)
        else:
            page = await self._parser.page([str(url)], got.body, kind, options, caller, cut=got.cut)
        return replace(page, source=self.name, private=access.private)
