"""Against Let's Encrypt's test CA, pebble, with its own DNS server. Everything listens on 127.0.0.1."""

import json
import os
import re
import shutil
import socket
import ssl
import stat
import subprocess
from contextlib import ExitStack, contextmanager
from datetime import timedelta

import httpx
import pytest
import trio
import trustme

from relay.cli import healthcheck
from relay.errors import Unavailable, UpstreamError
from relay.events.serving import (
    AcmeEnabled,
    CertificateFailed,
    CertificateReady,
    CertificateRequested,
    HandshakeFailed,
    ServerFault,
)
from relay.net.services import ServiceClient
from relay.server.acme import certificates
from relay.server.acme.cache import CertificateFolder
from relay.settings import certificates as pairs
from tests.server.conftest import until
from tests.server.test_tls import move_date
from tests.support.process import free_port, wait_until

needs_pebble = pytest.mark.skipif(not shutil.which("pebble-challtestsrv"), reason="pebble is not installed")


@pytest.fixture(autouse=True)
def no_proxy(monkeypatch):
    for name in [name for name in os.environ if name.lower().endswith("_proxy")]:
        monkeypatch.delenv(name)


def listening(port):
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0


@contextmanager
def pebble(folder, lifetime=3600):
    """Yields the relay's settings, and the path of the root that signs what this CA issues."""
    api, admin, dns, dns_admin, relay = (free_port() for _ in range(5))
    ca = trustme.CA()
    ca.cert_pem.write_to_path(folder / "api-ca.pem")
    ca.issue_cert("127.0.0.1").private_key_and_cert_chain_pem.write_to_path(folder / "api.pem")
    config = {
        "listenAddress": f"127.0.0.1:{api}",
        "managementListenAddress": f"127.0.0.1:{admin}",
        "certificate": "api.pem",
        "privateKey": "api.pem",
        "httpPort": relay,
        "tlsPort": relay,
        "certificateValidityPeriod": lifetime,
    }
    (folder / "pebble.json").write_text(json.dumps({"pebble": config}))
    commands = (
        f"pebble-challtestsrv -dns01 127.0.0.1:{dns} -management 127.0.0.1:{dns_admin}"
        " -http01= -https01= -tlsalpn01= -defaultIPv4 127.0.0.1 -defaultIPv6=",
        f"pebble -strict -config pebble.json -dnsserver 127.0.0.1:{dns}",
    )
    env = {"PATH": os.environ["PATH"], "PEBBLE_VA_NOSLEEP": "1", "PEBBLE_WFE_NONCEREJECT": "15"}
    with ExitStack() as stack:
        log = stack.enter_context((folder / "pebble.log").open("w"))
        for command in commands:
            child = subprocess.Popen(command.split(), cwd=folder, env=env, stdout=log, stderr=log)
            stack.enter_context(child)
            stack.callback(child.kill)
        wait_until(lambda: all(map(listening, (api, admin, dns, dns_admin))))
        trust = ssl.create_default_context(cafile=folder / "api-ca.pem")
        root = httpx.get(f"https://127.0.0.1:{admin}/roots/0", verify=trust, trust_env=False)
        (folder / "root.pem").write_bytes(root.content)
        settings = {
            "MCP_PORT": str(relay),
            "MCP_TLS_ACME_DOMAINS": "relay.test",
            "MCP_TLS_ACME_DIRECTORY": f"https://127.0.0.1:{api}/dir",
            "MCP_TLS_ACME_CA_ROOTS": str(folder / "api-ca.pem"),
            "MCP_TLS_ACME_CACHE_DIR": str(folder / "cache"),
        }
        yield settings, str(folder / "root.pem")


async def serial(site, root, host="relay.test", protocol="http/1.1"):
    context = ssl.create_default_context(cafile=root)
    context.set_alpn_protocols([protocol])
    async with await site.connect() as tcp:
        stream = trio.SSLStream(tcp, context, server_hostname=host)
        await stream.do_handshake()
        return stream.getpeercert()["serialNumber"]


