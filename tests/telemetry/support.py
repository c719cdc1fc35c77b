from contextlib import asynccontextmanager

import trio

from relay.caller import Caller
from relay.settings import load
from relay.telemetry.exporters import exporters

CALLER = Caller(identity="zed", request_id="0123456789abcdef" * 2)


def exporter(events, **environ):
    (only,) = exporters(load({name: str(value) for name, value in environ.items()}).telemetry, events)
    return only


@asynccontextmanager
async def exporting(events, **environ):
    """One exporter, which has flushed when the block ends."""
    sink = exporter(events, **environ)
    async with trio.open_nursery() as nursery:
        nursery.start_soon(sink.serve)
        yield sink
        nursery.cancel_scope.cancel()
