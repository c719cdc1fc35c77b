import ssl
import subprocess
import sys
from datetime import UTC, datetime, timedelta

import pytest
import trio
import trustme
from cryptography.hazmat.primitives import serialization
from hypothesis import given
from hypothesis import strategies as st

from relay.cli import healthcheck
from relay.events.calls import FileRejected, SettingWarning
from relay.events.serving import CertificateLoaded, HandshakeFailed, ServerFault
from relay.server import client_hello, http, tls
from relay.settings import BadSettings, certificates, load, load_group
from relay.settings.tls import TlsSettings
from tests.server.conftest import call, modern, read_to_end, text, until
from tests.support import process

CA = trustme.CA()
ISSUER = CA.create_child_ca()
HEALTH = b"GET /health HTTP/1.1\r\nHost: x\r\nConnection: close\r\n\r\n"
YESTERDAY = datetime.now(UTC) - timedelta(days=1)


def move_date(monkeypatch, by, *modules):
    class Moved(datetime):
        @classmethod
        def now(cls, tz=None):
            return datetime.now(tz) + by

    for module in modules:
        monkeypatch.setattr(module, "datetime", Moved)


def issue(name="first.test", **options):
    leaf = ISSUER.issue_cert(name, "127.0.0.1", **options)
    return b"".join(part.bytes() for part in leaf.cert_chain_pems), leaf.private_key_pem.bytes()


def write(folder, chain, key):
    folder.mkdir(exist_ok=True)
    (folder / "tls.crt").write_bytes(chain)
    (folder / "tls.key").write_bytes(key)
    return {"MCP_TLS_CERT": str(folder / "tls.crt"), "MCP_TLS_KEY": str(folder / "tls.key")}


@pytest.fixture
def files(tmp_path):
    return write(tmp_path, *issue())


def client_context(*protocols):
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
    CA.configure_trust(context)
    if protocols:
        context.set_alpn_protocols(protocols)
    return context


def real_hello(name="first.test", *protocols):
    sent = ssl.MemoryBIO()
    with pytest.raises(ssl.SSLWantReadError):
        client_context(*protocols).wrap_bio(ssl.MemoryBIO(), sent, server_hostname=name).do_handshake()
    return sent.read()


def in_records(record, size):
    parts = (record[at : at + size] for at in range(5, len(record), size))
    return b"".join(record[:3] + len(part).to_bytes(2) + part for part in parts)


async def secured(site, context=None):
    stream = trio.SSLStream(await site.connect(), context or client_context(), server_hostname="127.0.0.1")
    await stream.do_handshake()
    return stream


async def served_name(site):
    stream = await secured(site)
    await stream.transport_stream.aclose()
    return stream.getpeercert()["subjectAltName"][0][1]


@pytest.mark.parametrize("version", [ssl.TLSVersion.TLSv1_2, ssl.TLSVersion.TLSv1_3])
async def test_a_reply_ends_with_close_notify(serving, files, version):
    context = client_context("h2", "http/1.1")
    context.maximum_version = version
    async with serving(**files) as site, await secured(site, context) as stream:
        assert stream.selected_alpn_protocol() == "http/1.1"
        await stream.send_all(HEALTH)
        # Without close_notify this raises.
        assert b"".join([chunk async for chunk in stream]).startswith(b"HTTP/1.1 200")


async def test_large_messages_both_ways(serving, files, events):
    async with serving(**files) as site:
        assert len(text(await site.post(*modern(call("big", size=3_000_000))))) >= 3_000_000
        response = await site.client.post("/", json=" " * 1_500_000)
        assert response.status_code == 413
    assert not events.of(ServerFault)


async def test_a_renewal_counts_only_when_whole(serving, files, tmp_path, events):
    chain, key = issue("second.test")
    old_key = (tmp_path / "tls.key").read_bytes()
    broken = [(chain, old_key), (chain[:-200], key), (chain, key[:100]), (b"", b"")]
    broken.append(issue("expired.test", not_after=YESTERDAY))
    async with serving(**files) as site:
        for count, pair in enumerate(broken, 1):
            write(tmp_path, *pair)
            assert [await served_name(site), await served_name(site)] == ["first.test"] * 2
            assert len(events.of(FileRejected)) == count
        (tmp_path / "tls.key").unlink()
        assert await served_name(site) == "first.test"
        write(tmp_path, chain, key)
        assert await served_name(site) == "second.test"
    assert len(events.of(CertificateLoaded)) == 2


