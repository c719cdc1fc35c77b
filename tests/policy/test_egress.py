import pytest

from relay.policy.addresses import classify
from relay.policy.egress import Egress
from relay.policy.urls import parse_url
from relay.settings import BadSettings, load_group
from relay.settings.egress import EgressSettings

BLOCKED = {
    "loopback": "127.9.9.9 ::1 ::ffff:127.0.0.1",
    "link_local": "169.254.1.1 fe80::1 fe80::1%lo 224.0.0.1",
    "private": "10.0.0.1 172.31.255.255 192.168.0.1 fd00::1 ::ffff:a00:1",
    "unspecified": "0.0.0.0 ::",
    "multicast": "239.1.1.1 ff0e::1",
    "non_global_unicast": "255.255.255.255",
    "reserved": "0.1.1.1 100.64.0.1 192.0.0.1 192.0.2.1 198.51.100.1 203.0.113.1 192.88.99.1 198.19.0.1 "
    "240.0.0.1 64:ff9b::1 64:ff9b:1::1 100::1 2001::1 2001:2::1 2001:10::1 2001:20::1 2001:db8::1 2002::1 "
    "::127.0.0.1 ::ffff:0:a00:1 fec0::1",
}


@pytest.mark.parametrize("reason", BLOCKED)
def test_blocked_addresses_have_a_reason(reason):
    assert {classify(address).reason for address in BLOCKED[reason].split()} == {reason}


@pytest.mark.parametrize(
    "address", ["172.32.0.1", "100.128.0.1", "::ffff:11.0.0.1", "2600::1", "2001:200::1"]
)
def test_public_addresses(address):
    assert classify(address) is None


def test_allow_lists_are_exact_in_host_and_port():
    environ = {
        "FETCH_ALLOWED_HOSTS": "Wiki.Corp.:443, [FD00:0::1]:81,",
        "FETCH_ALLOWED_CIDRS": "10.1.2.0/24:80",
    }
    egress = Egress(load_group(EgressSettings, environ))
    named = ["wiki.corp", "[fd00::1]:81", "http://wiki.corp", "a.wiki.corp"]
    assert [egress.names_host(parse_url(text)) for text in named] == [True, True, False, False]
    assert egress.block(parse_url("http://x"), ["10.1.2.3", "::ffff:10.1.2.4"]) is None
    assert egress.block(parse_url("http://x"), ["10.1.2.3", "10.1.3.3"]).address == "10.1.3.3"
    assert egress.block(parse_url("https://x"), ["10.1.2.3"]).reason == "private"


@pytest.mark.parametrize(
    ("name", "values"),
    [
        (
            "FETCH_ALLOWED_HOSTS",
            "wiki wiki: wiki:0 wiki:70000 https://me:hunter2@wiki:443 *.corp:443 fd00::1:80",
        ),
        (
            "FETCH_ALLOWED_CIDRS",
            "10.0.0.0/8 10.0.0.1:80 0.0.0.0/0:80 ::/0:80 ::ffff:0:0/96:80 10.0.0.0/33:80",
        ),
        ("FETCH_PROXY", "proxy:3128 ftp://me:hunter2@proxy http://me:hunter2@proxy:x http://proxy/a.pac"),
        ("FETCH_PROXY_ALL", "true"),
    ],
)
def test_bad_settings_stop_the_start(name, values):
    for value in values.split():
        with pytest.raises(BadSettings, match=name) as caught:
            load_group(EgressSettings, {name: value})
        assert "hunter2" not in str(caught.value)


def test_widening_is_warned_of():
    assert not list(load_group(EgressSettings, {}).warnings())
    environ = {"FETCH_ALLOWED_CIDRS": "169.254.0.0/16:80", "FETCH_PROXY": "http://p", "FETCH_PROXY_ALL": "1"}
    size, sensitive, _, delegated = load_group(EgressSettings, environ).warnings()
    assert "65536" in size
    assert "metadata" in sensitive
    assert "FETCH_PROXY_ALL" in delegated
