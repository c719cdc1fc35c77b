"""READMEs, files, issues and pull requests, without the pages around them."""

import re
from functools import partial
from typing import Literal
from urllib.parse import parse_qs, urlencode

from msgspec.structs import replace

from relay.errors import RelayError
from relay.extract.sites.jobs import GithubFile, GithubThread, HtmlSource, RenderedMarkdown
from relay.extract.sniff import sniff
from relay.net.guarded import Download
from relay.net.slots import Slots
from relay.policy.urls import Url
from relay.read.sources.common import joined, markdown_page, on_host, segments
from relay.read.sources.contract import (
    FetchedPage,
    Fetcher,
    NoOtherSource,
    ReadRequest,
    Resources,
    Source,
    or_miss,
)
from relay.read.sources.github_api import HOST, RAW, GithubApi

MAX_COMMENT_PAGES = 5
MAX_REF_SEGMENTS = 4
MAX_THREAD_BYTES = 4_000_000
MAX_THREADS = 8
"""A thread's replies pile up outside MAX_INFLIGHT_BYTES: waiting for room while holding some can deadlock."""

_View = Literal["raw", "code", "rendered"]
"""How GitHub shows a file at the URL that was asked for."""

_RAW_HOST = "raw.githubusercontent.com"
_MEDIA_HOST = "media.githubusercontent.com"
_LFS_POINTER = b"version https://git-lfs.github.com/spec/v1\n"
_HOSTS = ("github.com", "www.github.com", _RAW_HOST, HOST)
_REPOSITORY = re.compile(r"[A-Za-z0-9][\w-]{0,38}/[\w.-]{1,100}", re.ASCII)
_PAGE = re.compile(r"|(?:blob|raw)/[^/]+/.+|(?:issues|pull)/[0-9]{1,10}")
_NOT_OWNERS = frozenset(
    "about apps collections customer-stories enterprise features login marketplace orgs readme resources "  # noqa: SIM905
    "security settings site solutions sponsors topics trending users".split()
)


class Github(Source):
    name, description = "github", "GitHub's API"

    def __init__(self, resources: Resources) -> None:
        self._token = resources.settings.fast_paths.github_token
        self.title = "GitHub" if self._token else ""
        self._api = partial(GithubApi, self._token, {True: 0.0, False: 0.0})
        self._threads = Slots(MAX_THREADS, each=MAX_THREADS - 2)

    def claims(self, request: ReadRequest) -> bool:
        if not on_host(url := request.url, _HOSTS):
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

    async def read(self, request: ReadRequest, fetcher: Fetcher) -> FetchedPage | None:
        url, api = request.url, self._api(fetcher)
        parts = segments(url.path)
        repository = "/".join(parts[:2]).removesuffix(".git")
        if url.host == HOST:
            return await _endpoint(url, parts, api)
        if not segments(repository):
            return None
        if url.host == _RAW_HOST:
            return await self._file(url, repository, parts[2:], api, "raw")
        if parts[2:3] in (["blob"], ["raw"]):
            markdown = parts[-1].lower().endswith((".md", ".markdown"))
            view: _View = "raw" if parts[2] == "raw" else "rendered" if markdown else "code"
            return await self._file(url, repository, parts[3:], api, view)
        await api.choose_token(repository)
        if parts[2:]:
            async with self._threads.hold(request.caller.identity):
                return await _thread(repository, parts[3], api)
        async with api.get(f"/repos/{repository}/readme", RAW) as got:
            return await _page(got, api, "rendered")

    async def diagnose(self, fetcher: Fetcher) -> str:
        api = self._api(fetcher)
        api.with_token = True
        async with api.get("/rate_limit") as got:
            left = got.headers.get("x-ratelimit-remaining", "")
        return f"the token is accepted, with {left if left.isdecimal() else 'some'} requests left this hour"

    async def _file(
        self, url: Url, repository: str, tail: list[str], api: GithubApi, view: _View
    ) -> FetchedPage | None:
        """`tail` is a ref and then a path, and either may hold slashes."""
        query = f"?{url.query}" if url.host == _RAW_HOST and url.query else ""
        raw = Url("https", _RAW_HOST, 443, f"/{repository}/{joined(tail)}{query}")
        with or_miss():
            async with api.fetcher.get_related(raw, robots=False) as got:
                if not got.body.startswith(_LFS_POINTER):
                    return await _page(got, api, view)
            return await self._large_file(repository, tail, api, view)
        if not (api.fetcher.request.caller.admin and self._token):
            return None
        api.with_token = api.private = True
        for split in range(1, min(len(tail), MAX_REF_SEGMENTS + 1)):
            ref = urlencode({"ref": "/".join(tail[:split])})
            with or_miss():
                async with api.get(f"/repos/{repository}/contents/{joined(tail[split:])}?{ref}", RAW) as got:
                    if not got.body.startswith(_LFS_POINTER):
                        return await _page(got, api, view)
                return await self._large_file(repository, tail, api, view)
        return None

    async def _large_file(self, repository: str, tail: list[str], api: GithubApi, view: _View) -> FetchedPage:
        """Of a file in Git LFS, the repository holds only a pointer."""
        url = Url("https", _MEDIA_HOST, 443, f"/media/{repository}/{joined(tail)}")
        headers = {"Authorization": f"Bearer {self._token}"} if api.private else {}
        try:
            async with api.fetcher.get_related(url, headers=headers, robots=False) as got:
                return await _page(replace(got, content_type=""), api, view)
        except RelayError as error:
            # Final, since the next source would return the pointer as if it were the file.
            raise NoOtherSource(error.code, f"The file is kept in Git LFS. {error}") from None


