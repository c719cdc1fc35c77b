import pytest
import trio
import trustme

from relay.caller import Caller
from relay.errors import Refused, UpstreamError
from relay.events.reading import AddressBlocked, AddressBlockedDetail
from relay.policy.urls import parse_url
from tests.net.conftest import PUBLIC, get


def redirect(origin, path, location, status=302, **headers):
    origin.page(path, status=status, headers={"Location": location, **headers})


@pytest.mark.parametrize("host", ["2130706433", "0177.0.0.1", "0x7f000001", "127.1", "[::ffff:7f00:1]"])
async def test_spellings_of_loopback_are_never_dialled(client, network, events, host):
    with pytest.raises(Refused):
        await get(client, f"http://{host}/")
    assert network.dialled == []
    assert events.of(AddressBlocked)[0].reason == "loopback"


async def test_one_private_address_condemns_a_name(client, network, events):
    network.names["site.test"] = [PUBLIC, "10.9.8.7"]
    with pytest.raises(Refused) as caught:
        await get(client, "/")
    assert network.dialled == []
    assert "10.9" not in str(caught.value)
    assert events.of(AddressBlockedDetail) == [AddressBlockedDetail("site.test", "10.9.8.7", "10.0.0.0/8")]


@pytest.mark.parametrize(
    "allow", [{"FETCH_ALLOWED_HOSTS": "site.test:80"}, {"FETCH_ALLOWED_CIDRS": "10.0.0.0/24:80"}]
)
async def test_an_allowed_host_cannot_redirect_to_another_port(network, origin, allow):
    network.names["site.test"] = ["10.0.0.1"]
    network.listeners["10.0.0.1", 80] = origin.port
    redirect(origin, "/", "http://site.test:6379/")
    async with network.client(**allow) as client:
        assert await client.check(parse_url("http://site.test"), Caller()) is False
        assert await client.check(parse_url("http://other.test"), Caller()) is True
        with pytest.raises(Refused):
            await get(client, "/")
    assert network.dialled == [("10.0.0.1", 80)]


async def test_a_name_that_turns_private_is_refused_at_the_next_dial(client, network, origin):
    origin.page("/", "page", headers={"Connection": "close"})
    await get(client, "/")
    network.names["site.test"] = ["10.0.0.1"]
    with pytest.raises(Refused):
        await get(client, "/")
    assert network.dialled == [(PUBLIC, 80)]


async def test_a_connection_serves_only_its_own_host(client, network, origin):
    origin.page("/", "page")
    for url in ("/", "/", "http://other.test/", "/"):
        await get(client, url)
    assert len(network.dialled) == 2


async def test_dead_and_silent_addresses_are_passed_over(network, origin):
    network.names["site.test"] = ["2600::1", "11.0.0.2", PUBLIC]
    dial = network.dial

    async def silent_on_ipv6(address, port):
        if ":" in address:
            await trio.sleep_forever()
        return await dial(address, port)

    network.dial = silent_on_ipv6
    origin.page("/", "page")
    async with network.client() as client:
        assert (await get(client, "/")).body == b"page"


async def test_credentials_cookies_and_hop_headers_stay_where_they_belong(client, origin):
    redirect(origin, "/a", "/b", **{"Set-Cookie": "k=v; Path=/"})
    redirect(origin, "/b", "http://other.test/é".encode().decode("latin-1"))
    origin.page("/%C3%A9", "end")

    async def before_hop(url):
        return {"X-Hop": "first"} if url.path == "/a" else {}

    download = await get(client, "http://me:pw@site.test/a", before_hop=before_hop)
    await get(client, "http://site.test/%C3%A9")
    assert [url.path for url in download.chain] == ["/a", "/b", "/%C3%A9"]
    assert [
        [seen.headers[name] for name in ("Authorization", "Cookie", "X-Hop")] for seen in origin.requests
    ] == [
        ["Basic bWU6cHc=", None, "first"],
        ["Basic bWU6cHc=", "k=v", None],
        [None, None, None],
        [None, None, None],
    ]


@pytest.mark.parametrize("name", ["Authorization", "authorization", "Cookie"])
@pytest.mark.parametrize("elsewhere", ["http://other.test", "http://site.test:8080"])
async def test_a_supplied_secret_is_sent_to_the_first_origin_only(client, network, origin, name, elsewhere):
    network.listeners[PUBLIC, 8080] = origin.port
    redirect(origin, "/a", "/b")
    redirect(origin, "/b", f"{elsewhere}/c")
    origin.page("/c", "end")
    await get(client, "/a", headers={name: "secret", "Accept": "text/x-any"})
    assert [seen.headers[name] for seen in origin.requests] == ["secret", "secret", None]
    assert origin.requests[-1].headers["Accept"] == "text/x-any"


async def test_before_hop_may_download_and_refuse(client, origin):
    redirect(origin, "/a", "/b")
    origin.page("/rules", "/b")

    async def before_hop(url):
        if url.path.encode() == (await get(client, "/rules")).body:
            raise Refused("rules", "no")
        return {}

    with pytest.raises(Refused):
        await get(client, "/a", before_hop=before_hop)
    assert (origin.hits("/a"), origin.hits("/b")) == (1, 0)


@pytest.mark.parametrize(("status", "expected"), [(303, ("GET", b"")), (307, ("POST", b"x"))])
async def test_post_across_a_redirect(client, origin, status, expected):
    redirect(origin, "/a", "/b", status)
    origin.page("/b")
    await get(client, "/a", post=b"x")
    assert (origin.requests[-1].method, origin.requests[-1].body) == expected


@pytest.mark.parametrize(("location", "words"), [("/", "loop"), ("file:///etc/hosts", "not a valid http")])
async def test_bad_redirects(client, origin, location, words):
    redirect(origin, "/", location)
    with pytest.raises(UpstreamError, match=words):
        await get(client, "/")


@pytest.mark.parametrize(
    ("url", "code"), [("http://nowhere.test", "dns"), ("http://site.test:81", "connect")]
)
async def test_unreachable_hosts(client, url, code):
    with pytest.raises(UpstreamError) as caught:
        await get(client, url)
    assert caught.value.code == code
    assert PUBLIC not in str(caught.value)


async def test_tls_is_verified_against_the_name(client, network, secure):
    for _ in range(2):
        assert (await get(client, "https://site.test/")).body == b"secure"
    assert len(network.dialled) == 1
    with pytest.raises(UpstreamError, match="another name"):
        await get(client, "https://other.test/")


async def test_an_untrusted_certificate(client, secure, tmp_path):
    trustme.CA().cert_pem.write_to_path(tmp_path / "ca.pem")
    with pytest.raises(UpstreamError, match="untrusted certificate"):
        await get(client, "https://site.test/")
