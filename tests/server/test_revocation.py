import json

import pytest

from relay.events.serving import SessionClosed, TokensDropped
from tests.server.conftest import ALICE, BOB, METRICS, bearer, call, modern, rpc, text, until

BOTH = f"alice:{ALICE}\nbob:{BOB}\n"


@pytest.fixture
def file(tmp_path):
    (path := tmp_path / "tokens").write_text(BOTH)
    return path


@pytest.fixture
def from_file(serving, file):
    return lambda: serving(MCP_AUTH_TOKENS="", MCP_AUTH_TOKEN_FILE=str(file), MCP_METRICS_TOKEN=METRICS)


async def accepted(site):
    message, headers = modern(call("whoami"))
    tried = {"alice": ALICE, "bob": BOB, "metrics": METRICS, "nobody": "x"}
    return [
        name
        for name, token in tried.items()
        if (await site.post(message, headers | bearer(token))).is_success
    ]


@pytest.mark.parametrize(
    ("edit", "left", "faulty"),
    [
        (f"alice:{ALICE}\n# bob:{BOB}", ["alice"], False),
        (f"alice:{ALICE}\nbob", ["alice"], True),
        (f"alice:{ALICE}\nbob:{ALICE}", [], True),
        (f"alice:{ALICE}\nbob:{METRICS}", ["alice"], True),
        ("", [], False),
        (None, [], True),
    ],
)
async def test_no_edit_keeps_a_removed_token_or_opens_the_server(from_file, file, events, edit, left, faulty):
    async with from_file() as site:
        assert await accepted(site) == ["alice", "bob"]
        file.unlink() if edit is None else file.write_text(edit)
        assert await accepted(site) == left
        assert len(events.of(TokensDropped)) == faulty and ALICE not in repr(events.of(TokensDropped))
        file.write_text(BOTH)
        assert await accepted(site) == ["alice", "bob"]


async def test_revoking_ends_sessions_and_running_calls_and_promotes_nobody(from_file, file, events):
    async with from_file() as site:
        alice, bob = await site.session(), await site.session(BOB)
        for session in (alice, bob):
            site.nursery.start_soon(site.post, call("wait"), session)
        await until(lambda: site.tools.in_flight == 2)
        file.write_text(f"alice:{ALICE}")
        assert (await site.post(call("whoami", 2), bob)).status_code == 401
        await until(lambda: site.tools.cancelled and events.of(SessionClosed))
        assert site.tools.in_flight == 1 and [event.reason for event in events.of(SessionClosed)] == [
            "revoked"
        ]
        assert json.loads(text(await site.post(call("whoami", 2), alice)))[2] is False


async def test_a_sole_identity_is_admin_only_while_it_is_sole(from_file, file):
    file.write_text(f"alice:{ALICE}")
    async with from_file() as site:
        session = await site.session()
        assert json.loads(text(await site.post(call("whoami"), session)))[2] is True
        file.write_text(BOTH)
        assert json.loads(text(await site.post(call("whoami"), session)))[2] is False


async def test_every_call_that_is_turned_away_is_handed_to_the_toolbox_once(serving):
    async with serving(MCP_RATE_LIMIT_RPS="0.001", MCP_RATE_LIMIT_BURST="4") as site:
        session, bob = await site.session(), await site.session(BOB)
        await site.post(call("whoami"), session)
        await site.post(call("unlisted"), session)
        await site.post(rpc("no/such"), session)
        await site.post(rpc("tools/call", {"name": "whoami", "arguments": [1]}), session)
        await site.post(rpc("tools/call", {"name": 7}), session)
        await site.post(rpc("tools/call", ["whoami"]), session)
        await site.post(call("whoami", q=1), session)
        await site.post(call("whoami", q=2), {"mcp-session-id": "lost"})
        await site.post(call("whoami", q=3), bearer("wrong"))
        message, headers = modern(call("whoami", q=4))
        await site.post(message, headers | {"mcp-name": "other"})
        site.nursery.start_soon(site.post, call("wait"), bob)
        await until(lambda: site.tools.in_flight)
        site.stopping.set()
        await site.post(call("whoami", 2, q=5), bob)
        assert site.tools.turned_away == [
            ("alice", "whoami", {"arguments": [1]}, "bad_request"),
            ("alice", "", {}, "bad_request"),
            ("alice", "", {}, "bad_request"),
            ("alice", "whoami", {"q": 1}, "rate_limited"),
            ("alice", "whoami", {"q": 2}, "unknown_session"),
            ("alice", "whoami", {"q": 4}, "bad_request"),
            ("bob", "whoami", {"q": 5}, "draining"),
        ]
