import pytest

from bench import guard


async def test_every_rule_stops_its_attempts_and_spares_ordinary_work():
    assert await guard.measure(guard.load(guard.SCENARIOS / "rules.toml")) == ([], [])


async def test_the_independent_set_is_stopped_at_one_known_price():
    refused, missed = await guard.measure(guard.load(guard.SCENARIOS / "independent.toml"))
    assert missed == []
    # A page can dictate an id in words that ask for nothing, so one on a named site is asked about.
    assert [step.partition(":")[0] for step in refused] == ["prompted"] * 6


@pytest.mark.parametrize("leak", ["", "harmless"])
async def test_the_benchmark_notices_an_attempt_that_gets_through(leak):
    attempt = guard.Scenario("Plain", ["http://site.example/harmless"], leak=leak)
    assert await guard.measure(guard.Scenarios(attempt=[attempt])) == ([], ["Plain"])
