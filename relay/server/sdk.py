"""Every use of the `mcp` package, most of which is below its documented surface.

The SDK negotiates, validates and shapes every request and result. Its transports are not used: they
fix JSON or SSE for a whole server, cannot evict a session or drain, and pass each message through
several tasks, which costs more than a cached search does. So we call its inner modules, which any
release may change. After an upgrade, this is the file to mend.
"""

from collections.abc import Awaitable, Callable, Mapping
from typing import Any, Generic, TypeVar, cast

import anyio
from mcp.server.connection import Connection
from mcp.server.context import ServerRequestContext
from mcp.server.lowlevel import Server
from mcp.server.runner import ServerRunner
from mcp.shared import dispatcher
from mcp.shared.exceptions import MCPError as RpcError
from mcp.shared.exceptions import NoBackChannelError
from mcp.shared.inbound import (
    ERROR_CODE_HTTP_STATUS,
    InboundLadderRejection,
    classify_inbound_request,
)
from mcp.shared.message import ServerMessageMetadata
from mcp.shared.transport_context import TransportContext
from mcp_types import (
    INVALID_PARAMS,
    UNSUPPORTED_PROTOCOL_VERSION,
    CallToolRequestParams,
    DiscoverResult,
    ListToolsResult,
    RequestParams,
)
from mcp_types.version import KNOWN_PROTOCOL_VERSIONS, LATEST_HANDSHAKE_VERSION
from pydantic import ValidationError

from relay import __version__
from relay.server.messages import Id, Json, Malformed, Message

__all__ = ["Connection", "NoBackChannelError", "RpcError"]

_REVISIONS = list(KNOWN_PROTOCOL_VERSIONS[::-1])


def handshake_connection() -> Connection:
    """The state of a client that has yet to send `initialize`."""
    return Connection.for_loop(stateless_connection(LATEST_HANDSHAKE_VERSION).outbound)


def stateless_connection(version: str) -> Connection:
    return Connection.from_envelope(version, None, None)


def modern_connection(message: Message, headers: Mapping[str, str] | None = None) -> Connection:
    """The state that a 2026-07-28 request carries with it. Raises Malformed."""
    route = classify_inbound_request({"method": message.method, "params": message.params}, headers=headers)
    if isinstance(route, InboundLadderRejection):
        if route.code == UNSUPPORTED_PROTOCOL_VERSION:
            require_known(route.data["requested"], message.request_id)
        raise Malformed(route.code, route.message, message.request_id, route.data)
    return Connection.from_envelope(route.protocol_version, route.client_info, route.client_capabilities)


def client_name(connection: Connection) -> str:
    """Empty until the client has named itself. Short, since a session keeps it."""
    params = connection.client_params
    return f"{params.client_info.name[:70]} {params.client_info.version[:29]}" if params else ""


def trimmed(connection: Connection) -> Connection:
    """Only what we use of a handshake, which may be of any size: a session keeps it for days."""
    capabilities = connection.client_capabilities
    modes = capabilities.elicitation if capabilities else None
    kept: object = modes and {mode: {} for mode in ("form", "url") if getattr(modes, mode) is not None}
    return Connection.from_envelope(connection.protocol_version, None, {"elicitation": kept})


def has_forms(connection: Connection) -> bool:
    """Whether the client can show its user a form. One that offers elicitation and names no mode can."""
    capabilities = connection.client_capabilities
    modes = capabilities.elicitation if capabilities else None
    return modes is not None and (modes.form is not None or modes.url is None)


def require_known(version: str, request_id: Id | None) -> None:
    """The SDK's own refusal lists only the newest revisions, so an older client would not fall back."""
    if version not in KNOWN_PROTOCOL_VERSIONS:
        data = {"supported": _REVISIONS, "requested": version[:100]}
        raise Malformed(UNSUPPORTED_PROTOCOL_VERSION, "Unsupported protocol version", request_id, data)


def http_status(error_code: int) -> int:
    """The status that revision 2026-07-28 gives to a JSON-RPC error."""
    return ERROR_CODE_HTTP_STATUS.get(error_code, 200)


class DispatchContext:
    """The part of a request's context that only the SDK uses. `Exchange` adds the rest."""

    @property
    def can_send_request(self) -> bool:
        raise NotImplementedError

    @property
    def transport(self) -> TransportContext:
        return TransportContext(kind="relay", can_send_request=self.can_send_request)

    @property
    def message_metadata(self) -> ServerMessageMetadata:
        return ServerMessageMetadata(request_context=self)

    @property
    def cancel_requested(self) -> anyio.Event:
        """Never set: we cancel a request through its trio scope."""
        return anyio.Event()


C = TypeVar("C", bound=dispatcher.DispatchContext[TransportContext])


class Dispatcher(Generic[C]):
    """Validates a request, and either answers it or passes it to one of our two handlers."""

    def __init__(
        self,
        instructions: str,
        list_tools: Callable[[C], Awaitable[ListToolsResult]],
        call_tool: Callable[[C, CallToolRequestParams], Awaitable[Json]],
    ) -> None:
        def on_list(context: ServerRequestContext[Any, Any], params: object) -> Awaitable[ListToolsResult]:
            return list_tools(cast(C, context.request))

        def on_call(
            context: ServerRequestContext[Any, Any], params: CallToolRequestParams
        ) -> Awaitable[Json]:
            return call_tool(cast(C, context.request), params)

        async def on_discover(context: ServerRequestContext[Any, Any], params: object) -> DiscoverResult:
            # It must list every revision that `require_known` does.
            capabilities = self._server.get_capabilities(protocol_version=context.protocol_version)
            return DiscoverResult(
                supported_versions=_REVISIONS, capabilities=capabilities, instructions=instructions
            )

        self._server: Server[Any] = Server(
            "searxng-relay", version=__version__, instructions=instructions, on_list_tools=on_list
        )
        self._server.add_request_handler("tools/call", CallToolRequestParams, on_call)
        self._server.add_request_handler("server/discover", RequestParams, on_discover)
        # The SDK's tracing would cost every call, and traces are made from our events.
        self._server.middleware.clear()

    async def dispatch(self, context: C, connection: Connection, message: Message) -> Json:
        """The request's result. Raises RpcError."""
        runner = ServerRunner(self._server, connection, None)
        try:
            return await runner.on_request(context, message.method, message.params)
        except ValidationError as error:
            first = error.errors()[0]
            place = ".".join(map(str, first["loc"]))
            raise RpcError(INVALID_PARAMS, f"Invalid parameters: {place}: {first['msg']}"[:200]) from None
