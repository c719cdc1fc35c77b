"""Which addresses are not public, and why."""

from ipaddress import IPv4Address, IPv6Address, ip_address, ip_network

from msgspec import Struct

# The first match names the reason, so narrower ranges come first.
_RANGES = (
    ("unspecified", "0.0.0.0/32 ::/128"),
    ("loopback", "127.0.0.0/8 ::1/128"),
    ("link_local", "169.254.0.0/16 fe80::/10 224.0.0.0/24 ff02::/16"),
    ("private", "10.0.0.0/8 172.16.0.0/12 192.168.0.0/16 fc00::/7"),  # RFC 1918, 4193
    ("multicast", "224.0.0.0/4 ff00::/8"),
    ("non_global_unicast", "255.255.255.255/32"),
    ("reserved", "0.0.0.0/8 240.0.0.0/4"),  # RFC 1122, 1112
    ("reserved", "100.64.0.0/10"),  # carrier-grade NAT, RFC 6598
    ("reserved", "192.0.2.0/24 198.51.100.0/24 203.0.113.0/24 2001:db8::/32 3fff::/20"),  # documentation
    ("reserved", "198.18.0.0/15 2001:2::/48"),  # benchmarks, RFC 2544, 5180
    ("reserved", "64:ff9b::/96 64:ff9b:1::/48"),  # NAT64, RFC 6052, 8215
    ("reserved", "192.88.99.0/24 2002::/16 2001::/32"),  # 6to4 and Teredo, RFC 7526, 3056, 4380
    ("reserved", "100::/64 2001:10::/28 2001:20::/28"),  # discard and ORCHID, RFC 6666, 4843, 7343
    ("reserved", "192.0.0.0/24 2001::/23"),  # protocol assignments, RFC 6890
    # All that is outside 2000::/3 (RFC 4291), IPv4-compatible and site-local addresses among it.
    ("reserved", "::/3 4000::/2 8000::/1"),
)
_NETWORKS = tuple((reason, ip_network(cidr)) for reason, cidrs in _RANGES for cidr in cidrs.split())

REASONS = tuple(dict.fromkeys(reason for reason, _ in _RANGES))


class AddressRange(Struct, frozen=True):
    reason: str
    """One of REASONS. Only this may reach a caller or a metric."""
    address: str
    network: str


def parse_address(text: str) -> IPv4Address | IPv6Address:
    """An IPv4-mapped address is the IPv4 address that a socket would reach. Raises ValueError."""
    address = ip_address(text)
    return (isinstance(address, IPv6Address) and address.ipv4_mapped) or address


def classify(text: str) -> AddressRange | None:
    """None for a public address."""
    address = parse_address(text)
    return next(
        (AddressRange(reason, text, str(network)) for reason, network in _NETWORKS if address in network),
        None,
    )
