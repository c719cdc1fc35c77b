from tests.access.conftest import ALICE, BOB, refused
from tests.fast_paths.conftest import web
from tests.support.app import running
from tests.support.sites import Github, Repository

__all__ = ["web"]


async def test_a_fast_path_is_judged_by_the_callers_url(web, policy):
    github = Github()
    github.repositories["sea/tides"] = Repository(files={("main", "README.md"): "From the API"})
    github.repositories["land/old"] = Repository(api={"readme": "/repos/sea/tides/readme"})
    web.live("github.com")
    api = web.site("api.github.com", github.api)
    rules = """
        allow_domains = ["github.com/sea", "github.com/land"]
        identities.bob.deny_domains = ["api.github.com"]
    """
    async with running(CACHE_SHARED=True, **policy(rules)) as relay:
        assert "live page" in (await relay.read("https://github.com/sea/other", BOB)).content
        assert refused(await relay.read("https://github.com/sky/stars", ALICE))
        assert refused(await relay.read("https://api.github.com/repos/sea/tides/readme", ALICE))
        assert not api.requests
        assert "From the API" in (await relay.read("https://github.com/sea/tides", ALICE)).content
        # Where a repository has moved to, only the site's own redirect can tell.
        assert "live page" in (await relay.read("https://github.com/land/old", ALICE)).content
        policy('identities.alice.allow_domains = ["github.com/land"]')
        assert (
            "From the API"
            in (await relay.read("https://github.com/land/old", BOB, force_refresh=True)).content
        )
        assert "live page" in (await relay.read("https://github.com/land/old", ALICE)).content
