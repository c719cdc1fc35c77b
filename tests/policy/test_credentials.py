import pytest

from relay.policy.credentials import without_credentials

SECRET = "S3cr3t0123456789abcdefXYZ"
NAMES = """
access_token token TOKEN private_token authToken api_key apikey api-key key client_secret password
user[password] user%5Bpassword%5D access%5Ftoken sig Signature X-Amz-Signature X-Amz-Credential
X-Amz-Security-Token X-Goog-Signature AWSAccessKeyId subscription-key code auth jwt PHPSESSID rlkey
SAMLResponse __token__ tempauth
"""
ORDINARY = """
q=access_token keyword=secret author=ann design=modern monkey=Baboon1234 key=title key=PROJ-1234
sort_key=created_at code=US code=SUMMER2024 country_code=DE pageToken=CAoQAA0123456789 max_tokens=100
token_type=bearer token= session=2024-spring v=dQw4w9WgXcQ id=0123456789abcdef0123456789abcdef
X-Amz-Expires=3600 X-Amz-SignedHeaders=host
"""


@pytest.mark.parametrize("name", NAMES.split())
def test_a_credential_goes_and_its_neighbours_stay(name):
    url = f"https://a.example/x?q=tides&{name}={{}}&page=2"
    assert without_credentials(url.format(SECRET)) == url.format("[redacted]")


@pytest.mark.parametrize(
    ("text", "secret"),
    [
        ("https://a.example/?password={}", "abc"),
        (r"https:\/\/a.example\/?a=1\u0026token={}", SECRET),
        (r"https://a.example/?token\u003d{}", SECRET),
        ("a.example?key={}", "SECRET"),
        ("https://a.example/#access_token={}&state=1", SECRET),
        ("https://a.example/x;jsessionid={}?q=1", SECRET),
        ("https://a.example/?a=1&amp;token={}&amp;b=2", "a;b?c"),
        ("https://a.example/?next=https://b.example/?token={}&b=2", SECRET),
        ("https://a.example/?next=https%3A%2F%2Fb%2F%3Ftoken%3D{}%26page%3D2&c=3", "a%2526b"),
        ("https://a.example/?u=x%253Fsig%253D{}%2526page%253D2", SECRET),
        ("{{'url': 'https://a.example/?token={}', 'n': 1}}", SECRET),
        ("Could not read https://a.example/?sig={}. Try again.", "ab%2Fc+d=="),
        ("https://a.example/files/{}/a.pdf", "eyJhbGciOiJIUzI1NiJ9.eyJzdWIiOiIxIn0.c2ln"),
        ("https://a.example/?t={}", "ghp_" + "a" * 36),
        ("https://hooks.slack.com/services/T0/B0/{}", SECRET),
    ],
)
def test_wherever_it_stands(text, secret):
    clean = text.format("[redacted]")
    assert without_credentials(text.format(secret)) == without_credentials(clean) == clean


@pytest.mark.parametrize("query", ORDINARY.split())
def test_ordinary_parameters_stay(query):
    assert without_credentials(f"https://a.example/?{query}") == f"https://a.example/?{query}"
