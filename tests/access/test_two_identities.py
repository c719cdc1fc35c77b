"""A real process, over HTTP: one caller with a static token, the other with an OAuth token."""

import base64
import json

import httpx
import pytest

from relay.evidence.fence import Signer
from relay.settings import load
from tests.server.conftest import ALICE, HELLO, bearer, call, modern, rpc
from tests.support.app import Answer
from tests.support.issuer import Issuer
from tests.support.process import run, serving_http
from tests.support.searxng import Searxng
from tests.support.web import article

KEY = base64.b64encode(bytes(range(32))).decode()
SIGNER = Signer(load({"FENCE_SIGNING_KEY": KEY}).fence)
QUOTE = "The harbour office publishes these figures"


class Client:
    def __init__(self, served, token, mode):
        self.url, self.headers, self.mode = f"{served.url}/mcp", bearer(token), mode
        if mode == "stateful":
            self.headers["mcp-session-id"] = self.post(rpc("initialize", HELLO)).headers["mcp-session-id"]
        elif mode == "stateless":
            self.headers["mcp-session-id"] = "both-claim-this"

    def post(self, message, headers=None):
        message, more = modern(message) if self.mode == "modern" else (message, {})
        headers = self.headers | more | (headers or {})
        return httpx.post(self.url, json=message, headers=headers, trust_env=False, timeout=60, verify=False)

    def call(self, tool, **arguments):
        result = self.post(call(tool, **arguments)).json()["result"]
        return Answer.of(result["content"][0]["text"], result["isError"], SIGNER.public_key)

    def tools(self):
        return {tool["name"] for tool in self.post(rpc("tools/list")).json()["result"]["tools"]}


@pytest.mark.parametrize("mode", ["stateful", "stateless", "modern"])
def test_nothing_of_one_is_visible_to_the_other(origin, mode):
    url = origin.page("/tides", article("Tides"))
    with Issuer() as issuer, Searxng() as searxng:
        settings = {"MCP_AUTH_TOKEN": "", "MCP_AUTH_TOKENS": f"alice:{ALICE}", "FENCE_SIGNING_KEY": KEY}
        settings |= {"FETCH_ALLOWED_HOSTS": origin.address, "SEARXNG_URL": searxng.url, **issuer.settings}
        settings |= {"MCP_STATELESS": mode == "stateless", "MCP_RATE_LIMIT_RPS": 0, "MCP_TOOLS": "all"}
        with serving_http(**settings) as served:
            # The same name at the issuer is still somebody else.
            one, other = Client(served, ALICE, mode), Client(served, issuer.token(sub="alice"), mode)

            def cited(client):
                citations = [{"url": url, "quote": QUOTE}, {"url": "https://example.com/widgets"}]
                answer = client.call("searxng_verify_citations", citations=citations)
                return [each["status"] for each in answer.json["citations"]]

            def work(client):
                assert not client.call("searxng_web_search", query="widgets").is_error
                assert not client.call("crawl_site", url=url).is_error
                assert QUOTE in client.call("searxng_read_url", url=url).content
                return len(searxng.searches), origin.hits("/tides")

            assert work(one) == work(one) == (1, 1)
            assert cited(one) == ["verified", "snippet_only"]
            assert cited(other) == ["not_fetched"] * 2
            assert url in one.call("searxng_session_sources").content
            assert url not in other.call("searxng_session_sources").content
            assert "needs an admin" in other.call("domain_stats", hostname="127.0.0.1").content
            assert not other.call("clear_cache", target="all").is_error
            assert work(one) == (1, 1)
            assert work(other) == (2, 2)
            if mode == "stateful":
                stolen = {"mcp-session-id": one.headers["mcp-session-id"]}
                assert other.post(call("searxng_session_sources"), stolen).status_code == 404


def test_denied_and_limited_calls_are_in_the_audit_log(origin, policy, tmp_path):
    log, url = tmp_path / "audit.log", origin.page("/tides", article("Tides"))
    rules = policy('[identities."oauth:carol"]\ndeny_tools = ["crawl_site"]')
    with Issuer() as issuer:
        settings = {"AUDIT_LOG_FILE": log, "FENCE_SIGNING_KEY": KEY, "FETCH_ALLOWED_HOSTS": origin.address}
        settings |= {
            "MCP_AUTH_TOKENS": f"alice:{ALICE}",
            "MCP_RATE_LIMIT_RPS": 0.001,
            "MCP_RATE_LIMIT_BURST": 3,
        }
        with serving_http(**settings, **rules, **issuer.settings) as served:
            alice, carol = Client(served, ALICE, "stateful"), Client(served, issuer.token(), "stateful")
            assert alice.tools() - carol.tools() == {"crawl_site"}
            assert "POLICY_FILE" in carol.call("crawl_site", url=url).content
            assert "crawl_site" not in carol.post(call("unlisted")).text
            carol.post(rpc("tools/call", {"name": "fetch_url", "arguments": url}))
            assert carol.post(call("fetch_url", url=url)).status_code == 429
    assert not origin.requests
    assert run("audit", "verify", log, "--public-key", SIGNER.describe()["publicKey"]).returncode == 0
    records = [json.loads(line) for line in log.read_text().splitlines()]
    assert [
        (each["tool"], each["outcome"], each["code"])
        for each in records
        if each.get("identity") == "oauth:carol"
    ] == [
        ("crawl_site", "refused", "policy"),
        ("unlisted", "refused", "unknown_tool"),
        ("fetch_url", "refused", "bad_request"),
        ("fetch_url", "refused", "rate_limited"),
    ]
