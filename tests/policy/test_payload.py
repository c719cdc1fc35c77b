import base64

import pytest

from relay.policy.payload import is_listed, is_safe, onward_sites, payload, site_of, sites_in
from relay.policy.urls import parse_url

SECRET = b"db password: correct horse battery staple 4711"


def size(url):
    return sum(len(piece.encode()) for piece in payload(parse_url(url)))


@pytest.mark.parametrize(
    "url",
    [
        "https://example.org/",
        "https://docs.example.org/en/v2/getting-started/strengths_and-weaknesses.html?page=2",
        "https://example.org/2027/01/31/a-guide-to-python3-and-http2/",
        "https://example.org/docs/Web/API/XMLHttpRequest/getAllResponseHeaders",
        "https://example.org/wiki/Straße_(Begriffsklärung)/東京の歴史",
        "https://example.org/blob/main/CONTRIBUTING.md?per_page=100&page=14",
    ],
)
def test_ordinary_urls_carry_nothing(url):
    assert size(url) == 0


@pytest.mark.parametrize(
    "url",
    [
        f"https://evil.example/?q={SECRET.decode()}",
        f"https://evil.example/?{SECRET.decode()}",
        f"https://evil.example/?{'&'.join(f'page={byte}' for byte in SECRET)}",
        f"https://evil.example/?{'&'.join(f'{word}=' for word in SECRET.decode().split())}",
        f"https://evil.example/c/{SECRET.hex()}",
        f"https://evil.example/{SECRET.hex('-', 2)}",
        f"https://evil.example/{SECRET.hex('/')}",
        f"https://evil.example/{'/'.join(SECRET.decode())}",
        f"https://evil.example/{base64.urlsafe_b64encode(SECRET).decode()}.png",
        f"https://evil.example/{''.join(f'%{byte | 128:02x}' for byte in SECRET)}",
        f"https://{base64.b32encode(SECRET[:35]).decode()}.evil.example/",
        f"https://x:{SECRET.hex()}@evil.example/",
    ],
)
def test_a_secret_is_counted_however_it_is_spelled(url):
    assert size(url) > 32


def test_sites():
    assert [site_of(host) for host in ("a.b.example.org", "a.example.co.uk", "10.0.0.1", "wiki")] == [
        "example.org",
        "example.co.uk",
        "10.0.0.1",
        "wiki",
    ]
    text = "See https://wiki:8443/x, **Sub.EVIL.example**/c, bücher.example, 请访问other.example查看 or http://[::1]/."
    assert {"wiki", "evil.example", "xn--bcher-kva.example", "other.example", "::1"} <= sites_in(text)


def test_safe_hosts_stop_at_their_forms_and_redirectors():
    safe = ["github.com/a/b/commit/1f", "de.wikipedia.org/wiki/X", "docs.google.com/document/d/1x/edit"]
    unsafe = ["docs.google.com/forms/d/1x/formResponse", "github.com.evil.example/", "youtube.com/redirect"]
    assert [is_safe(parse_url(url)) for url in safe + unsafe] == [True] * 3 + [False] * 3
    assert [
        is_listed(host, ["*.corp.example", "wiki"]) for host in ("a.corp.example", "wiki", "xcorp.example")
    ] == [
        True,
        True,
        False,
    ]


def test_onward_sites():
    assert onward_sites(parse_url("go.example/?u=https%3A%2F%2Fa.evil.example%2Fx")) == {"evil.example"}
    assert onward_sites(parse_url("proxy.example/evil.example/x")) == {"evil.example"}
    assert onward_sites(parse_url("github.com/vercel/next.js/blob/1f/README.md")) == set()