async def test_a_kubernetes_secret_swaps_its_links(serving, tmp_path):
    def publish(name, chain, key):
        write(tmp_path / name, chain, key)
        (tmp_path / "..data_tmp").symlink_to(name)
        (tmp_path / "..data_tmp").replace(tmp_path / "..data")

    publish("..1", *issue())
    for name in ("tls.crt", "tls.key"):
        (tmp_path / name).symlink_to(f"..data/{name}")
    async with serving(MCP_TLS_CERT=f"{tmp_path}/tls.crt", MCP_TLS_KEY=f"{tmp_path}/tls.key") as site:
        publish("..2", issue("wrong.test")[0], issue()[1])
        assert await served_name(site) == "first.test"
        publish("..3", *issue("third.test"))
        assert await served_name(site) == "third.test"


async def test_an_expired_certificate_at_the_start_is_reported(serving, tmp_path, events):
    async with serving(**write(tmp_path, *issue(not_after=YESTERDAY))):
        assert "has expired" in str(events.of(SettingWarning))


async def test_an_early_certificate_waits_until_it_is_valid(serving, files, tmp_path, events, monkeypatch):
    monkeypatch.setattr(tls, "RELOAD_RETRY_SECONDS", 0)
    async with serving(**files) as site:
        write(tmp_path, *issue("early.test", not_before=YESTERDAY + timedelta(days=2)))
        assert await served_name(site) == "first.test"
        assert "not valid until" in events.of(FileRejected)[0].error
        move_date(monkeypatch, timedelta(days=2), certificates)
        # Our client's clock has not moved.
        with pytest.raises(trio.BrokenResourceError) as caught:
            await served_name(site)
        assert "not yet valid" in str(caught.value.__cause__)
    assert len(events.of(CertificateLoaded)) == 2


async def test_an_early_certificate_at_the_start_is_reported(serving, tmp_path, events):
    async with serving(**write(tmp_path, *issue(not_before=YESTERDAY + timedelta(days=2)))):
        assert "not yet valid" in str(events.of(SettingWarning))


async def test_failed_handshakes_are_logged_but_probes_are_not(serving, files, events, monkeypatch):
    async with serving(**files) as site:
        await (await site.connect()).aclose()
        async with await site.connect(HEALTH) as stream:
            assert (await read_to_end(stream)).endswith(b"This port serves HTTPS.\n")
        with pytest.raises(trio.BrokenResourceError):
            await secured(site, ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT))
        await until(lambda: len(events.of(HandshakeFailed)) == 2)
        monkeypatch.setattr(tls, "HANDSHAKE_SECONDS", 0.1)
        for start in (b"", real_hello()[:50], real_hello()):
            async with await site.connect(start) as stream:
                await read_to_end(stream)
    errors = [event.error for event in events.of(HandshakeFailed)]
    assert "https://" in errors[0]
    assert errors[2:] == ["not finished within 0.1 s"] * 3


async def test_stalled_handshakes_make_room(serving, files, monkeypatch):
    monkeypatch.setattr(http, "MAX_CONNECTIONS", 4)
    monkeypatch.setattr(tls, "HANDSHAKE_SECONDS", 600)
    async with serving(**files) as site:
        stalled = [await site.connect(b"\x16") for _ in range(8)]
        assert (await site.client.get("/health")).status_code == 200
        assert await read_to_end(stalled[0]) == b""
        for stream in stalled:
            await stream.aclose()


async def test_a_hello_split_over_records_completes_a_handshake(serving, files):
    incoming, outgoing = ssl.MemoryBIO(), ssl.MemoryBIO()
    client = client_context().wrap_bio(incoming, outgoing, server_hostname="first.test")
    with pytest.raises(ssl.SSLWantReadError):
        client.do_handshake()
    async with serving(**files) as site, await site.connect(in_records(outgoing.read(), 60)) as stream:
        async for data in stream:
            incoming.write(data)
            try:
                client.do_handshake()
                break
            except ssl.SSLWantReadError:
                pass
    assert client.version() == "TLSv1.3"


class Packets(trio.abc.ReceiveStream):
    def __init__(self, data, size):
        self.data, self.size = data, size

    async def receive_some(self, max_bytes):
        size = min(self.size, max_bytes)
        packet, self.data = self.data[:size], self.data[size:]
        return packet

    async def aclose(self):
        pass


HELLO = real_hello("Relay.Test", "acme-tls/1", "h2")


@given(st.integers(1, 600), st.integers(1, 600))
def test_a_hello_however_it_is_split(record_size, packet_size):
    wire = in_records(HELLO, record_size)
    found = trio.run(client_hello.read, Packets(wire, packet_size))
    assert found == client_hello.ClientHello("relay.test", (b"acme-tls/1", b"h2"), wire)


