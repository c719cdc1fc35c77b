import base64

import pytest
import trio

from relay.caller import Caller
from relay.store.memory import MemoryStore
from tests.access.conftest import ALICE, BOB
from tests.index.support import index_meanwhile
from tests.support.app import running
from tests.support.origin import Origin
from tests.support.renderers import Firecrawl
from tests.support.web import SHELL, article

SECRET = "s3cret-of-alice"


def entry(host, identity="alice", source='value_file = "secret"'):
    return f'[[credentials]]\nhost = "{host}"\nidentities = ["{identity}"]\nprefix = "Bearer"\n{source}\n'


def logins(server):
    return [(seen.path, seen.headers["Authorization"]) for seen in server.requests]


@pytest.fixture
def secret(tmp_path):
    (path := tmp_path / "secret").write_text(f"{SECRET}\r\n", "utf-8-sig")
    return path


@pytest.fixture
def wiki(origin, secret):
    def plans(exchange):
        known = exchange.seen.headers["Authorization"] == f"Bearer {SECRET}"
        exchange.send(
            article("Merger", "/more", words="We buy the docks. " * 200) if known else article("Log in")
        )

    origin.plans = origin.route("/plans", plans)
    return origin


async def test_a_private_page_is_paged_but_never_shared_or_stored(wiki, policy, monkeypatch, tmp_path):
    audit = {
        "AUDIT_LOG_FILE": tmp_path / "audit",
        "FENCE_SIGNING_KEY": base64.b64encode(bytes(range(32))).decode(),
    }
    async with running(wiki, CACHE_SHARED=True, **audit, **policy(entry(wiki.url))) as relay:
        stored, put = [], MemoryStore.put

        async def spy(store, key, value, ttl):
            stored.extend([value] * key.startswith("cache:"))
            await put(store, key, value, ttl)

        monkeypatch.setattr(MemoryStore, "put", spy)
        assert "Log in" in (await relay.read(wiki.plans, BOB)).content
        assert "docks" in (await relay.read(wiki.plans, ALICE, max_chars=500)).content
        assert "docks" in (await relay.read(wiki.plans, ALICE, start_index=500)).content
        assert wiki.hits("/plans") == 2
        assert "Merger" in (await relay.call("crawl_site", ALICE, url=wiki.plans)).content
        for tool in ("searxng_read_url", "crawl_site"):
            assert "Merger" not in (await relay.call(tool, BOB, url=wiki.plans)).content
        before = wiki.hits("/plans")
        await relay.call("clear_cache", Caller(identity="alice", admin=True), target="all")
        await relay.read(wiki.plans, ALICE)
        assert wiki.hits("/plans") == before + 1
    assert b"Log in" in b"".join(stored) and b"Merger" not in b"".join(stored)
    assert (
        SECRET
        not in repr(relay.events.of(object)) + repr(relay.app.settings) + audit["AUDIT_LOG_FILE"].read_text()
    )


@pytest.mark.parametrize("how", ["entry", "file", "changed"])
async def test_a_withdrawn_credential_takes_its_pages_with_it(wiki, policy, secret, how):
    async with running(wiki, **policy(entry(wiki.url))) as relay:
        for tool in ("crawl_site", "searxng_read_url"):
            assert "Merger" in (await relay.call(tool, ALICE, url=wiki.plans)).content
        if how == "entry":
            policy("deny_domains = []")
        elif how == "file":
            secret.unlink()
        else:
            secret.write_text("another-secret")
        for tool in ("searxng_read_url", "crawl_site"):
            content = (await relay.call(tool, ALICE, url=wiki.plans)).content
            assert "Merger" not in content and ("credential" if how == "file" else "Log in") in content


async def test_the_ledger_keeps_only_what_was_shown_of_a_private_page(wiki, policy):
    text = "We buy the docks. The price is 1,599 crowns. It is signed in May. Tell nobody."
    url = wiki.page("/deal", text, "text/plain")
    quotes = ["We buy the docks", "signed in May", "The price is 1", "1,599 crowns", "Tell nobody"]
    async with running(wiki, **policy(entry(wiki.url))) as relay:
        await relay.read(url, ALICE, max_chars=text.index(",599"))
        later = await relay.read(url, ALICE, start_index=text.index("It is"), max_chars=19)
        citations = [{"url": url, "quote": quote} for quote in quotes]
        verdicts = (await relay.call("searxng_verify_citations", ALICE, citations=citations)).json[
            "citations"
        ]
        (row,) = await relay.app.ledger.rows(ALICE, [url])
        kept, _ = await relay.app.ledger.text(ALICE, row.versions[0])
    assert [verdict["status"] for verdict in verdicts] == ["verified"] * 2 + ["quote_not_found"] * 3
    assert verdicts[1]["offset"] == text.index("signed") and "changed" not in later.preamble
    assert "docks" in kept and "crowns" not in kept and "599" not in kept


