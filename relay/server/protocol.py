"""The toolbox as an MCP server.

The SDK negotiates, validates and shapes every request and result. Its transports are not used: they
fix JSON or SSE for a whole server, cannot evict a session or drain, and pass each message through
several tasks, which costs more than a cached search does.
"""

import base64
from collections.abc import Mapping
from contextlib import suppress
from functools import partial
from typing import Any

import trio
from mcp.server.connection import Connection
from mcp.server.context import ServerRequestContext
from mcp.server.lowlevel import Server
from mcp.server.runner import ServerRunner
from mcp.shared.exceptions import MCPError
from mcp.shared.inbound import InboundLadderRejection, classify_inbound_request
from mcp_types import (
    INTERNAL_ERROR,
    INVALID_PARAMS,
    CallToolRequestParams,
    ListToolsResult,
    PaginatedRequestParams,
    Tool,
    ToolAnnotations,
)
from mcp_types.version import LATEST_HANDSHAKE_VERSION
from msgspec.structs import replace
from pydantic import ValidationError

from relay import __version__
from relay.caller import Caller
from relay.errors import ConsentPending, Refused
from relay.server import consent
from relay.server.backend import Backend
from relay.server.exchange import Exchange
from relay.server.faults import fault
from relay.server.messages import Json, Malformed, Message, as_id, failure
from relay.tools.toolbox import UnknownTool

Context = ServerRequestContext[Any, Any]


def handshake_connection() -> Connection:
    """The state of a client that has yet to send `initialize`."""
    closed = Connection.from_envelope(LATEST_HANDSHAKE_VERSION, None, None).outbound
    return Connection.for_loop(closed)


def modern_connection(message: Message, headers: Mapping[str, str] | None = None) -> Connection:
    """The state that a 2026-07-28 request carries with it. Raises Malformed."""
    route = classify_inbound_request({"method": message.method, "params": message.params}, headers=headers)
    if isinstance(route, InboundLadderRejection):
        raise Malformed(route.code, route.message, message.request_id, route.data)
    return Connection.from_envelope(route.protocol_version, route.client_info, route.client_capabilities)


class Protocol:
    def __init__(self, backend: Backend) -> None:
        self._backend = backend
        self._running: dict[tuple[str, str], set[Exchange]] = {}
        self._server: Server[Any] = Server(
            "searxng-relay",
            version=__version__,
            instructions=backend.toolbox.instructions,
            on_list_tools=self._list_tools,
        )
        self._server.add_request_handler("tools/call", CallToolRequestParams, self._call_tool)
        # The SDK's tracing would cost every call, and traces are made from our events.
        self._server.middleware.clear()

    def running(self, caller: Caller) -> set[Exchange]:
        """A conversation's requests. Clients without one may share an identity and request ids."""
        return self._running.get((caller.identity, caller.session), set()) if caller.session else set()

    def accept(self, exchange: Exchange) -> None:
        """Make a request cancellable at once, even before its task starts. `answer` must follow."""
        self._running.setdefault((exchange.caller.identity, exchange.caller.session), set()).add(exchange)

    async def answer(self, exchange: Exchange) -> Json | None:
        """The reply to an accepted request, or None if it was cancelled."""
        reply = await self._dispatch(exchange)
        if not exchange.recorded and (reply is None or "error" in reply):
            code = "bad_request" if reply else "cancelled"
            await self.turn_away(exchange.message.call, code, reply, exchange.caller)
        return reply

    async def turn_away(self, call: Json | None, code: str, reply: Json | None, caller: Caller) -> None:
        """Put on record a tool call that never reached the toolbox. Other requests are not recorded."""
        if call is None:
            return
        given = call.get("arguments") or {}
        why = Refused(code, reply["error"]["message"] if reply else "The caller cancelled the call.")
        arguments = given if isinstance(given, dict) else {"arguments": given}
        name = call.get("name")
        await self._backend.toolbox.turn_away(name if isinstance(name, str) else "", arguments, why, caller)

    async def _dispatch(self, exchange: Exchange) -> Json | None:
        message, request_id = exchange.message, exchange.request_id
        try:
            with exchange.scope:
                if exchange.delay:
                    await trio.sleep(exchange.delay)
                runner = ServerRunner(self._server, exchange.connection, None)
                result = await runner.on_request(exchange, message.method, message.params)
                return {"jsonrpc": "2.0", "id": request_id, "result": result}
        except MCPError as error:
            return failure(request_id, error.code, error.message, error.data)
        except ValidationError as error:
            first = error.errors()[0]
            place = ".".join(map(str, first["loc"]))
            return failure(request_id, INVALID_PARAMS, f"Invalid parameters: {place}: {first['msg']}"[:200])
        except Exception as error:
            self._backend.emit(fault(error), exchange.caller)
            return failure(request_id, INTERNAL_ERROR, "The relay failed; its log says where.")
        finally:
            key = (exchange.caller.identity, exchange.caller.session)
            self._running[key].remove(exchange)
            if not self._running[key]:
                del self._running[key]
        return None

    def deliver(self, message: Message, caller: Caller) -> None:
        """Take a notification or a response. Only cancellations and answers mean anything here."""
        if message.method == "notifications/cancelled":
            target = as_id((message.params or {}).get("requestId"))
            for exchange in self.running(caller):
                if exchange.request_id == target:
                    exchange.scope.cancel()
        elif not message.method:
            for exchange in self.running(caller):
                if channel := exchange.questions.pop(message.id, None):
                    channel.send_nowait(message.result or {})

    async def _list_tools(self, context: Context, params: PaginatedRequestParams | None) -> ListToolsResult:
        tools = [
            Tool(
                name=tool.name,
                title=tool.title,
                description=tool.description,
                input_schema=tool.schema,
                annotations=ToolAnnotations.model_validate(tool.annotations),
            )
            for tool in self._backend.toolbox.listing(_exchange(context).caller)
        ]
        return ListToolsResult(tools=tools)

    async def _call_tool(self, context: Context, params: CallToolRequestParams) -> Json:
        exchange = _exchange(context)
        exchange.dispatched = True
        caller, arguments = replace(exchange.caller, has_left=exchange.has_left), params.arguments or {}
        if exchange.send and exchange.progress_token is not None:
            caller = replace(caller, progress=exchange.progress)
        if not consent.can_ask(exchange):
            return await self._run(exchange, params.name, arguments, caller)
        if not exchange.modern:
            caller = replace(caller, consent=partial(consent.ask, exchange))
            return await self._run(exchange, params.name, arguments, caller)
        rounds = consent.Rounds(self._backend.limits, caller.identity, params.name, arguments)
        if params.request_state is not None:
            await rounds.resume(params.request_state, (context.params or {}).get("inputResponses") or {})
        with suppress(ConsentPending):
            return await self._run(exchange, params.name, arguments, replace(caller, consent=rounds.ask))
        return await rounds.pause()

    async def _run(self, exchange: Exchange, name: str, arguments: Json, caller: Caller) -> Json:
        exchange.recorded = True
        try:
            result = await self._backend.toolbox.call(name, arguments, caller)
        except UnknownTool as error:
            raise MCPError(INVALID_PARAMS, str(error)) from None
        content = [{"type": "text", "text": result.text}]
        if result.image is not None:
            data = base64.b64encode(result.image).decode()
            content.append({"type": "image", "data": data, "mimeType": result.image_type})
        return {"resultType": "complete", "content": content, "isError": result.is_error}


def _exchange(context: Context) -> Exchange:
    assert isinstance(context.request, Exchange)
    return context.request
