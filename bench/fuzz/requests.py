"""What callers and operators send: URLs, ClientHellos, tool arguments, settings and their files."""

import json
import socket
import ssl
import tempfile
from contextlib import suppress
from functools import cache
from ipaddress import ip_address
from pathlib import Path
from typing import Any
from urllib.parse import urlsplit

import h11
import msgspec

from bench.fuzz.target import Target, seeds, texts
from relay.errors import BadArgument
from relay.policy.addresses import classify, parse_address
from relay.policy.credentials import holds_secret
from relay.policy.mentions import names_in, onward_sites, sites_of
from relay.policy.payload import decoded, opaque_bytes, unescaped
from relay.policy.sites import site_of
from relay.policy.urls import parse_url, redact
from relay.server import client_hello, messages
from relay.settings import BadSettings, load, tokens
from relay.settings.domains import parse_domains
from relay.settings.parse import read_file
from relay.tools import citations, crawl, read, research, search, sources
from relay.tools.arguments import Arguments, Signature


def url(data: bytes) -> None:
    text, reference = texts(data, 2)
    assert "hunter2" not in redact(f"see https://user:hunter2@{text.replace('hunter2', '')}")
    redact(text)
    with suppress(BadArgument):
        base = parse_url(text)
        for each in (base, parse_url(reference, base)):
            assert parse_url(str(each)) == msgspec.structs.replace(each, credentials=None)
            h11.Request(method="GET", target=each.target, headers=[("host", each.authority)])
            # A proxy or a renderer reads the URL a second time, and must come to the same place.
            again = urlsplit(str(each))
            assert (again.hostname, again.port or each.port, again.username) == (each.host, each.port, None)
            _check_host(each.host)
            target = unescaped(each.target)
            assert opaque_bytes(target) <= len(target)
            holds_secret(" ".join([target, *decoded(target)]))
            onward_sites(target)
            if "." in each.host and each.host[0].isalnum() and each.host[-1].isalnum():
                assert site_of(each.host) in {
                    site for name in names_in(f"See {each} now") for site in sites_of(name)
                }


def _check_host(host: str) -> None:
    """Whatever a resolver would take for an address without asking DNS, we must take for that address."""
    try:
        dialled = ip_address(
            socket.inet_pton(socket.AF_INET6, host) if ":" in host else socket.inet_aton(host)
        )
    except OSError:
        assert ":" not in host
        return
    assert ip_address(host) == dialled
    address = parse_address(host)
    assert classify(host) or (address.is_global and not address.is_multicast)


class _Arriving:
    def __init__(self, data: bytes, step: int) -> None:
        self._data, self._step = data, step

    async def receive_some(self, most: int) -> bytes:
        size = min(most, self._step)
        piece, self._data = self._data[:size], self._data[size:]
        return piece


def _read_hello(data: bytes, step: int) -> tuple[str, tuple[bytes, ...]] | None:
    try:
        # The stream never waits, so the coroutine ends at its first step.
        client_hello.read(_Arriving(data, step)).send(None)
    except StopIteration as done:
        assert done.value is None or data.startswith(done.value.raw)
        return done.value and (done.value.server_name, done.value.protocols)
    except client_hello.BadClientHello:
        return None
    raise AssertionError("it waited")


def tls_hello(data: bytes) -> None:
    ours, names = _read_hello(data, len(data)), []
    assert ours == _read_hello(data, 7)
    context, incoming = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER), ssl.MemoryBIO()
    context.sni_callback = lambda _, name, __: names.append(name)
    # Python's own callback cannot decode any other name.
    if ours is None or ours[0].isascii():
        incoming.write(data)
        with suppress(ssl.SSLError):
            context.wrap_bio(incoming, ssl.MemoryBIO(), server_side=True).do_handshake()
    if names and ours:
        assert ours[0] == (names[0] or "").lower().removesuffix(".")


def _real_hello() -> bytes:
    context, outgoing = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT), ssl.MemoryBIO()
    context.set_alpn_protocols(["http/1.1", "acme-tls/1"])
    with suppress(ssl.SSLWantReadError):
        context.wrap_bio(ssl.MemoryBIO(), outgoing, server_hostname="Relay.example").do_handshake()
    return outgoing.read()


@cache
def _signatures() -> list[Signature[Any]]:
    members = (
        each for tools in (citations, crawl, read, research, search, sources) for each in vars(tools).values()
    )
    kinds = dict.fromkeys(each for each in members if isinstance(each, type) and issubclass(each, Arguments))
    return [Signature(kind) for kind in kinds]


