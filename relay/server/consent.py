"""Putting a call's yes-or-no questions to the user."""

import hashlib
import secrets

import msgspec
from mcp_types import INVALID_PARAMS
from msgspec import Struct

from relay.errors import ConsentPending
from relay.server.exchange import Exchange
from relay.server.messages import Json
from relay.server.sdk import RpcError, has_forms
from relay.store import Store

ANSWER_SECONDS = 600
_KEY = "consent"
_FIELD = "allow"


def can_ask(exchange: Exchange) -> bool:
    return has_forms(exchange.connection) and (exchange.modern or exchange.can_send_request)


async def ask(exchange: Exchange, question: str) -> bool:
    if not exchange.can_send_request:
        return False
    return _agreed(await exchange.send_raw_request("elicitation/create", _form(question)))


class _Paused(Struct):
    answers: dict[str, bool]
    question: str


class Rounds:
    """Consent in revision 2026-07-28, where a call ends with its question and is sent again with the answer.

    The questions stay in the store. The client gets only a random handle, which works once, for the same
    identity, tool and arguments: it has nothing to forge, and any replica can take the next round.
    """

    def __init__(self, store: Store, identity: str, tool: str, arguments: Json) -> None:
        self._store = store
        self._call = (identity, tool, arguments)
        self._answers: dict[str, bool] = {}
        self._question = ""

    async def resume(self, handle: str, responses: Json) -> None:
        stored = None

        def take(value: bytes | None) -> bytes:
            nonlocal stored
            stored = value
            return b""

        await self._store.update(self._key(handle), take, 1)
        try:
            paused = msgspec.json.decode(stored or b"", type=_Paused)
        except ValueError:
            message = "requestState is unknown, used or expired; call again without it."
            raise RpcError(INVALID_PARAMS, message) from None
        self._answers = paused.answers
        if _KEY in responses:
            self._answers[paused.question] = _agreed(responses[_KEY])

    async def ask(self, question: str) -> bool:
        if question not in self._answers:
            self._question = question
            raise ConsentPending
        return self._answers[question]

    async def pause(self) -> Json:
        handle = secrets.token_urlsafe(24)
        paused = msgspec.json.encode(_Paused(self._answers, self._question))
        await self._store.put(self._key(handle), paused, ANSWER_SECONDS)
        return {
            "resultType": "input_required",
            "inputRequests": {_KEY: {"method": "elicitation/create", "params": _form(self._question)}},
            "requestState": handle,
        }

    def _key(self, handle: str) -> str:
        bound = msgspec.json.encode((handle, self._call), order="sorted")
        return f"consent:{hashlib.sha256(bound).hexdigest()}"


def _form(question: str) -> Json:
    """Some clients accept a form without fields and never show it, so the yes is a box to tick."""
    field = {"type": "boolean", "title": "Allow this request", "default": False}
    schema = {"type": "object", "properties": {_FIELD: field}, "required": [_FIELD]}
    return {"message": question, "requestedSchema": schema}


def _agreed(answer: Json) -> bool:
    content = answer.get("content")
    return answer.get("action") == "accept" and isinstance(content, dict) and content.get(_FIELD) is True
