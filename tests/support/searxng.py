"""A stand-in for SearXNG that keeps the real one's errors and traps."""

import base64
import json
import re
from dataclasses import dataclass
from http.cookies import SimpleCookie
from urllib.parse import parse_qsl, urlencode

from tests.support.origin import Origin

VALID = {
    "pageno": r"0*[1-9]\d*",
    "safesearch": r"[012]",
    "time_range": r"day|week|month|year|",
    "language": r"auto|[a-z]{2,3}(-[a-zA-Z]{2})?",
}
ANSWERED_LOCALLY = r"(min|max|avg|sum|prod|range)( -?[\d.,]+)+|random (string|int|float|sha256|uuid|color)"


@dataclass
class Engine:
    name: str
    category: str = "general"
    enabled: bool = True
    paging: bool = False
    time_range: bool = False
    token: str = ""


def result(url, title="A made-up title", content="Made-up text.", engines=("alpha", "beta"), **more):
    return {"url": url, "title": title, "content": content, "engines": list(engines), **more}


class Searxng(Origin):
    """A search returns those of `results` that name no engine, or an engine that ran.

    `searches` holds the parameters of each search, and `ran` the text and engines it came to.
    """

    def __init__(self, **options):
        super().__init__(**options)
        self.engines = [
            Engine("alpha"),
            Engine("beta", paging=True, time_range=True),
            Engine("gamma web"),
            Engine("newsdesk", "news"),
            Engine("dormant", enabled=False),
            Engine("vault", token="example-token"),
        ]
        self.results = [
            result("https://example.com/widgets", "Widgets: a guide", publishedDate="2026-03-01T12:30:00"),
            result("https://example.net/shop", "Widget shop", engines=["beta", "gamma web"]),
            result("https://example.org/history", "A history of widgets", engines=["alpha"]),
            result("https://news.example.org/story", "Widgets in the news", engines=["newsdesk"]),
            result("https://vault.example.com/plans", "Private widget plans", engines=["vault"]),
        ]
        self.unresponsive = []
        """`[name, reason]` pairs."""
        self.extras = {}
        """`answers`, `infoboxes`, `suggestions` and `corrections`."""
        self.json_enabled = True
        self.limiter = False
        self.login = None
        """`(user, password)`, as a proxy in front would ask."""
        self.searches = []
        self.ran = []
        self.route("/healthz", self._guarded(lambda exchange: exchange.send("OK", "text/plain")))
        self.route("/config", self._guarded(self._config))
        self.route("/search", self._guarded(self._search))

    def _guarded(self, answer):
        def route(exchange):
            expected = "Basic " + base64.b64encode(":".join(self.login or ()).encode()).decode()
            if self.login and exchange.seen.headers["Authorization"] != expected:
                exchange.send("Unauthorized", status=401, headers={"WWW-Authenticate": "Basic"})
            else:
                answer(exchange)

        return route

    def _visible(self, request, params):
        cookie = SimpleCookie(request.headers.get("Cookie", "")).get("tokens")
        tokens = cookie.value if cookie else ""
        categories = {engine.category for engine in self.engines}
        for name, value in params.items():
            if name == "categories" and not categories.issuperset(value.split(",")):
                break
            if name == "tokens":
                tokens += "," + value
        return [engine for engine in self.engines if not engine.token or engine.token in tokens.split(",")]

    def _config(self, exchange):
        if exchange.seen.method == "POST":
            return exchange.send("Method Not Allowed", status=405)
        engines = [
            {
                "name": engine.name,
                "categories": [engine.category],
                "enabled": engine.enabled,
                "paging": engine.paging,
                "time_range_support": engine.time_range,
            }
            for engine in self._visible(exchange.seen, exchange.seen.query)
        ]
        config = {
            "version": "2026.8.22",
            "categories": list(dict.fromkeys(engine.category for engine in self.engines)),
            "limiter": {"enabled": self.limiter},
            "engines": engines,
        }
        return _send_json(exchange, config)

    def _search(self, exchange):
        request = exchange.seen
        params = request.query
        if request.headers.get_content_type() == "application/x-www-form-urlencoded":
            params |= parse_qsl(request.body.decode(), keep_blank_values=True)
        self.searches.append(params)
        allowed = 4 if "format" in request.query else 15
        if self.limiter and (_looks_like_a_bot(request.headers) or len(self.searches) > allowed):
            return exchange.send("Too Many Requests", status=429)
        if params.get("format") != "json":
            return exchange.send("<!DOCTYPE html><title>SearXNG</title>")
        if not self.json_enabled:
            return exchange.send("<!doctype html><title>403 Forbidden</title>", status=403)
        if not params.get("q"):
            return _send_json(exchange, {"error": "No query"}, 400)
        for name, pattern in VALID.items():
            if name in params and not re.fullmatch(pattern, params[name]):
                error = f"Invalid value {params[name]} for parameter {name}"
                return _send_json(exchange, {"error": error}, 400)

        words, banged = [], []
        for word in params["q"].split():
            if word.startswith("!!"):
                elsewhere = f"{self.url}/elsewhere?{urlencode({'q': params['q']})}"
                return exchange.send(status=302, headers={"Location": elsewhere})
            if named := [e for e in self.engines if word in ("!" + e.name, "!" + e.category)]:
                banged += named
            elif not re.fullmatch(r":[a-zA-Z]{2,3}([-_][a-zA-Z]{2})?|<\d+", word):
                words.append(word)
        text = " ".join(words)
        reply = {"query": text, "results": [], "unresponsive_engines": []}
        reply |= {"answers": [], "infoboxes": [], "suggestions": [], "corrections": []}
        if re.fullmatch(ANSWERED_LOCALLY, text):
            self.ran.append((text, []))
            answer = {"answer": f"{text} = 5", "url": None, "engine": f"answerer: {words[0]}"}
            return _send_json(exchange, reply | {"answers": [answer]})

        visible = self._visible(request, params)
        ran = [
            engine.name
            for engine in banged or self._chosen(params)
            if engine in visible
            and (engine.paging or int(params.get("pageno", 1)) == 1)
            and (engine.time_range or not params.get("time_range"))
        ]
        self.ran.append((text, ran))
        reply["results"] = [
            item for item in self.results if not item.get("engines") or set(item["engines"]) & set(ran)
        ]
        return _send_json(exchange, reply | self.extras | {"unresponsive_engines": self.unresponsive})

    def _chosen(self, params):
        names, asked = (
            {word.strip() for word in params.get(key, "").split(",")} for key in ("engines", "categories")
        )
        categories = asked & {engine.category for engine in self.engines}
        if not categories and not any(engine.name in names for engine in self.engines):
            categories = {"general"}
        return [e for e in self.engines if e.name in names or (e.enabled and e.category in categories)]


def _looks_like_a_bot(headers):
    return (
        not headers["Accept-Language"]
        or not re.search(r"text/html|\*/\*", headers.get("Accept", ""))
        or not re.search("gzip|deflate", headers.get("Accept-Encoding", ""))
        or headers.get("User-Agent", "curl").startswith(("curl", "python-requests", "Python"))
    )


def _send_json(exchange, value, status=200):
    exchange.send(json.dumps(value), "application/json", status)
