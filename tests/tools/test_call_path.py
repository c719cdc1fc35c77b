from contextlib import asynccontextmanager

import pytest
import trio

from relay.caller import Caller
from relay.errors import MalformedCall, Refused, Unavailable
from relay.events.calls import CallFailed, Crashed
from relay.tools.arguments import Arguments, UrlArguments
from relay.tools.tool import Tool, ToolReply
from relay.tools.toolbox import CONSENT_SECONDS, UnknownTool
from tests.support.app import running
from tests.support.origin import Exchange
from tests.support.process import free_port
from tests.support.waiting import skipping_hangs, until


def task_names(task=None):
    task = task or trio.lowlevel.current_task()
    children = [child for nursery in task.child_nurseries for child in nursery.child_tasks]
    return sorted([task.name, *(name for child in children for name in task_names(child))])


async def test_a_cancelled_download_leaves_no_task_or_connection(origin):
    url = origin.route("/hang", Exchange.hang)
    async with running(origin) as relay:
        await relay.app.pool.protections()
        before = task_names()
        async with trio.open_nursery() as nursery:
            nursery.start_soon(relay.read, url)
            await until(lambda: origin.hits("/hang"))
            assert task_names() != before
            nursery.cancel_scope.cancel()
        assert task_names() == before
        await until(lambda: not origin.connections)
        assert relay.app.toolbox.in_flight == 0
    assert [event.code for event in relay.events.of(CallFailed)] == ["cancelled"]


async def test_a_cancelled_parse_leaves_no_busy_worker(origin):
    url = origin.page("/big", "<div><p>Some <b>words</b> here.</p></div>" * 200_000)
    async with running(origin, MAX_EXTRACTED_CHARS=10**7) as relay:
        async with trio.open_nursery() as nursery:
            nursery.start_soon(relay.read, url)
            await until(lambda: relay.app.pool.busy)
            nursery.cancel_scope.cancel()
        assert relay.app.pool.busy == 0
        assert not any("flight" in name or "searxng" in name for name in task_names())
        assert (
            await relay.read(origin.page("/small", "<p>Still here.</p>"))
        ).content.strip() == "Still here."


async def test_a_call_past_its_deadline_is_answered_and_listed(origin, mock_clock):
    url = origin.route("/hang", Exchange.hang)
    async with skipping_hangs(mock_clock), running(origin, TOOL_TIMEOUT_SECONDS=0.3) as relay:
        assert (await relay.read(url)).is_error
        assert (await relay.sources())["sources"][0]["error"]


async def test_a_drain_cuts_a_call_short_with_an_answer():
    async def forever(arguments, caller):
        relay.app.toolbox.drain(0.01)
        await trio.sleep_forever()

    tool = Tool(name="slow", title="", description="", arguments=Arguments, run=forever)
    async with running() as relay:
        result = await relay.app.toolbox.run(tool, {}, Caller())
    assert result.error.code == "draining"
    assert relay.app.toolbox.cut_short == 1


async def test_our_own_fault_is_logged_and_not_shown():
    async def broken(arguments, caller):
        raise KeyError("internal detail")

    tool = Tool(name="broken", title="", description="", arguments=Arguments, run=broken)
    async with running() as relay:
        result = await relay.app.toolbox.run(tool, {}, Caller())
    assert result.is_error and "internal detail" not in result.text
    assert "internal detail" in relay.events.of(Crashed)[0].traceback


async def test_unknown_tool_and_missing_searxng():
    async with running() as relay:
        with pytest.raises(UnknownTool):
            await relay.call("nothing")
        answer = await relay.search("tides")
    assert answer.is_error and "SEARXNG_URL" in answer.content


@asynccontextmanager
async def asking():
    """A relay that needs consent for every URL, and a tool that reports the time that it was given."""
    given = []

    async def note_time(arguments, caller):
        given.append(caller.deadline.remaining)
        return ToolReply(content="")

    tool = Tool(name="timed", title="", description="", arguments=UrlArguments, run=note_time)
    async with running(FETCH_URL_PROVENANCE="strict", TOOL_TIMEOUT_SECONDS=30) as relay:

        async def call(consent):
            return await relay.app.toolbox.run(tool, {"url": "https://site.test/"}, Caller(consent=consent))

        yield relay.app.toolbox, call, given


async def test_the_deadline_opens_after_consent(mock_clock):
    async def slow_yes(question):
        mock_clock.jump(CONSENT_SECONDS - 1)
        await trio.lowlevel.checkpoint()
        return True

    async with asking() as (_, call, given):
        assert (await call(slow_yes)).error is None
    assert given == [30]


@pytest.mark.parametrize(("draining", "kind"), [(False, Refused), (True, Unavailable)])
async def test_the_wait_for_consent_ends_by_itself_or_by_a_drain(mock_clock, draining, kind):
    async def never(question):
        if draining:
            toolbox.drain(5)
        mock_clock.jump(5 if draining else CONSENT_SECONDS)
        await trio.sleep_forever()

    async with asking() as (toolbox, call, given):
        assert isinstance((await call(never)).error, kind)
    assert (given, toolbox.cut_short, toolbox.in_flight) == ([], draining, 0)


@pytest.mark.parametrize(
    "wrong", [{"language": "?"}, {"site": "a.test " * 40}, {"num_results": "many"}, {"domain_profile": "x"}]
)
async def test_a_malformed_call_is_logged_briefly(wrong):
    async with running(SEARXNG_URL=f"http://127.0.0.1:{free_port()}") as relay:
        assert isinstance((await relay.search("q" * 1900, **wrong)).error, MalformedCall)
    assert len(relay.events.of(CallFailed)[0].arguments) < 600
