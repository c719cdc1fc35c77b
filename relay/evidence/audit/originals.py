"""Holds each call's downloads until its record is written, for AUDIT_CONTENT=originals.

A body reaches the archive only together with a record, or a crash could leave one that no erasure would find.
Until then it waits compressed: in memory or, if large, in a file without a name.
"""

import io
import tempfile
import zlib
from collections import deque
from collections.abc import Sequence
from http import HTTPStatus
from weakref import WeakValueDictionary

from relay.caller import Caller
from relay.events import utc_now
from relay.evidence.audit.archive import Archive, archive_path
from relay.evidence.audit.disk import write_all
from relay.evidence.audit.kept import GZIP, GzippedBody, Original
from relay.evidence.audit.record import sha256
from relay.net.guarded import Download
from relay.policy.credentials import without_credentials
from relay.policy.urls import Url
from relay.settings.evidence import EvidenceSettings
from relay.threads import in_thread

MAX_DOWNLOADS = 20_000
"""For one call, so that its record stays within the longest line."""

_IN_MEMORY_BYTES = 256_000
_SECRET_HEADERS = ("set-cookie", "set-cookie2", "authentication-info", "proxy-authentication-info")


class Originals:
    def __init__(self, settings: EvidenceSettings) -> None:
        log = settings.audit_file if settings.audit_content == "originals" else None
        self._archive = Archive(archive_path(log)) if log else None
        self._calls: dict[str, tuple[dict[object, Original], dict[str, GzippedBody]]] = {}
        self._waiting: WeakValueDictionary[str, GzippedBody] = WeakValueDictionary()
        self._left_behind: deque[GzippedBody] = deque(maxlen=16)
        """Downloads whose own call was cancelled, while another call still waits for the same page."""

    def begin(self, request_id: str) -> None:
        if self._archive:
            self._calls[request_id] = {}, {}

    def take(self, request_id: str) -> tuple[list[Original], dict[str, GzippedBody]]:
        downloads, bodies = self._calls.pop(request_id, ({}, {}))
        return list(downloads.values()), bodies

    async def keep(self, download: Download, page: Url, caller: Caller) -> list[Original]:
        """Not for what was asked for with a login. A download with a credential in its URL is left out."""
        if not (self._archive and caller.request_id) or download.status == HTTPStatus.NOT_MODIFIED:
            return []
        urls = (page, *download.chain)
        if any(url.credentials or without_credentials(str(url)) != str(url) for url in urls):
            return []
        digest, body = await in_thread(set_aside, download.body, self._archive)
        body = self._waiting.setdefault(digest, body)
        if caller.request_id not in self._calls:
            self._left_behind.append(body)
        headers = {name: value for name, value in download.headers.items() if name not in _SECRET_HEADERS}
        original = Original(
            str(download.url),
            utc_now(),
            download.status,
            without_credentials(headers),
            len(download.body),
            digest,
            download.cut,
        )
        self.use([original], caller)
        return [original]

    async def has(self, originals: Sequence[Original] | None) -> bool:
        """Whether a cached page may be served: its downloads may be erased, or in another host's archive."""
        if not (archive := self._archive):
            return True
        if originals is None:
            return False
        stored = [each.sha256 for each in originals if each.sha256 not in self._waiting]
        return not stored or await in_thread(all, map(archive.has_body, stored))

    def use(self, originals: Sequence[Original] | None, caller: Caller) -> None:
        """The call was given a page that was made of these."""
        if originals and caller.request_id in self._calls:
            downloads, bodies = self._calls[caller.request_id]
            for original in originals[: MAX_DOWNLOADS - len(downloads)]:
                downloads[original.url, original.time, original.sha256] = original
                if body := self._waiting.get(original.sha256):
                    bodies[original.sha256] = body

    @property
    def enabled(self) -> bool:
        return self._archive is not None


def set_aside(data: bytes, archive: Archive) -> tuple[str, GzippedBody]:
    packed = zlib.compress(data, 1, GZIP)
    if len(packed) <= _IN_MEMORY_BYTES:
        return sha256(data), GzippedBody(io.BytesIO(packed))
    try:
        body = GzippedBody(tempfile.TemporaryFile(dir=archive.folder, buffering=0))  # noqa: SIM115
        write_all(body.file.fileno(), packed)
    except OSError:
        # The disk's fault is no fault of the site. It fails the call when the record is written.
        body = GzippedBody(io.BytesIO(packed))
    return sha256(data), body
