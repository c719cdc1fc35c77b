"""Stand-ins for the sites and services behind the fast paths. Each is a route for an `Origin`."""

import base64
import hashlib
import json
import math
import re
from dataclasses import dataclass, field
from urllib.parse import unquote

TOKEN = "stand-in-token"


def send_json(exchange, value, status=200, headers=None):
    exchange.send(json.dumps(value), "application/json; charset=utf-8", status, headers)


def comment(login, body, day=2, **more):
    return {
        "user": login and {"login": login},
        "body": body,
        "created_at": f"2026-03-{day:02}T10:00:00Z",
        **more,
    }


def review(login, state, body="", day=2):
    submitted = {} if state == "PENDING" else {"submitted_at": f"2026-03-{day:02}T10:00:00Z"}
    return {"user": {"login": login}, "body": body, "state": state, **submitted}


@dataclass
class Repository:
    private: bool = False
    files: dict = field(default_factory=dict)
    """By ref and path."""
    api: dict = field(default_factory=dict)
    """Replies by their path under the repository; a string is where it has moved."""
    large_files: dict = field(default_factory=dict)

    def add_to_lfs(self, ref, path, content):
        oid = hashlib.sha256(content.encode()).hexdigest()
        pointer = f"version https://git-lfs.github.com/spec/v1\noid sha256:{oid}\nsize {len(content)}\n"
        self.files[ref, path], self.large_files[f"{ref}/{path}"] = pointer, content


class Github:
    def __init__(self):
        self.repositories = {}

    def raw(self, exchange):
        owner, name, tail = unquote(exchange.seen.path)[1:].split("/", 2)
        repository = self.repositories.get(f"{owner}/{name}", Repository())
        files = {"/".join(key): body for key, body in repository.files.items()}
        if repository.private or tail not in files:
            return exchange.send("404: Not Found", "text/plain", 404)
        return exchange.send(files[tail], "text/plain; charset=utf-8")

    def media(self, exchange):
        owner, name, tail = unquote(exchange.seen.path).removeprefix("/media/").split("/", 2)
        repository = self.repositories.get(f"{owner}/{name}", Repository())
        allowed = not repository.private or exchange.seen.headers["Authorization"] == f"Bearer {TOKEN}"
        if not allowed or tail not in repository.large_files:
            return exchange.send("", "text/plain", 404)
        return exchange.send(repository.large_files[tail], "application/octet-stream")

    def api(self, exchange):
        seen = exchange.seen
        login = seen.headers["Authorization"]
        if not seen.headers["User-Agent"]:
            return exchange.send("Please make sure your request has a User-Agent header", status=403)
        if seen.headers["X-GitHub-Api-Version"] != "2026-03-10":
            # As from March 2028.
            return send_json(exchange, {"message": "This API version is no longer supported"}, 410)
        if login not in (None, f"Bearer {TOKEN}"):
            return send_json(exchange, {"message": "Bad credentials"}, 401)
        if seen.path == "/rate_limit":
            return send_json(exchange, {}, headers={"x-ratelimit-remaining": 4999 if login else 59})
        named = re.fullmatch(r"/repos/([^/]+/[^/]+)(?:/(.+))?", unquote(seen.path))
        repository = named and self.repositories.get(named[1])
        if repository and (login or not repository.private):
            rest = named[2] or ""
            path = "README.md" if rest == "readme" else rest.removeprefix("contents/")
            if not rest:
                return send_json(exchange, {"private": repository.private})
            if (file := repository.files.get((seen.query.get("ref", "main"), path))) is not None:
                if "raw" in seen.headers["Accept"]:
                    return exchange.send(file, "application/vnd.github.raw+json; charset=utf-8")
                content = base64.encodebytes(file.encode()).decode()
                return send_json(exchange, {"encoding": "base64", "content": content})
            if rest in repository.api:
                return self._reply(exchange, repository.api[rest])
        return send_json(exchange, {"message": "Not Found"}, 404)

    def _reply(self, exchange, value):
        if isinstance(value, str):
            return send_json(exchange, {}, 301, {"Location": f"https://api.github.com{value}"})
        if isinstance(value, dict):
            return send_json(exchange, value)
        query = exchange.seen.query
        size, page = min(int(query.get("per_page", 30)), 100), int(query.get("page", 1))
        link = f'<https://api.github.com{exchange.seen.path}?per_page={size}&page={page + 1}>; rel="next"'
        more = len(value) > page * size
        return send_json(
            exchange, value[(page - 1) * size : page * size], headers={"Link": link if more else None}
        )


