"""More calls, connections and bytes than the relay can take."""

import io
import statistics
import zipfile
from collections import Counter
from collections.abc import AsyncIterator
from contextlib import ExitStack, asynccontextmanager, suppress
from functools import partial
from itertools import cycle, islice

import trio

from bench.processes import pss_bytes
from bench.stress.client import Agent, Dropped, Http, Response, call_message, connect
from bench.stress.rig import IDENTITIES, MB, WAIT_SECONDS, Relay, Report, relay, until
from bench.stress.sites import Site, mark, sentence
from relay.extract.office.archive import MAX_STREAM_BYTES
from relay.server.messages import MAX_BYTES
from tests.extract.files import docx, paragraph
from tests.support.origin import Exchange

MEMORY_BOUND = 512 * MB
READ = "searxng_read_url"
MANNERS = ("silent", "half a header", "most of a body", "never reads")


@asynccontextmanager
async def _watched(target: Relay, report: Report) -> AsyncIterator[None]:
    """Memory must stay within its bound, and /health must answer a new connection, all through the block."""
    memory, waits = [0], []

    async def weigh() -> None:
        while True:
            memory.append(await trio.to_thread.run_sync(pss_bytes, target.pid))
            await trio.sleep(0.02)

    async def probe() -> None:
        while True:
            started, http = trio.current_time(), Http(target.served.port)
            with trio.move_on_after(WAIT_SECONDS, shield=True) as timeout:
                try:
                    report.expect((await http.request("GET", "/health")).status == 200, "/health is not 200")
                except Dropped:
                    report.expect(False, "/health was dropped")
            report.expect(not timeout.cancelled_caught, "/health did not answer")
            waits.append(trio.current_time() - started)
            http.close()
            await trio.sleep(0.2)

    async with trio.open_nursery() as nursery:
        nursery.start_soon(weigh)
        nursery.start_soon(probe)
        with trio.move_on_after(2 * WAIT_SECONDS) as timeout:
            yield
        nursery.cancel_scope.cancel()
    report.expect(not timeout.cancelled_caught, "the run did not end")
    report.expect(max(memory) < MEMORY_BOUND, f"memory reached {max(memory) // MB} MB")
    report.figures |= {"peak PSS in MB": max(memory) // MB, "/health, median and worst ms": _spread(waits)}
    target.review(report)


def _spread(seconds: list[float]) -> list[int]:
    return [round(1000 * measure(seconds)) for measure in (statistics.median, max)]


async def _read(port: int, identity: str, url: str, report: Report) -> Response | None:
    with Agent(port, identity) as agent:
        try:
            return await agent.call(READ, url=url)
        except Dropped as error:
            report.expect(False, f"no answer: {error}")
            return None


async def flood(calls: int = 1500, pages: int = 1500, rate: float = 0) -> Report:
    """Calls that stay open until each has been accepted or turned away. One identity sends half of them."""
    report, statuses, waits = Report(), Counter[int](), []
    with (
        Site() as site,
        relay(FETCH_ALLOWED_HOSTS=site.address, MCP_RATE_LIMIT_RPS=rate, TOOL_TIMEOUT_SECONDS=300) as target,
    ):
        port = target.served.port

        async def call(identity: str, page: int) -> Response | None:
            label = mark(identity, 0, page)
            if response := await _read(port, identity, f"{site.url}/held/{label}", report):
                statuses[response.status] += 1
                whole = response.succeeded and sentence(label) in response.text
                report.expect(whole or response.turned_away, f"neither read nor refused: {response.json}")
            return response

        async with _watched(target, report), trio.open_nursery() as nursery:
            for number in range(calls):
                nursery.start_soon(
                    call, IDENTITIES[0 if number < calls // 2 else 1 + number % 4], number % pages
                )
                await trio.sleep(0.001)
            report.expect(await until(lambda: statuses[429] and (rate or statuses[503])), "none was refused")
            # A bad token's answer shows that the burst is through. Then a refusal is timed by itself.
            await _read(port, "nobody", site.url, report)
            for number in range(0 if rate else 20):
                started = trio.current_time()
                with trio.move_on_after(10):
                    await call(IDENTITIES[0], number)
                waits.append(trio.current_time() - started)
            site.release.set()
    report.expect(statuses[200], "none was accepted")
    report.figures["statuses"] = dict(statuses)
    if waits:
        report.figures["a refusal, median and worst ms"] = _spread(waits)
    return report


async def slow_clients(count: int = 3000, *, wait_for_eviction: bool = True) -> Report:
    """Connections that stall at each stage of a request, while an ordinary client goes on working."""
    report, still_open = Report(), Counter[str]()
    with (
        Site() as site,
        relay(FETCH_ALLOWED_HOSTS=site.address, MCP_RATE_LIMIT_RPS=0) as target,
        ExitStack() as sockets,
    ):
        port, long_page = target.served.port, site.page("/long", "Many words. " * 10_000, "text/plain")
        fields = "".join(f"{k}: {v}\r\n" for k, v in Agent(port, IDENTITIES[1]).headers(READ).items())
        head = f"POST /mcp HTTP/1.1\r\nhost: 127.0.0.1\r\n{fields}content-length: %d\r\n\r\n".encode()
        read = call_message(1, READ, {"url": long_page, "max_chars": 100_000})
        sent = (b"", head[:40], head % MAX_BYTES + b" " * (MAX_BYTES - 1), head % len(read) + read)

        async def stall(manner: str, data: bytes, stream: trio.SocketStream) -> None:
            still_open[manner] += 1
            with suppress(trio.BrokenResourceError):
                await stream.send_all(data)
                # Its whole reply fits into the kernel's buffers, which leaves an idle connection.
                while manner != "never reads" and await stream.receive_some():
                    pass
            still_open[manner] -= 1

        async with _watched(target, report), trio.open_nursery() as nursery:
            for manner, data in islice(cycle(zip(MANNERS, sent, strict=True)), count):
                stream = await connect(port)
                sockets.enter_context(stream.socket)
                nursery.start_soon(stall, manner, data, stream)
            started = trio.current_time()
            for page in range(5):
                response = await _read(port, IDENTITIES[0], f"{site.url}/{mark('alice', 0, page)}", report)
                report.expect(response and response.succeeded, f"an ordinary call failed: {response}")
            if wait_for_eviction:
                report.expect(await until(lambda: not still_open.total()), f"never closed: {+still_open}")
                report.figures["seconds until the last was closed"] = round(trio.current_time() - started)
            nursery.cancel_scope.cancel()
    return report


def _padded_pdf(size: int) -> bytes:
    """One page of text, and a stream as large as a scan would be."""
    text = b"BT /F 12 Tf 50 700 Td (A line of text.) Tj ET"
    font = b"<</Type/Font/Subtype/Type1/BaseFont/Helvetica>>"
    objects = [
        b"<</Type/Catalog/Pages 2 0 R>>",
        b"<</Type/Pages/Kids[3 0 R]/Count 1>>",
        b"<</Type/Page/Parent 2 0 R/MediaBox[0 0 600 800]/Contents 4 0 R/Resources<</Font<</F%b>>>>>>" % font,
        *(b"<</Length %d>>\nstream\n%b\nendstream" % (len(data), data) for data in (text, bytes(size))),
    ]
    body, table = b"%PDF-1.4\n", b"xref\n0 6\n0000000000 65535 f \n"
    for number, content in enumerate(objects, 1):
        table += b"%010d 00000 n \n" % len(body)
        body += b"%d 0 obj\n%b\nendobj\n" % (number, content)
    return body + table + b"trailer\n<</Size 6/Root 1 0 R>>\nstartxref\n%d\n%%%%EOF\n" % len(body)


def _padded_docx(size: int) -> bytes:
    """With more text than the relay will inflate, as an Office file of this size can have."""
    block = paragraph("A line of text. " * 100)
    packed = io.BytesIO(docx(block * (MAX_STREAM_BYTES // len(block) + 1)))
    with zipfile.ZipFile(packed, "a") as archive:
        archive.writestr("word/media/image1.png", bytes(size - len(packed.getvalue())))
    return packed.getvalue()


KINDS = {
    "PDF": (_padded_pdf, "application/pdf"),
    "Office": (_padded_docx, "application/vnd.openxmlformats-officedocument.wordprocessingml.document"),
}


def _serve(body: bytes, content_type: str, announced: bool, exchange: Exchange) -> None:
    exchange.close_connection = not announced
    exchange.send(body, content_type, headers={} if announced else {"Content-Length": None})


async def downloads(kind: str, *, announced: bool, identities: int, count: int = 50) -> Report:
    """Files just under the 50 MB limit, all asked for at once, and a small page meanwhile."""
    report, outcomes, (build, content_type) = Report(), Counter[str](), KINDS[kind]
    names = tuple(f"reader{number}" for number in range(identities))
    with (
        Site() as site,
        relay(
            identities=names,
            FETCH_ALLOWED_HOSTS=site.address,
            MCP_RATE_LIMIT_RPS=0,
            TOOL_TIMEOUT_SECONDS=WAIT_SECONDS,
        ) as target,
    ):
        port, answer = target.served.port, partial(_serve, build(50 * MB - 5000), content_type, announced)

        async def call(number: int) -> None:
            url = site.route(f"/file/{number}", answer)
            if response := await _read(port, names[number % identities], url, report):
                whole = response.succeeded and "A line of text." in response.text
                report.expect(whole, f"not read: {(response.text or '')[-200:]}")
                outcomes["read" if whole else "not read"] += 1

        started = trio.current_time()
        async with _watched(target, report), trio.open_nursery() as nursery:
            for number in range(count):
                nursery.start_soon(call, number)
            await until(outcomes.total)
            asked = trio.current_time()
            small = await _read(port, names[0], f"{site.url}/{mark('alice', 0, 0)}", report)
            report.expect(small and small.succeeded, "a small page was not read meanwhile")
            report.figures["a small page meanwhile, ms"] = round(1000 * (trio.current_time() - asked))
        report.figures |= {"outcomes": dict(outcomes), "seconds": round(trio.current_time() - started, 1)}
    return report
