"""Stand-ins for Firecrawl, Crawl4AI and the Wayback Machine, as strict as the real ones."""

import json
import re

from tests.support.origin import Origin

_SCRAPE = {"url", "formats", "includeTags", "waitFor", "timeout"}
_CRAWL = {"url", "limit", "includePaths", "excludePaths", "scrapeOptions"}
_V1_CRAWL = _CRAWL | {"maxDepth", "ignoreSitemap", "allowBackwardLinks"}
_KEYS = {
    "simple": (_SCRAPE, _V1_CRAWL),
    "v1": (_SCRAPE | {"onlyMainContent", "actions", "maxAge", "skipTlsVerification"}, _V1_CRAWL),
    "v2": (
        _SCRAPE | {"onlyMainContent", "actions", "maxAge", "skipTlsVerification"},
        _CRAWL | {"maxDiscoveryDepth", "sitemap", "crawlEntireDomain"},
    ),
}


def _json(exchange, value, status=200):
    exchange.send(json.dumps(value), "application/json", status)


class _Browser(Origin):
    def __init__(self, key=""):
        super().__init__()
        self.key = key
        self.pages = {}
        self.fallback = self._guard

    def shows(self, url, html, status=200, final=None):
        self.pages[url] = (html, status, final or url)

    @property
    def bodies(self):
        return [json.loads(request.body) for request in self.requests if request.body]

    def _guard(self, exchange):
        if self.key and exchange.seen.headers["Authorization"] != f"Bearer {self.key}":
            return _json(exchange, {"success": False, "error": "Unauthorized"}, 401)
        return self.answer(exchange, json.loads(exchange.seen.body or "{}"))


class Firecrawl(_Browser):
    def __init__(self, flavour="v1", *, key="", actions=False, ends="completed"):
        super().__init__(key)
        self.flavour, self.actions, self.ends = flavour, actions, ends
        self.prefix = "/v2" if flavour == "v2" else "/v1"
        self.polls = 0
        self.job = []
        self.cancelled = False
        self._scraped = {}

    def answer(self, exchange, body):
        seen = exchange.seen
        scrape_keys, crawl_keys = _KEYS[self.flavour]
        if seen.path == f"{self.prefix}/scrape":
            valid = "url" in body and self._valid(body, scrape_keys)
            return self._scrape(exchange, body) if valid else self._bad(exchange)
        if seen.path == f"{self.prefix}/crawl":
            if body.keys() - crawl_keys or not self._valid(body.get("scrapeOptions", {}), scrape_keys):
                return self._bad(exchange)
            wanted = [url for url in self.pages if self._passes(url, body)]
            self.job = [self._document(url) for url in wanted[: body.get("limit", 10_000)]]
            return _json(exchange, {"success": True, "id": "job-1", "url": "https://elsewhere/job-1"})
        if seen.path == f"{self.prefix}/crawl/job-1":
            if seen.method == "DELETE":
                self.cancelled = True
                return _json(exchange, {"status": "cancelled"})
            return self._status(exchange, int(seen.query.get("skip", 0)))
        return exchange.send(f"Cannot {seen.method} {seen.path}", status=404)

    def _valid(self, body, keys):
        formats = {"markdown", "rawHtml"} | (set() if self.flavour == "simple" else {"html"})
        patient = body.get("waitFor", 0) <= body.get("timeout", 30_000) / 2
        return not body.keys() - keys and set(body.get("formats", ())) <= formats and patient

    def _bad(self, exchange):
        _json(exchange, {"success": False, "error": "Bad Request", "details": []}, 400)

    def _passes(self, url, body):
        path = "/" + url.split("/", 3)[3]
        included = any(re.search(pattern, path) for pattern in body.get("includePaths", [""]))
        return included and not any(re.search(pattern, path) for pattern in body.get("excludePaths", []))

    def _scrape(self, exchange, body):
        if body["url"] not in self.pages or ("actions" in body and not self.actions):
            return _json(exchange, {"success": False, "error": "engines failed at playwright.internal"}, 500)
        url = body["url"]
        if self.flavour == "simple" or body.get("maxAge") == 0 or url not in self._scraped:
            self._scraped[url] = self._document(url)
        return _json(exchange, {"success": True, "data": self._scraped[url]})

    def _document(self, url):
        html, status, final = self.pages[url]
        metadata = {"sourceURL": url, "statusCode": status} | (
            {} if self.flavour == "simple" else {"url": final}
        )
        return {"markdown": "the service's own text", "rawHtml": html, "metadata": metadata}

    def _status(self, exchange, skip):
        """One page is done at the first look and all at the second; a reply holds two."""
        self.polls += 1
        status = "scraping" if self.polls == 1 else self.ends
        done = self.job[:1] if status == "scraping" else self.job + [None] * (self.flavour == "simple")
        reply = {
            "status": status,
            "total": len(self.job),
            "completed": len(done),
            "data": done[skip : skip + 2],
        }
        if status == "scraping" or skip + 2 < len(done):
            reply["next"] = (
                f"https://{self.address}{self.prefix}/crawl/job-1?skip={skip + len(reply['data'])}"
            )
        _json(exchange, reply)


class Crawl4ai(_Browser):
    def __init__(self, version="0.8", *, key=""):
        super().__init__(key)
        self.version = version

    def answer(self, exchange, body):
        if exchange.seen.path != "/crawl":
            return _json(exchange, {"detail": "Not Found"}, 404)
        if not body.get("urls"):
            return _json(exchange, {"detail": [{"type": "too_short"}]}, 422)
        config = body.get("browser_config", {}) | body.get("crawler_config", {})
        if self.version == "0.9" and config.keys() & {"proxy_config", "headers", "cookies", "js_code"}:
            return _json(exchange, {"detail": "forbidden field"}, 400)
        if (url := body["urls"][0]) not in self.pages:
            return _json(exchange, {"detail": "net::ERR_FAILED at playwright.internal"}, 500)
        html, status, final = self.pages[url]
        result = {"success": True, "status_code": status, "url": url, "redirected_url": final, "html": html}
        # `status_code` is the first hop's. 0.8 does not give the last one's at all.
        result |= {"status_code": 301} if final != url else {}
        result |= {"redirected_status_code": status} if self.version == "0.9" else {}
        markdown = {"raw_markdown": "the service's own text", "fit_markdown": ""}
        return _json(exchange, {"success": True, "results": [result | {"markdown": markdown}]})


class Wayback(Origin):
    """Its index names a capture that redirects to a nearby one, as the real one often does."""

    def __init__(self):
        super().__init__()
        self.pages = {}
        self.fallback = self._answer

    def shows(self, url, html, final=None):
        self.pages[url] = (html, final or url)
        self.pages.setdefault(final or url, (html, final))

    def _answer(self, exchange):
        seen = exchange.seen
        if seen.path == "/cdx/search/cdx":
            url = seen.query["url"]
            rows = [["timestamp", "original"], ["20240301000000", url]] if url in self.pages else []
            return _json(exchange, rows)
        stamp, url = re.fullmatch(r"/web/(\d{14})id_/(.*)", seen.target).groups()
        html, final = self.pages[url]
        if stamp == "20240301000000":
            return exchange.send(status=302, headers={"Location": f"/web/20240229120000id_/{final}"})
        return exchange.send(html, headers={"Memento-Datetime": "Thu, 29 Feb 2024 12:00:00 GMT"})