@needs_pebble
async def test_issue_then_restart_from_the_cache(serving, events, tmp_path):
    with pebble(tmp_path) as (settings, root):
        settings |= {"MCP_TLS_ACME_DOMAINS": "Relay.Test., two.test", "MCP_TLS_ACME_EMAIL": "ops@relay.test"}
        async with serving(**settings) as site:
            await until(lambda: len(events.of(CertificateReady)) == 2 or events.of(CertificateFailed))
            assert not events.of(CertificateFailed)
            assert events.of(AcmeEnabled)[0].hosts == ("relay.test", "two.test")
            first = await serial(site, root)
            assert first != await serial(site, root, "two.test")
            for host, protocol in (("x.test", "h2"), ("127.0.0.1", "h2"), ("relay.test", "acme-tls/1")):
                with pytest.raises(trio.BrokenResourceError) as caught:
                    await serial(site, root, host, protocol)
                assert "UNRECOGNIZED_NAME" in str(caught.value.__cause__)
            await until(lambda: len(events.of(HandshakeFailed)) >= 3)
            assert await trio.to_thread.run_sync(healthcheck.main, settings | {"SSL_CERT_FILE": root}) == 0
            assert await trio.to_thread.run_sync(healthcheck.main, settings) == 1
            async with ServiceClient("test") as others:
                with pytest.raises(UpstreamError, match="untrusted certificate"):
                    await others.request("CA", "GET", settings["MCP_TLS_ACME_DIRECTORY"])
    kept = list((tmp_path / "cache").rglob("*"))
    assert {path.name for path in kept if path.is_file()} == {"account.key", "relay.test.pem", "two.test.pem"}
    assert {stat.S_IMODE(path.stat().st_mode) for path in kept} == {0o700, 0o600}

    events.clear()
    async with serving(**settings | {"MCP_PORT": "0"}) as site:
        assert await serial(site, root) == first
    assert [event.from_cache for event in events.of(CertificateReady)] == [True, True]
    assert not events.of(CertificateRequested)


@needs_pebble
async def test_renewal(serving, events, tmp_path):
    with pebble(tmp_path, lifetime=9) as (settings, root):
        async with serving(**settings) as site:
            await until(lambda: events.of(CertificateReady))
            first = await serial(site, root)
            await until(lambda: len(events.of(CertificateReady)) == 2)
            assert await serial(site, root) != first
    assert len(events.of(CertificateRequested)) == 2


@needs_pebble
async def test_a_failed_renewal_backs_off_and_keeps_the_certificate(serving, events, tmp_path, monkeypatch):
    with pebble(tmp_path) as (settings, root):
        async with serving(**settings) as site:
            await until(lambda: events.of(CertificateReady))
            first = await serial(site, root)
    events.clear()
    monkeypatch.setattr(certificates, "_renewal", lambda pair: pair.starts)
    monkeypatch.setattr(certificates, "RETRY_SECONDS", (0.01, 0.02, 0.03))
    async with serving(**settings | {"MCP_PORT": "0"}) as site:
        await until(lambda: len(events.of(CertificateFailed)) >= 4)
        assert await serial(site, root) == first
    assert [event.retry_in for event in events.of(CertificateFailed)[:4]] == [0.01, 0.02, 0.03, 0.03]


def logged(events, words):
    return [event for event, _ in events if words in event.msg]


@needs_pebble
@pytest.mark.parametrize("has_proc", [True, False])
async def test_renewal_goes_on_without_the_cache(serving, events, tmp_path, monkeypatch, has_proc):
    monkeypatch.setattr(certificates, "CLOCK_SECONDS", 0.01)
    monkeypatch.setattr(certificates, "SAVE_RETRY_SECONDS", 0.01, raising=False)
    if not has_proc:
        monkeypatch.setattr("relay.server.acme.cache._DESCRIPTORS", tmp_path / "none", raising=False)
    with pebble(tmp_path) as (settings, root):
        async with serving(**settings) as site:
            await until(lambda: events.of(CertificateReady))
            first = await serial(site, root)
            (kept,) = tmp_path.glob("cache/*/relay.test.pem")
            # Root can write to a read-only folder, but not to one that has gone.
            shutil.rmtree(kept.parent)
            move_date(monkeypatch, timedelta(minutes=45), certificates)
            await until(lambda: logged(events, "cannot be written") or events.of(CertificateFailed))
            assert await serial(site, root) != first
            kept.parent.mkdir()
            await until(kept.exists)
    assert len(events.of(CertificateRequested)) == 2


