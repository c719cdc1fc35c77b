import pytest

from relay.caller import Caller
from tests.support.web import web

__all__ = ["web"]

ALICE, BOB = Caller(identity="alice"), Caller(identity="bob")


@pytest.fixture
def policy(tmp_path, monkeypatch):
    """Writes the policy file, whose edits count at once, and gives the settings that go with it."""
    monkeypatch.setattr("relay.policy.permissions.SETTLE_SECONDS", 0)

    def write(text):
        (path := tmp_path / "policy.toml").write_text(text)
        return {"POLICY_FILE": path, "FETCH_URL_PROVENANCE": "off", "MCP_TOOLS": "all"}

    return write


def refused(answer):
    return answer.is_error and "POLICY_FILE" in answer.content