class Youtube:
    VIDEO = "abcDEF123_-"

    def __init__(self):
        self.status = "OK"
        self.more = {}
        """Other fields of the track list."""
        self.tracks = [self.track("de", "asr"), self.track("en"), self.track("de")]

    def track(self, language, kind=""):
        url = f"https://www.youtube.com/api/timedtext?v={self.VIDEO}&lang={language}&kind={kind}&fmt=srv3"
        return {"baseUrl": url, "languageCode": language} | ({"kind": kind} if kind else {})

    def __call__(self, exchange):
        seen = exchange.seen
        match seen.method, seen.path:
            case "GET", "/robots.txt":
                exchange.send("User-agent: *\nDisallow: /api/\nDisallow: /youtubei/\n", "text/plain")
            case "GET", "/watch" if not re.search("SOCS=(?!CAA)|CONSENT=YES", seen.headers["Cookie"] or ""):
                # As in the EU. A reader without the transcript is left with this.
                exchange.send('<p>The watch page</p><form action="https://consent.youtube.com/s"></form>')
            case "GET", "/watch":
                exchange.send('<p>The watch page</p><script>set({"INNERTUBE_API_KEY":"key-1"})</script>')
            case "POST", "/youtubei/v1/player" if seen.query == {"key": "key-1"}:
                self._player(exchange, json.loads(seen.body))
            case "GET", "/api/timedtext" if "fmt" not in seen.query:
                exchange.send(
                    '<?xml version="1.0" encoding="utf-8" ?><transcript><text start="0.5" dur="2">in '
                    f"{seen.query['lang']}{seen.query['kind']}: "
                    "it&amp;#39;s &lt;i&gt;low&lt;/i&gt;\ntide</text>"
                    '<text start="3" dur="1"/><text start="4" dur="1">now</text>'
                    '<text start="3725.2" dur="1">high tide</text></transcript>',
                    "text/xml; charset=UTF-8",
                )
            case _:
                exchange.send("Bad request", status=400)

    def _player(self, exchange, asked):
        android = asked["context"]["client"] == {"clientName": "ANDROID", "clientVersion": "20.10.38"}
        reply = {
            "playabilityStatus": {"status": self.status if asked["videoId"] == self.VIDEO else "ERROR"},
            "videoDetails": {"title": "Tides", "author": "Harbour", "shortDescription": "## Transcript\nx"},
        }
        if self.tracks:
            reply["captions"] = {
                "playerCaptionsTracklistRenderer": {"captionTracks": self.tracks} | self.more
            }
        send_json(exchange, reply, 200 if android else 400)


def listing(*things):
    return {"kind": "Listing", "data": {"children": [{"kind": kind, "data": data} for kind, data in things]}}


class Reddit:
    FEED = (
        '<feed xmlns="http://www.w3.org/2005/Atom"><entry><author><name>/u/ann</name></author>'
        '<content type="html">&lt;div class="md"&gt;When is low tide?&lt;/div&gt;</content>'
        "<title>Tides &amp; moons</title></entry><entry><author><name>/u/bob</name></author>"
        '<content type="html">&lt;p&gt;At noon.&lt;/p&gt;&lt;h2&gt;3. ann&lt;/h2&gt;&lt;p&gt;Thanks&lt;/p&gt;'
        "</content></entry></feed>"
    )

    def __init__(self):
        self.serves_json = False
        self.feeds_left = math.inf

    def __call__(self, exchange):
        match exchange.seen.path:
            case "/robots.txt":
                exchange.send("User-agent: *\nDisallow: /\n", "text/plain")
            case "/comments/abc12.json" if self.serves_json:
                title = "Tides & moons" if exchange.seen.query.get("raw_json") else "Tides &amp; moons"
                reply = ("t1", {"author": "ann", "body": "Thanks", "score": 1, "replies": ""})
                answer = ("t1", {"author": "bob", "body": "At noon.", "score": 5, "replies": listing(reply)})
                post = ("t3", {"title": title, "selftext": "When is low tide?", "author": "ann"})
                send_json(exchange, [listing(post), listing(answer, ("more", {"count": 4}))])
            case "/comments/abc12/.rss":
                self.feeds_left -= 1
                limit = {
                    "x-ratelimit-remaining": f"{min(max(self.feeds_left, 0), 99):.1f}",
                    "x-ratelimit-reset": 42,
                }
                if self.feeds_left < 0:
                    exchange.send("", "text/plain", 429, limit)
                else:
                    exchange.send(self.FEED, "application/atom+xml; charset=UTF-8", headers=limit)
            case path:
                exchange.send("<p>Blocked</p>", status=403 if path.endswith(".json") else 404)


class Hister:
    def __init__(self):
        self.documents = {}

    def __call__(self, exchange):
        url = exchange.seen.query.get("url")
        if exchange.seen.headers["X-Access-Token"] != TOKEN:
            exchange.send("Forbidden", "text/plain", 403)
        elif exchange.seen.path == "/api/document" and url in self.documents:
            empty = {"url": url, "title": "", "text": "", "html": "", "added": 1_700_000_000, "updated": 0}
            send_json(exchange, empty | self.documents[url])
        else:
            exchange.send("document not found", "text/plain", 404)
