import gzip
import random
import sys
import zlib
from contextlib import suppress
from functools import partial

import brotli
import pytest
import trio

from relay.caller import Caller
from relay.errors import HttpStatusError, Refused, RelayError, Unreadable, UpstreamError
from relay.net.body import Limit
from relay.net.codings import PIECE_BYTES, inflater_for
from relay.policy.urls import parse_url
from tests.net.conftest import get
from tests.support.waiting import until

if sys.version_info >= (3, 14):
    from compression import zstd
else:
    from backports import zstd

SKIPPED_FRAME = b"\x53\x2a\x4d\x18\x01\0\0\0x"
TEXT = random.Random(1).randbytes(300_000).hex().encode()
GZIP = {"Content-Encoding": "gzip"}
OK = b"HTTP/1.1 200 OK\r\n"
CHUNKED = OK + b"Transfer-Encoding: chunked\r\n\r\n"


def raw(origin, data, hang=False):
    def answer(exchange):
        exchange.close_connection = True
        exchange.wfile.write(data)
        if hang:
            exchange.hang()

    origin.route("/", answer)


@pytest.mark.parametrize(
    ("coding", "pack"),
    [
        ("utf-8", bytes),
        ("GZIP", gzip.compress),
        ("gzip", lambda data: gzip.compress(data[:9]) + gzip.compress(data[9:]) + b"\0\0\n"),
        ("deflate", zlib.compress),
        ("deflate", lambda data: zlib.compress(data, wbits=-15)),
        ("br", partial(brotli.compress, quality=1)),
        ("zstd", zstd.compress),
        ("zstd", lambda data: zstd.compress(data[:9]) + SKIPPED_FRAME + zstd.compress(data[9:]) + b"\r\n"),
    ],
)
async def test_bodies_are_whole_or_cut_exactly(client, origin, coding, pack):
    origin.page("/", pack(TEXT), headers={"Content-Encoding": coding})
    whole, part = await get(client, "/", most=len(TEXT)), await get(client, "/", most=len(TEXT) - 1)
    assert (whole.body == TEXT, whole.cut, part.body == TEXT[:-1], part.cut) == (True, False, True, True)
    with pytest.raises(Refused, match="MAX_TEST_BYTES"):
        await get(client, "/", most=5000, cut=False)


async def test_the_limit_sees_the_inflated_start_and_may_refuse(client, origin):
    origin.page("/", gzip.compress(TEXT), "a/b", headers=GZIP)

    def limit(kind, head):
        assert (kind, head) == ("a/b", TEXT[:2048])
        raise Unreadable("type", "no")

    with pytest.raises(Unreadable):
        await get(client, "/", limit=limit)
    await until(lambda: not origin.connections)


@pytest.mark.parametrize(
    ("coding", "pack"),
    [("gzip", gzip.compress), ("br", partial(brotli.compress, quality=4, lgwin=24)), ("zstd", zstd.compress)],
)
async def test_a_bomb_is_named(client, origin, coding, pack):
    origin.page("/", pack(bytes(2**25)), headers={"Content-Encoding": coding})
    piece, _ = inflater_for([coding], b"").inflate(pack(bytes(2**22)))
    assert 0 < len(piece) <= 2 * PIECE_BYTES
    with pytest.raises(UpstreamError, match="bomb"):
        await get(client, "/", most=10_000_000)