def arguments(data: bytes) -> None:
    with suppress(messages.Malformed):
        messages.decode(data)
    try:
        given = messages.decode(b'{"jsonrpc":"2.0","id":1,"method":"m","params":%b}' % data).params or {}
    except messages.Malformed as error:
        msgspec.json.encode(error.reply)
        return
    for signature in _signatures():
        try:
            decoded, _ = signature.decode(given)
        except BadArgument as error:
            error.message.encode()
            continue
        plain = json.loads(msgspec.json.encode(decoded))
        for name, rules in signature.schema["properties"].items():
            if rules["type"] == "integer" and plain[name]:
                assert rules.get("minimum", 0) <= plain[name] <= rules.get("maximum", plain[name])


@cache
def _names() -> list[str]:
    """Less those that name a file, which would have the fuzzer open whatever path it made up."""
    rows = (row for group in load({}).groups() for row in group.rows().values())
    files = ("_FILE", "_CERT", "TLS_KEY", "_ROOTS", "_CREDS", "_DIR")
    return [row.names[0] for row in rows if not row.names[0].endswith(files)]


def settings(data: bytes) -> None:
    # The environment holds no zero byte, and Python gives bytes that are not UTF-8 as lone surrogates.
    lines = data.replace(b"\0", b"").decode(errors="surrogateescape").split("\n")
    pairs = dict(line.partition("=")[::2] for line in lines)
    environ = {name: value for name, value in pairs.items() if name in _names()}
    try:
        loaded = load(environ)
    except BadSettings as error:
        assert error.problems
        return
    for group in loaded.groups():
        list(group.warnings())


def files(data: bytes) -> None:
    with tempfile.NamedTemporaryFile() as file:
        path = Path(file.name)

        def meaning(saved: bytes) -> object:
            path.write_bytes(saved)
            try:
                domains: object = parse_domains(read_file(path)).always.block.places
            except ValueError as error:
                domains = str(error)
            for name in ("FENCE_SIGNING_KEY_FILE", "NATS_CREDS"):
                with suppress(BadSettings):
                    load({name: file.name, "NATS_URL": "nats://127.0.0.1"})
            return domains, tokens.read(path)

        meaning(data)
        text = data.decode(errors="ignore").replace("\r", "").lstrip("\ufeff\0")
        assert meaning(text.encode()) == meaning(text.replace("\n", "\r\n").encode("utf-16"))


_VALUES = (
    "1",
    "true",
    "90s",
    "http://u:p@host.example:8080/a",
    "a.example:80,[::1]:80",
    "10.0.0.0/8:80",
    "a=b",
)

TARGETS = {
    "url": Target(
        url,
        seeds(
            ("https://u:p@Bücher.example:8443/a/../b?q=1&to=http://b.example/#f", "../c?d"),
            ("http://0x7f.1/", "//[::ffff:10.0.0.1]:80/"),
            ("example.com/a%2e/%2E%2e", "https:\\\\other.example"),
        ),
        "http:// https: // \\ @ : [ ] :: ::ffff: %2e %00 %25 .. 0x 。 ． ß ① ／ ＠ "
        "\xad xn-- ? # 127.0.0.1 65535",
    ),
    "hello": Target(tls_hello, [_real_hello()], "\x16\x03\x01 \x00\x00 \x00\x10"),
    "arguments": Target(
        arguments,
        seeds(
            '{"query":"a","num_results":"5","engines":["a","b"],"time_range":"Day","safesearch":1.0}',
            '{"url":"a.example","pages":"[1,\\"3-4\\"]","max_chars":1e9,"start_index":0,"outline":"true"}',
            '{"citations":"[{\\"url\\":\\"a\\",\\"quote\\":5}]","since_seq":null}',
        ),
        'null true "" [] {} 1e999 -1 "nan" "inf" "1e400" \\ud800 99999999999999999999999 '
        '"query": "url": "pageno":',
    ),
    "settings": Target(
        settings,
        seeds(*(f"{name}={_VALUES[n % len(_VALUES)]}" for n, name in enumerate(_names()))),
        " ".join(
            [*(f"{name}=" for name in _names()), *_VALUES, "nan inf ٣ ² ~ [ ] %zz * rediss:// socks5://"]
        ),
    ),
    "files": Target(
        files,
        seeds(
            f"# Staff\nalice:{'a' * 32}\n\nbob: {'b' * 40} # away\n",
            '{"block":["a.example/x"],\n"tier_skip":{"b.example":["tier1"]},"profiles":{"p":{"boost":[]}}}',
            f"-----BEGIN PRIVATE KEY-----\nMC4CAQAwBQYDK2VwBCIEI{'A' * 43}\n-----END PRIVATE KEY-----\n",
        ),
        '"boost" "llms_txt" null [] {} \\ud800 \ufeff 1e999 : # -----BEGIN -----END NATS '
        "USER JWT NKEY SEED-----",
    ),
}
