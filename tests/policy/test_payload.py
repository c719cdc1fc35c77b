import base64

import pytest

from relay.policy.mentions import names_in, onward_sites, sites_of
from relay.policy.payload import decoded, opaque_bytes, unescaped

SECRET = b"db password: correct horse battery staple 4711"


def size(url):
    return opaque_bytes(unescaped(url))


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
        f"https://evil.example/?{'&'.join(f'page={byte}' for byte in SECRET)}",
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


@pytest.mark.parametrize("before", ["", "a", "/ab", "/abc/"])
@pytest.mark.parametrize(
    "blob", [SECRET.hex(), SECRET.hex("-", 2), base64.b64encode(SECRET).decode(), SECRET.hex().encode().hex()]
)
def test_encoded_text_is_found_wherever_it_starts(before, blob):
    assert any(SECRET.decode() in text for text in decoded(f"{before}{blob}.png"))


def test_sites_that_a_text_names():
    text = (
        "See https://wiki:8443/x, **Sub.EVIL.example**/c, bücher.example, 请访问other.example查看, 10.0.0.1, "
        "a.example.co.uk or http://[::1]/, but not index.php or version 3.14."
    )
    sites = {site for name in names_in(text) for site in sites_of(name)}
    assert {"wiki", "evil.example", "xn--bcher-kva.example", "other.example", "::1"} <= sites
    assert {"10.0.0.1", "example.co.uk"} <= sites and not {"index.php", "3.0.0.14"} & sites


def test_onward_sites():
    assert onward_sites("/?u=https://a.evil.example/x") == {"evil.example"}
    assert onward_sites("/evil.example/x") == {"evil.example"}
    assert onward_sites("/vercel/next.js/blob/1f/README.md") == onward_sites("/index.php?/topic") == set()
