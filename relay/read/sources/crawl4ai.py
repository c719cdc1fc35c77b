"""The Crawl4AI server, 0.8 and 0.9."""

from urllib.parse import unquote, urlsplit

from msgspec import Struct

from relay.errors import UpstreamError
from relay.policy.urls import Url
from relay.read.page import Shortfall
from relay.read.sources.contract import Fetcher, Resources
from relay.read.sources.renderer import Renderer, Rendering, browser_milliseconds


class _Result(Struct):
    success: bool
    status_code: int | None = None
    """The first hop's."""
    redirected_status_code: int | None = None
    """The last hop's, from 0.9 on."""
    redirected_url: str | None = None
    html: str | None = None


class _Results(Struct):
    results: list[_Result]


class Crawl4ai(Renderer):
    name, description, title = "crawl4ai", "Crawl4AI", "Crawl4AI"
    variables = ("CRAWL4AI_URL", "CRAWL4AI_API_TOKEN")

    def __init__(self, resources: Resources) -> None:
        self.resources, settings = resources, resources.settings.sources
        self._key = settings.crawl4ai_token
        self._endpoint = f"{settings.crawl4ai_url}/crawl"
        self._proxy = _proxy_config(settings.adblock_proxy) if settings.adblock_proxy else None

    async def diagnose(self, fetcher: Fetcher) -> str:
        # /health needs no token, so it would not show a wrong one.
        reply = await self._ask("POST", self._endpoint, {"urls": []})
        if reply.status not in (400, 422) or b'"detail"' not in reply.body:
            raise self._not_its_api()
        return "answers as Crawl4AI"

    async def _render(self, url: Url, selector: str) -> Rendering:
        config: dict[str, object] = {"page_timeout": browser_milliseconds()}
        if selector:
            # Without the prefix, the server may run the value as JavaScript.
            config["wait_for"] = f"css:{selector}"
        body = {"urls": [str(url)], "crawler_config": config}
        proxied = {"browser_config": {"proxy_config": self._proxy}} if self._proxy else {}
        reply = await self._ask("POST", self._endpoint, body | proxied)
        shortfalls: list[Shortfall] = []
        # 0.9 takes no proxy from a request, and 0.8.9 none at a private address.
        if proxied and reply.status == 400:
            shortfalls.append("no_adblock")
            reply = await self._ask("POST", self._endpoint, body)
        result = next(iter(self._decode(reply, _Results).results), None)
        status = result.redirected_status_code or result.status_code if result else None
        if result is None or not (result.success or (status or 0) >= 400):
            raise UpstreamError("service", "Crawl4AI could not load the page.")
        final = result.redirected_url
        return Rendering(text=result.html or "", status=status, final_url=final, shortfalls=shortfalls)


def _proxy_config(address: str) -> dict[str, str]:
    parts = urlsplit(address)
    login = {"username": unquote(parts.username or ""), "password": unquote(parts.password or "")}
    return {
        "server": f"{parts.scheme}://{parts.netloc.rpartition('@')[2]}",
        **(login if parts.username else {}),
    }