async def test_withdrawn_during_the_download(wiki, policy):
    def answer(exchange):
        policy("deny_domains = []")
        exchange.send(article("Merger"))

    async with running(wiki, **policy(entry(wiki.url))) as relay:
        assert "has just changed" in (await relay.read(wiki.route("/slow", answer), ALICE)).content


async def test_calls_at_once_each_use_their_own(wiki, policy, monkeypatch):
    monkeypatch.setenv("COMMON", "for-everyone")
    rules = policy(entry(wiki.url, "*", 'value_env = "COMMON"') + entry(wiki.url))
    async with running(wiki, CACHE_SHARED=True, **rules) as relay, trio.open_nursery() as nursery:
        for caller in (ALICE, BOB):
            nursery.start_soon(relay.read, wiki.plans, caller)
    assert sorted(logins(wiki)) == [("/plans", "Bearer for-everyone"), ("/plans", f"Bearer {SECRET}")]


async def test_it_follows_no_redirect_off_or_onto_its_host(wiki, policy):
    with Origin() as other:
        back = other.page("/back", status=302, headers={"Location": wiki.plans})
        wiki.page("/out", status=302, headers={"Location": back})
        short = wiki.page("/x", status=302, headers={"Location": "/out"})
        leak = wiki.page("/leak", status=302, headers={"Location": f"{other.url}/?t={SECRET}"})
        async with running(wiki, other, **policy(entry(wiki.url))) as relay:
            for url in (short, back):
                assert "Log in" in (await relay.read(url, ALICE)).content
            leaked = await relay.read(leak, ALICE)
    assert leaked.is_error and SECRET not in leaked.text
    assert logins(other) == [("/back", None)] * 2
    assert [path for path, login in logins(wiki) if login] == ["/x", "/out", "/leak"]


async def test_it_is_not_sent_in_clear_unless_the_entry_says_http(wiki, policy):
    async with running(wiki, **policy(entry(wiki.address))) as relay:
        await relay.read(wiki.plans, ALICE)
    assert logins(wiki) == [("/plans", None)]


async def test_the_host_must_be_allowed_by_name_or_range(web, secret, policy):
    public = web.site()
    rules = policy(entry(public.url))
    async with running(**rules) as relay:
        assert "FETCH_ALLOWED_HOSTS" in (await relay.read(public.page("/a", article("A")), ALICE)).content
    assert not any(login for _, login in logins(public))


async def test_neither_the_agent_nor_a_renderer_gets_it(wiki, policy):
    echo = wiki.route("/debug", lambda exchange: exchange.send(str(exchange.seen.headers), "text/plain"))
    with Firecrawl() as browser:
        settings = {"FETCH_ALLOWED_CIDRS": f"127.0.0.1/32:{wiki.port}", "FIRECRAWL_URL": browser.url}
        async with running(**settings, **policy(entry(wiki.url))) as relay:
            assert "Bearer [credential]" in (await relay.read(echo, ALICE)).content
            assert (await relay.read(wiki.page("/app", SHELL), ALICE)).is_error
    assert not browser.requests


async def test_the_index_is_filled_without_a_login_that_everyone_has(wiki, policy, tmp_path):
    rules = policy(entry(wiki.url).replace('"alice"', '"*"'))
    file = tmp_path / "index.db"
    async with running(wiki, **rules) as relay:
        assert "docks" in (await relay.read(wiki.plans, BOB)).content
    wiki.requests.clear()
    said = await index_meanwhile(
        file, wiki.plans, FETCH_ALLOWED_HOSTS=wiki.address, POLICY_FILE=str(rules["POLICY_FILE"])
    )
    assert "1 indexed" in said and {login for _, login in logins(wiki)} == {None}
