import shutil
import socket
import subprocess
import time
from contextlib import suppress
from functools import partial

import pytest
import trio

from relay.errors import Refused, UpstreamError
from tests.net.conftest import PUBLIC, get


@pytest.fixture
def tinyproxy(tmp_path, network):
    if not shutil.which("tinyproxy"):
        pytest.skip("tinyproxy is not installed")
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    (tmp_path / "conf").write_text(f"Port {port}\nListen 127.0.0.1\nTimeout 20\nBasicAuth me hunter2\n")
    with subprocess.Popen(["tinyproxy", "-d", "-c", tmp_path / "conf"], stdout=subprocess.DEVNULL) as process:
        while process.poll() is None:
            with suppress(OSError), socket.create_connection(("127.0.0.1", port)):
                break
            time.sleep(0.01)
        yield port
        process.kill()


@pytest.fixture
def through(network):
    """A client whose proxy, at proxy.test:3128, is really on a loopback port."""

    def client(port, start="http://me:hunter2@", **environ):
        network.names["proxy.test"] = ["10.0.0.9"]
        network.listeners["10.0.0.9", 3128] = port
        return network.client(FETCH_PROXY=f"{start}proxy.test:3128", **(environ or {"FETCH_PROXY_ALL": "1"}))

    return client


async def pipe(one, other):
    async def copy(source, sink):
        with suppress(trio.BrokenResourceError):
            async for data in source:
                await sink.send_all(data)
        nursery.cancel_scope.cancel()

    async with one, other, trio.open_nursery() as nursery:
        nursery.start_soon(copy, one, other)
        nursery.start_soon(copy, other, one)


async def serve(nursery, handler):
    listeners = await nursery.start(partial(trio.serve_tcp, handler, 0, host="127.0.0.1"))
    return listeners[0].socket.getsockname()[1]


async def test_everything_goes_through_tinyproxy(through, tinyproxy, network, origin, secure):
    async with through(tinyproxy) as client:
        assert (await get(client, origin.page("/", "plain"))).body == b"plain"
        assert (await get(client, secure.url)).body == b"secure"
        with pytest.raises(Refused, match="own proxy"):
            await get(client, "http://PROXY.test.:3128/")
    assert set(network.dialled) == {("10.0.0.9", 3128)}
    assert not any(seen.headers["Proxy-Authorization"] for seen in origin.requests + secure.requests)


async def test_alone_it_serves_only_allowed_hosts(through, tinyproxy, network, origin):
    url = origin.page("/", "page")
    async with through(tinyproxy, FETCH_ALLOWED_HOSTS=origin.address) as client:
        await get(client, url)
        await get(client, "http://site.test/")
    assert network.dialled == [("10.0.0.9", 3128), (PUBLIC, 80)]


async def test_failures_blame_the_proxy_without_revealing_it(through, tinyproxy, network, origin, secure):
    async with through(tinyproxy, "http://me:wrong@") as client:
        for url in (origin.url, secure.url, secure.url):
            with pytest.raises(UpstreamError, match="the proxy") as caught:
                await get(client, url)
            assert not any(word in str(caught.value) for word in ("wrong", "proxy.test", "10.0.0.9", "3128"))
            if url == secure.url:
                network.listeners.clear()


async def test_a_proxy_behind_tls(tinyproxy, network, secure, nursery):
    async def unwrap(stream):
        inner = trio.SSLStream(stream, secure.context, server_side=True, https_compatible=True)
        await pipe(inner, await trio.open_tcp_stream("127.0.0.1", tinyproxy))

    network.listeners[PUBLIC, 3128] = await serve(nursery, unwrap)
    async with network.client(FETCH_PROXY="https://me:hunter2@site.test:3128", FETCH_PROXY_ALL="1") as client:
        assert (await get(client, secure.url)).body == b"secure"


@pytest.mark.parametrize("scheme", ["socks5", "socks5h"])
async def test_socks_is_given_the_name(through, secure, nursery, scheme):
    heard = []

    async def socks(stream):
        for answer in (b"\5\2", b"\1\0", b"\5\0\0\1" + bytes(6)):
            heard.append(await stream.receive_some())
            await stream.send_all(answer)
        await pipe(stream, await trio.open_tcp_stream("127.0.0.1", secure.port))

    async with through(await serve(nursery, socks), f"{scheme}://me:hunter2@") as client:
        assert (await get(client, "https://site.test/")).body == b"secure"
    assert heard[1:] == [b"\1\2me\7hunter2", b"\5\1\0\3\x09site.test\x01\xbb"]
