"""The site itself, followed as a browser would through refreshes and into frames."""

from contextlib import suppress

from msgspec.structs import replace

from relay.document import Document
from relay.errors import RelayError, Unreadable
from relay.net.freshness import conditions_for, forbids_storing
from relay.net.guarded import NOT_MODIFIED, Trail
from relay.policy.sites import same_site
from relay.policy.urls import parse_url
from relay.read.page import version_of
from relay.read.sources.contract import DIRECT, FetchedPage, Fetcher, ReadRequest, Source

MAX_FRAME_DOWNLOADS = 6

_ACCEPT_HTML = "text/html,application/xhtml+xml,application/pdf;q=0.9,*/*;q=0.8"


class Direct(Source):
    name, description, stage = DIRECT, "the site itself", "general"

    async def read(self, request: ReadRequest, fetcher: Fetcher) -> FetchedPage:
        page, trail = await _follow(fetcher, earlier=request.earlier)
        if page.document.frames and page.document.wall != "challenge":
            await _add_frames(page, trail, fetcher)
        return page


async def _follow(
    fetcher: Fetcher, location: str = "", after: Trail | None = None, earlier: FetchedPage | None = None
) -> tuple[FetchedPage, Trail]:
    """A refresh is one more redirect: it is authorized and counted as one."""
    page, trail = await _get(fetcher, location, after, earlier)
    if (moved_to := page.document.moved_to) and page.document.wall != "challenge":
        # After "your download will start shortly" comes a file without text.
        with suppress(*([Unreadable] if page.document.text else [])):
            return await _follow(fetcher, moved_to, trail, earlier)
    return page, trail


async def _get(
    fetcher: Fetcher, location: str, after: Trail | None, earlier: FetchedPage | None
) -> tuple[FetchedPage, Trail]:
    options = fetcher.request.options
    needs_html = options.target_selector or options.crawling or fetcher.extract_options.prune_selector
    headers = {"Accept": _ACCEPT_HTML if needs_html else f"text/markdown,{_ACCEPT_HTML}"}
    url = after.next_hop(location) if after else None
    async with fetcher.get(url, headers=headers, after=after, earlier=earlier) as got:
        chain, refresh = [str(hop) for hop in got.chain], got.headers.get("refresh", "")
        fingerprint = fetcher.parser.digest(got.body, got.content_type + refresh) if options.indexing else ""
        if earlier and got.status == NOT_MODIFIED:
            page = replace(earlier, chain=chain, fetched_at=0, shortfalls=[])
        else:
            if earlier and fingerprint and (earlier.url, earlier.body_digest) == (chain[-1], fingerprint):
                page = replace(earlier, chain=chain)
            else:
                page = await fetcher.parse(
                    got.body, got.content_type, cut=got.cut, chain=chain, refresh=refresh
                )
            page.conditions, page.body_digest = conditions_for(got.headers), fingerprint
    page.no_store = forbids_storing(got.headers)
    page.private = options.indexing and any(hop.credentials for hop in got.chain)
    return page, got.trail


async def _add_frames(page: FetchedPage, trail: Trail, fetcher: Fetcher) -> None:
    """Each frame's address, and the text of those on the page's own site. Others' text is not the page's."""
    document, host = page.document, trail.chain[-1].host
    waiting = [(address, trail) for address in document.frames]
    met, parts, downloads = {page.url}, [], 0
    while waiting:
        address, parent = waiting.pop(0)
        if address in met:
            continue
        met.add(address)
        text = ""
        # A frame that is forbidden, missing or too slow leaves its address, for the caller to try.
        with suppress(RelayError), fetcher.request.caller.deadline.share(0.4):
            if downloads < MAX_FRAME_DOWNLOADS and same_site(host, parse_url(address).host):
                downloads += 1
                frame, inner = await _follow(fetcher, address, parent)
                if same_site(host, inner.chain[-1].host) and not (frame.document.wall or frame.private):
                    text = frame.document.text
                    _include(document, frame.document)
                    page.framed += frame.chain[len(parent.chain) :]
                    page.no_store |= frame.no_store
                    waiting[:0] = [(each, inner) for each in frame.document.frames]
                    if frame.document.frames and not text:
                        continue
        if text or address not in document.text:
            parts.append(f"{'Frame' if text else 'Frame, not read'}: <{address}>\n\n{text}".strip())
    whole = "\n\n".join([document.text, *parts]).strip()
    document.text = whole[: fetcher.extract_options.max_chars]
    document.cut |= len(document.text) < len(whole)
    # That the page's own bytes are unchanged would say nothing of its frames.
    page.version, page.conditions, page.body_digest = version_of(document.text.encode()), {}, ""


def _include(document: Document, frame: Document) -> None:
    document.hidden_removed += frame.hidden_removed
    document.invisible_removed += frame.invisible_removed
    document.unfolded += frame.unfolded
    document.cut |= frame.cut
    document.wall = "" if frame.text and document.wall == "script" else document.wall
    if document.named_links is not None:
        document.named_links += frame.named_links or ()
    if document.links is not None:
        document.links = list(dict.fromkeys([*document.links, *(frame.links or ())]))
