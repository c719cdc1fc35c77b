import pytest

from relay.policy.sites import same_site, site_of


@pytest.mark.parametrize(
    ("host", "site"),
    [
        ("www.example.com", "example.com"),
        ("a.b.example.co.uk", "example.co.uk"),
        ("docs.alice.github.io", "alice.github.io"),
        ("www.example.xn--55qx5d.cn", "example.xn--55qx5d.cn"),
        ("wiki.corp.internal", "corp.internal"),
        ("co.uk", "co.uk"),
        ("intranet", "intranet"),
        ("192.0.2.1", "192.0.2.1"),
        ("2001:db8::1", "2001:db8::1"),
    ],
)
def test_a_site_is_the_registrable_domain(host, site):
    assert site_of(host) == site


@pytest.mark.parametrize(
    ("host", "other", "same"),
    [
        ("www.example.com", "id.example.com", True),
        ("example.com", "example.org", False),
        ("one.co.uk", "two.co.uk", False),
        ("alice.github.io", "bob.github.io", False),
        ("github.io", "bob.github.io", False),
        ("192.0.2.1", "198.51.2.1", False),
    ],
)
def test_hosts_share_a_site_only_under_one_owner(host, other, same):
    assert same_site(host, other) is same