def test_a_damaged_hello_is_read_or_refused():
    async def refusals():
        count = 0
        for at in range(len(HELLO)):
            with pytest.raises(client_hello.BadClientHello):
                await client_hello.read(Packets(HELLO[:at] or b"x", 100))
            for byte in (b"\0", b"\xff"):
                try:
                    await client_hello.read(Packets(HELLO[:at] + byte + HELLO[at + 1 :], 100))
                except client_hello.BadClientHello:
                    count += 1
        return count

    assert trio.run(refusals) > 20


async def test_an_endless_hello_is_cut_off():
    stream = Packets(in_records(b"\x16\3\1\0\0\1\xff\xff\xff" + bytes(100_000), 1000), 1500)
    before = len(stream.data)
    with pytest.raises(client_hello.BadClientHello, match="is over"):
        await client_hello.read(stream)
    assert before - len(stream.data) <= client_hello.MAX_BYTES


@pytest.mark.parametrize(
    ("environ", "words"),
    [
        ({"MCP_TLS_KEY": "k"}, "both or neither"),
        ({"MCP_TLS_CERT": "/absent", "MCP_TLS_KEY": "k"}, "cannot read /absent"),
        ({"MCP_TLS_CERT": "c", "MCP_TLS_KEY": "k", "MCP_TLS_ACME_CACHE_DIR": "d"}, "keep one kind"),
        ({"MCP_TLS_ACME_EMAIL": "a@b.test"}, "MCP_TLS_ACME_DOMAINS: required"),
        ({"MCP_TLS_ACME_DOMAIN": "a.test"}, "MCP_TLS_ACME_DOMAIN: no such setting"),
        ({"MCP_PORT": "443", "MCP_TLS_ENABLED": "true"}, "MCP_TLS_ENABLED: no such setting"),
        ({"MCP_TLS_ACME_DOMAINS": ","}, "from 1 to"),
        ({"MCP_TLS_ACME_DOMAINS": "*.a.test"}, "wildcard"),
        ({"MCP_TLS_ACME_DOMAINS": "../a"}, "expected a host name"),
        ({"MCP_TLS_ACME_DOMAINS": "a.test:443"}, "expected a host name"),
        ({"MCP_TLS_ACME_DOMAINS": "127.0.0.1"}, "no IP address"),
        ({"MCP_TLS_ACME_EMAIL": "Ann <a@b.test>"}, "one plain address"),
        ({"MCP_TLS_ACME_DIRECTORY": "http://ca.test"}, "https://"),
        ({"MCP_TLS_ACME_CA_ROOTS": __file__}, "PEM certificates"),
    ],
)
def test_bad_settings(environ, words):
    with pytest.raises(BadSettings, match=words):
        load(environ)


def test_files_as_people_save_them(tmp_path):
    chain, key = issue()
    locked = serialization.load_pem_private_key(key, None).private_bytes(
        serialization.Encoding.PEM,
        serialization.PrivateFormat.PKCS8,
        serialization.BestAvailableEncryption(b"secret"),
    )
    windows = [pem.decode().replace("\n", "\r\n").encode("utf-8-sig") for pem in (chain, key)]
    for pair in (windows, (key + chain, key + chain), (b"subject=x\n\n" + chain.strip(), key.strip())):
        assert load_group(TlsSettings, write(tmp_path, *pair)).certificate
    for pair, words in [
        ((key, chain), "holds no PEM certificate"),
        ((chain, issue()[1]), "is not the key of"),
        ((chain, issue(key_type=trustme.KeyType.RSA)[1]), "is not the key of"),
        ((chain, locked), "passphrase"),
        ((chain.decode().encode("utf-16"), key), "UTF-16"),
    ]:
        with pytest.raises(BadSettings, match=words):
            load_group(TlsSettings, write(tmp_path, *pair))


def test_the_probe_follows_to_https(files, tmp_path, capsys):
    CA.cert_pem.write_to_path(tmp_path / "ca.pem")
    with process.serving_http(**files) as served:
        environ = files | {"MCP_PORT": str(served.port)}
        assert healthcheck.main(environ) == 1
        assert "MCP_TLS_HEALTHCHECK_INSECURE" in capsys.readouterr().err
        assert healthcheck.main(environ | {"SSL_CERT_FILE": "/absent"}) == 1
        assert "not a readable PEM file" in capsys.readouterr().err
        assert healthcheck.main(environ | {"MCP_TLS_HEALTHCHECK_INSECURE": "True"}) == 0
        assert process.run("--healthcheck", **environ, SSL_CERT_FILE=tmp_path / "ca.pem").returncode == 0


def test_the_server_loads_no_acme_code_unasked():
    code = "import sys, relay.server.http; sys.exit('relay.server.acme' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", code]).returncode == 0