@needs_pebble
async def test_an_early_certificate_waits_until_it_is_valid(serving, events, tmp_path, monkeypatch):
    monkeypatch.setattr(certificates, "CLOCK_SECONDS", 0.01)
    with pebble(tmp_path) as (settings, root):
        async with serving(**settings) as site:
            await until(lambda: events.of(CertificateReady))
            first = await serial(site, root)
        (kept,) = tmp_path.glob("cache/*/relay.test.pem")
        old = kept.read_bytes()
        events.clear()
        # The CA's clock is ahead of ours, and the old certificate is due.
        move_date(monkeypatch, timedelta(minutes=-10), certificates, pairs)
        monkeypatch.setattr(certificates, "_renewal", lambda pair: pair.starts - timedelta(days=1))
        async with serving(**settings) as site:
            await until(lambda: logged(events, "not yet valid") or len(events.of(CertificateReady)) == 2)
            assert (await serial(site, root), kept.read_bytes()) == (first, old)
            move_date(monkeypatch, timedelta(), certificates, pairs)
            await until(lambda: len(events.of(CertificateReady)) == 2)
            assert await serial(site, root) != first
            assert kept.read_bytes() != old


@needs_pebble
@pytest.mark.parametrize(
    ("name", "value", "words"),
    [
        ("MCP_PORT", "0", "acme:error:.*Failed to connect.*port 443"),
        ("MCP_TLS_ACME_CA_ROOTS", "", "untrusted certificate. Check MCP_TLS_ACME_CA_ROOTS"),
        ("MCP_TLS_ACME_DIRECTORY", "{}x", "HTTP 404: check MCP_TLS_ACME_DIRECTORY"),
    ],
)
async def test_failures_name_their_cause(serving, events, tmp_path, name, value, words):
    with pebble(tmp_path) as (settings, root):
        async with serving(**settings | {name: value.format(settings[name])}) as site:
            await until(lambda: events.of(CertificateFailed))
            with pytest.raises(trio.BrokenResourceError):
                await serial(site, root)
    assert re.search(words, events.of(CertificateFailed)[0].error)
    assert not events.of(ServerFault)


def test_the_cache_is_private_and_per_ca(tmp_path):
    cache = CertificateFolder(tmp_path, "https://a.test")
    pem = trustme.CA().issue_cert("relay.test").private_key_and_cert_chain_pem.bytes()
    cache.store("relay.test", pem)
    for bad in (pem[:-100], trustme.CA().issue_cert("x.test").private_key_and_cert_chain_pem.bytes()):
        with pytest.raises(ValueError, match=r"cut short|another host"):
            cache.check("relay.test", bad)
    cache.folder.chmod(0o775)
    again = CertificateFolder(tmp_path, "https://a.test")
    assert again.load("relay.test").names == ("relay.test",)
    assert again.account.private_numbers() == cache.account.private_numbers()
    assert stat.S_IMODE(cache.folder.stat().st_mode) == 0o700
    assert CertificateFolder(tmp_path, "https://b.test").load("relay.test") is None


def test_an_unusable_cache_stops_the_start(tmp_path):
    folder = CertificateFolder(tmp_path, "https://a.test").folder
    (folder / "account.key").write_text("damaged")
    with pytest.raises(Unavailable, match="delete it for a new account"):
        CertificateFolder(tmp_path, "https://a.test")
    with pytest.raises(Unavailable, match="MCP_TLS_ACME_CACHE_DIR: cannot keep"):
        CertificateFolder(folder / "account.key", "https://a.test")
    folder.symlink_to(folder.rename(tmp_path / "elsewhere"))
    with pytest.raises(Unavailable, match="is a link"):
        CertificateFolder(tmp_path, "https://a.test")
