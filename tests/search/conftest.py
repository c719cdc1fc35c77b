import json
from pathlib import Path

import pytest

from tests.support.searxng import Searxng

CAPTURED = Path(__file__).parent.parent / "data" / "searxng"


@pytest.fixture
def searxng():
    with Searxng() as server:
        yield server


@pytest.fixture
def replay(origin):
    """Makes `origin` answer as a real SearXNG once did, and returns its URL."""

    def serve(path, name):
        reply = json.loads((CAPTURED / f"{name}.json").read_bytes())["response"]
        headers = dict(reply["headers"])
        if "location" in headers:
            headers["location"] = origin.url + "/elsewhere"
        body = json.dumps(reply["json"]) if "json" in reply else reply["text"]
        origin.page(path, body, headers.pop("content-type"), reply["status"], headers)

    def replay(name):
        serve("/config", "config")
        serve("/search", name)
        return origin.url

    return replay
