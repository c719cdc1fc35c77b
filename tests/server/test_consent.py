from types import SimpleNamespace

import pytest

from relay.server import consent


@pytest.mark.parametrize(
    ("answer", "agreed"),
    [
        ({"action": "accept", "content": {"allow": True}}, True),
        ({"action": "accept"}, False),
        ({"action": "accept", "content": None}, False),
        ({"action": "accept", "content": {}}, False),
        ({"action": "accept", "content": {"allow": False}}, False),
        ({"action": "accept", "content": {"allow": "false"}}, False),
        ({"action": "decline", "content": {"allow": True}}, False),
    ],
)
async def test_only_a_ticked_box_is_consent(answer, agreed):
    async def send(method, form):
        schema = form["requestedSchema"]
        assert schema["required"] == ["allow"] and schema["properties"]["allow"]["default"] is False
        return answer

    exchange = SimpleNamespace(can_send_request=True, send_raw_request=send)
    assert await consent.ask(exchange, "Fetch it?") is agreed