@pytest.mark.parametrize(
    ("code", "data"),
    [
        ("truncated", OK + b"Content-Length: 100\r\n\r\nabc"),
        ("truncated", CHUNKED + b"3\r\nabc\r\n"),
        ("truncated", OK + b"Content-Encoding: gzip\r\n\r\n" + gzip.compress(TEXT)[:5000]),
        ("encoding", OK + b"Content-Encoding: gzip\r\n\r\nnot gzip"),
        ("encoding", OK + b"Content-Encoding: compress\r\n\r\nabc"),
        ("encoding", OK + b"Content-Encoding: br\r\n\r\n<html><p>Not Brotli at all</p></html>"),
        ("truncated", OK + b"Content-Encoding: br\r\n\r\n" + brotli.compress(TEXT, quality=1)[:5000]),
        ("truncated", OK + b"Content-Encoding: zstd\r\n\r\n" + zstd.compress(TEXT)[:5000]),
        # A frame that asks for a window of 1 GiB.
        ("encoding", OK + b"Content-Encoding: zstd\r\n\r\n\x28\xb5\x2f\xfd\x00\xa0\x09\0\0x"),
        ("too_large", OK + b"Content-Length: 9000000\r\n\r\n" + bytes(3000)),
        ("protocol", b"SSH-2.0-server\r\n\r\n"),
        ("protocol", CHUNKED + b"zz\r\nabc\r\n"),
        ("protocol", CHUNKED + b"1\r\na\r\n" * 30_000),
        ("connect", b""),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
async def test_broken_replies(client, origin, code, data):
    raw(origin, data)
    with pytest.raises(RelayError) as caught:
        await get(client, "/", cut=False)
    assert caught.value.code == code


@pytest.mark.parametrize("interim", [b"", b"HTTP/1.1 103 Early Hints\r\nBad Hint: 1\r\n\r\n"])
@pytest.mark.parametrize("step", [1, 1000])
async def test_bad_header_lines_are_skipped_as_in_a_browser(client, origin, interim, step):
    body = b"a b: c\n\nd"
    head = b"X Powered By: PHP\r\n more\r\nContent-Type : a/b\r\nnonsense\r\nContent-Length: 9\r\n\r\n"
    data = interim + OK + head + body

    def answer(exchange):
        for start in range(0, len(data), step):
            exchange.wfile.write(data[start : start + step])

    origin.route("/", answer)
    for _ in range(2):
        got = await get(client, "/")
        assert (got.headers, got.body) == ({"content-type": "a/b", "content-length": "9"}, body)
    assert len(origin.connections) == 1


async def test_each_status_has_its_own_advice(client, origin):
    advice = set()
    for status in (304, 401, 403, 404, 429, 503):
        origin.page("/", b"" if status == 304 else TEXT, status=status, headers={"X-Why": "because"})
        with pytest.raises(HttpStatusError) as caught:
            await get(client, "/")
        assert (caught.value.status, caught.value.headers["x-why"]) == (status, "because")
        advice.add(str(caught.value).split(". ", 1)[1])
    assert len(advice) == 6
    assert caught.value.body == TEXT[:65_536]


@pytest.mark.parametrize(("drips", "words"), [(True, "too slowly"), (False, "sent nothing")])
async def test_silence_and_a_drip_are_told_apart(network, nursery, autojump_clock, drips, words):
    # A peer in our own event loop, so that the clock may jump whenever both sides wait.
    ours, theirs = map(trio.SocketStream, trio.socket.socketpair())

    async def dial(address, port):
        return ours

    async def drip():
        with suppress(trio.BrokenResourceError, trio.ClosedResourceError):
            await theirs.send_all(OK + b"Content-Length: 100000\r\n\r\n")
            while True:
                await theirs.send_all(b"x")
                await trio.sleep(0.3)

    network.dial = dial
    async with theirs, network.client() as client:
        if drips:
            nursery.start_soon(drip)
        with pytest.raises(UpstreamError, match=words):
            await get(client, "/")


async def test_a_huge_announcement_holds_nobody_up_and_cancelling_closes_it(client, origin):
    raw(origin, OK + b"Content-Length: 50000000\r\n\r\n" + bytes(3000), hang=True)
    origin.page("/big", TEXT, headers={"Connection": "close"})
    async with trio.open_nursery() as nursery:
        for _ in range(20):
            nursery.start_soon(lambda: get(client, "/", most=50_000_000))
        await until(lambda: client.budget.held == 20 * 3000)
        assert (await get(client, "/big", most=50_000_000)).body == TEXT
        nursery.cancel_scope.cancel()
    await until(lambda: not origin.connections)


async def test_a_weighty_body_holds_more_of_the_budget(client, origin):
    origin.page("/", bytes(3000))
    limit = Limit(10_000, "MAX_TEST_BYTES", cut=False, weight=2)
    async with client.download(parse_url("http://site.test/"), Caller(), limit=lambda kind, head: limit):
        assert client.budget.held == 6000


async def test_bytes_past_a_reply_are_not_taken_for_the_next_one(client, origin):
    reply = OK + b"Content-Length: 5\r\n\r\n"
    origin.route("/", lambda exchange: exchange.wfile.write(reply + b"asked" + reply + b"stray"))
    assert [(await get(client, "/")).body for _ in range(2)] == [b"asked"] * 2


async def test_an_endless_head_is_refused(client, origin):
    raw(origin, OK + b"X-Filler: filler\r\n" * 20_000, hang=True)
    with pytest.raises(UpstreamError, match="valid HTTP"):
        await get(client, "/")