async def _thread(repository: str, number: str, api: GithubApi) -> FetchedPage:
    async with api.get(f"/repos/{repository}/issues/{number}") as got:
        issue = got.body
    pages: list[bytes] = []
    cut = False
    # A quote inside a JSON string is escaped, so only the key itself reads like this.
    is_pull = re.search(rb'[,{]\s*"pull_request"\s*:\s*\{', issue)
    # Verdicts first, so that a thread which is cut for its size still has them.
    of_a_pull = [f"pulls/{number}/reviews", f"pulls/{number}/comments"] if is_pull else []
    for listing in (*of_a_pull[:1], f"issues/{number}/comments", *of_a_pull[1:]):
        for page in range(1, MAX_COMMENT_PAGES + 1):
            if sum(map(len, [issue, *pages])) >= MAX_THREAD_BYTES:
                cut = True
                break
            async with api.get(f"/repos/{repository}/{listing}?per_page=100&page={page}") as got:
                pages.append(got.body)
            if 'rel="next"' not in got.headers.get("link", ""):
                break
        else:
            cut = True
    job = GithubThread(body=issue, comments=pages, keep_hidden=api.fetcher.extract_options.keep_hidden)
    composed = replace(await api.fetcher.run(job), cut=cut)
    return replace(await markdown_page(api.fetcher, composed), private=api.private)


async def _endpoint(url: Url, parts: list[str], api: GithubApi) -> FetchedPage:
    """Only a repository's files are asked for with the token: elsewhere it shows what its owner sees."""
    repository, target = "/".join(parts[1:3]), url.target
    if parts[0] == "repos" and _REPOSITORY.fullmatch(repository) and parts[3:4] in (["readme"], ["contents"]):
        await api.choose_token(repository)
        ref = parse_qs(url.query).get("ref")
        target = f"/{joined(parts)}" + (f"?{urlencode({'ref': ref[0]})}" if ref else "")
    async with api.get(target) as got:
        if (file := await api.fetcher.run(GithubFile(body=got.body))) is not None:
            got = replace(got, body=file, content_type="text/plain")
        return await _page(got, api, "raw")


async def _page(got: Download, api: GithubApi, view: _View) -> FetchedPage:
    fetcher = api.fetcher
    # The raw media type ends in `json` whatever the file is.
    kind = "text/plain" if "raw" in got.content_type else got.content_type
    match view, sniff(kind, got.body):
        case "rendered", "plain" if not fetcher.extract_options.keep_hidden:
            page = await markdown_page(
                fetcher, await fetcher.run(RenderedMarkdown(body=got.body, cut=got.cut))
            )
        case "code", "html":
            page = await markdown_page(fetcher, await fetcher.run(HtmlSource(body=got.body, cut=got.cut)))
        case _:
            page = await fetcher.parse(got.body, kind, cut=got.cut)
    return replace(page, private=api.private)
