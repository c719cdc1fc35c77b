"""Where a download may go, and by which road."""

from collections.abc import Sequence

from relay.policy.addresses import AddressRange, classify, parse_address
from relay.policy.urls import Url
from relay.settings.egress import EgressSettings, proxy_address


class Egress:
    def __init__(self, settings: EgressSettings) -> None:
        self._settings = settings
        self._hosts = frozenset(settings.allowed_hosts)
        self._proxy = proxy_address(settings.proxy) if settings.proxy else None

    def names_host(self, url: Url) -> bool:
        """Whether FETCH_ALLOWED_HOSTS has this host with this port."""
        return (url.host, url.port) in self._hosts

    def names_proxy(self, url: Url) -> bool:
        return (url.host.removeprefix("::ffff:"), url.port) == self._proxy

    def uses_proxy(self, url: Url) -> bool:
        return self._proxy is not None and (self._settings.proxy_all or self.names_host(url))

    def block(self, url: Url, addresses: Sequence[str]) -> AddressRange | None:
        """Why the URL may not be read at these addresses. One bad address condemns them all."""
        if self.names_host(url):
            return None
        for address in addresses:
            if (block := classify(address)) and not any(
                port == url.port and parse_address(address) in network
                for network, port in self._settings.allowed_cidrs
            ):
                return block
        return None
