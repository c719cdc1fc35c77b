"""The whole relay in the test's own process, called below the transports."""

import json
from contextlib import asynccontextmanager
from dataclasses import dataclass

from relay.app import App, build
from relay.caller import Caller
from relay.evidence.verify import verify
from relay.settings import load
from relay.tools.toolbox import CallResult
from tests.support.events import Recorder


@dataclass
class Answer:
    """A reply as a client sees it, once its signatures have been checked."""

    text: str
    is_error: bool
    preamble: str
    content: str
    attributes: dict
    result: CallResult | None = None
    """The same reply as values, unless it came through a transport."""

    @classmethod
    def of(cls, text, is_error, public_key, result=None):
        preamble, fence = verify(text, [public_key])
        return cls(text, is_error, preamble.content, fence.content, fence.attributes, result)

    @property
    def error(self):
        return self.result.error

    def says(self, kind, **values):
        """Whether it has a notice of this kind, with at least these values."""
        return any(
            notice.kind is kind and values.items() <= dict(notice.values).items()
            for notice in self.result.reply.notices
        )

    @property
    def json(self):
        assert not self.is_error, self.content
        return json.loads(self.content)


@dataclass
class Running:
    app: App
    events: Recorder

    async def call(self, tool, caller=None, /, **arguments):
        result = await self.app.toolbox.call(tool, arguments, caller or Caller())
        return Answer.of(result.text, result.is_error, self.app.signer.public_key, result)

    async def search(self, query, caller=None, /, **arguments):
        return await self.call("searxng_web_search", caller, query=query, **arguments)

    async def read(self, url, caller=None, /, **arguments):
        return await self.call("searxng_read_url", caller, url=url, **arguments)

    async def rows(self):
        ledger = self.app.ledger
        return await ledger.rows(Caller(), (await ledger.book(Caller())).urls)

    async def sources(self, caller=None, /, **arguments):
        return (await self.call("searxng_session_sources", caller, **arguments)).json


@asynccontextmanager
async def running(*origins, **environ):
    """`origins` are the loopback servers that reads may reach; `environ` holds the settings."""
    allowed = {"FETCH_ALLOWED_HOSTS": ",".join(origin.address for origin in origins)}
    events = Recorder()
    async with build(
        load({**allowed, **{name: str(value) for name, value in environ.items()}}), [events]
    ) as app:
        yield Running(app, events)
