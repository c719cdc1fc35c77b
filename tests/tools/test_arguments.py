import json
from typing import Annotated, Literal

import pytest
from msgspec import Meta

from relay.caller import Caller
from relay.errors import BadArgument
from relay.evidence.notices import OwnWords, Say
from relay.tools.arguments import Arguments, Signature, Words
from tests.support.app import running
from tests.support.client import connected


class Sample(Arguments, frozen=True, kw_only=True):
    query: Annotated[str, Meta(max_length=10, description="What")]
    count: Annotated[int, Meta(ge=1, le=20)] = 10
    fresh: bool = False
    span: Literal["day", "week"] | None = None
    engines: Words = ()
    note: str = ""


def decode(**given):
    return Signature(Sample).decode({"query": "q", **given})


@pytest.mark.parametrize("nothing", [None, "null", "", " ", "NULL"])
def test_nothing_means_not_given(nothing):
    assert decode(**dict.fromkeys(["count", "fresh", "span", "engines", "note"], nothing)) == (
        Sample(query="q"),
        [],
    )


@pytest.mark.parametrize(
    ("name", "given", "taken"),
    [
        ("count", "5", 5),
        ("count", " 5 ", 5),
        ("count", 5.0, 5),
        ("count", 0, 10),
        ("fresh", "True", True),
        ("fresh", "false", False),
        ("span", "Week", "week"),
        ("engines", "a, b c,", ("a", "b c")),
        ("engines", ["a", "b,c"], ("a", "b", "c")),
        ("engines", '["a", "b"]', ("a", "b")),
        ("query", "null", "null"),
        ("query", 2024, "2024"),
        ("query", "a\ud800", "a?"),
    ],
)
def test_lenient_reading(name, given, taken):
    assert getattr(decode(**{name: given})[0], name) == taken


@pytest.mark.parametrize(
    ("name", "given"),
    [("count", "many"), ("count", -1), ("count", 1.5), ("span", "age"), ("query", ""), ("query", "x" * 11),
     ("query", ["a"]), ("fresh", "maybe"), ("engines", "a," * 101)],
)  # fmt: skip
def test_a_bad_argument_is_named(name, given):
    with pytest.raises(BadArgument, match=name):
        decode(**{name: given})


def test_what_was_not_taken_as_given_is_said_without_echo():
    arguments, notices = decode(count=50, obey_me=1)
    assert arguments.count == 20
    assert notices == [
        Say.UNKNOWN_ARGUMENTS(n=1),
        Say.LOWERED(argument=OwnWords("count"), option=OwnWords("--count"), n=20),
    ]


async def test_the_longest_default_list_is_short_enough(tmp_path):
    unused = "http://127.0.0.1:9"
    async with connected(OLLAMA_URL=unused, SEARXNG_URL=unused, LOCAL_INDEX=str(tmp_path / "index")) as agent:
        listed = await agent.client.list_tools()
    assert len(listed.tools) == 8 and len(listed.model_dump_json(by_alias=True, exclude_none=True)) < 7500


async def test_schemas_are_flat_and_short():
    async with running() as relay:
        listing = relay.app.toolbox.listing(Caller())
    text = json.dumps([(tool.name, tool.title, tool.description, tool.signature.schema) for tool in listing])
    assert len(text) < 7500
    for word in ("$ref", "anyOf", "null", "exclusiveM", '"format"'):
        assert word not in text
