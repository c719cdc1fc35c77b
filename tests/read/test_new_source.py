"""A source takes one file and one entry in the registry, and gets every check without asking for it."""

import re
from pathlib import Path

import pytest

from relay.events.sources import SourceTried
from relay.read.sources import SOURCES
from tests.access.conftest import ALICE, BOB, policy, refused
from tests.support.app import running
from tests.support.web import article

__all__ = ["policy"]

ARCHITECTURE = Path(__file__).parents[2] / "docs/architecture.md"
RFC = "http://www.rfc-editor.org/info/rfc9309"


@pytest.fixture
def editor(web, monkeypatch):
    """Registers the source that the manual shows, and gives the site that it reads."""
    [code] = re.findall(r"```python\n(.*?)```", ARCHITECTURE.read_text(), re.DOTALL)
    exec(code, module := {})
    monkeypatch.setattr("relay.read.sources.SOURCES", [module["Rfc"], *SOURCES])
    site = web.site("www.rfc-editor.org")
    site.page("/info/rfc9309", article("About this RFC"))
    site.page("/rfc/rfc9309.txt", "Robots Exclusion Protocol", "text/plain")
    return site


async def test_it_is_asked_named_and_cached(editor):
    async with running() as relay:
        answers = [await relay.read(RFC) for _ in range(2)]
    assert [answer.content for answer in answers] == ["Robots Exclusion Protocol"] * 2
    assert "the RFC's plain text" in answers[0].preamble
    assert [(event.source, event.outcome) for event in relay.events.of(SourceTried)] == [("rfc", "ok")]


@pytest.mark.parametrize("why", ["absent", "robots.txt", "redirected inside", "broken"])
async def test_without_it_the_site_is_read(editor, why):
    if why == "robots.txt":
        editor.page("/robots.txt", "User-agent: *\nDisallow: /rfc/", "text/plain")
    elif why == "redirected inside":
        editor.page("/rfc/rfc9309.txt", status=302, headers={"Location": "http://inside.example.org/"})
    else:
        editor.page("/rfc/rfc9309.txt", status=404 if why == "absent" else 500)
    async with running() as relay:
        answer = await relay.read(RFC)
    assert "About this RFC" in answer.content
    assert ("the RFC's plain text" in answer.preamble) == (why in ("redirected inside", "broken"))


async def test_policy_binds_it_even_through_a_shared_cache(editor, policy):
    rules = policy('identities.bob.deny_domains = ["www.rfc-editor.org/rfc"]')
    async with running(CACHE_SHARED=True, **rules) as relay:
        assert "Robots Exclusion" in (await relay.read(RFC, ALICE)).content
        assert "About this RFC" in (await relay.read(RFC, BOB)).content
        policy('deny_domains = ["rfc-editor.org"]')
        assert refused(await relay.read(RFC, ALICE))
    assert editor.hits("/rfc/rfc9309.txt") == 1


async def test_a_new_block_reaches_what_it_left_in_the_cache(editor, tmp_path):
    (domains := tmp_path / "domains.json").write_text("{}")
    async with running(DOMAINS_FILE=domains) as relay:
        assert "Robots Exclusion" in (await relay.read(RFC)).content
        domains.write_text('{"block": ["www.rfc-editor.org/rfc"]}')
        assert "About this RFC" in (await relay.read(RFC)).content
