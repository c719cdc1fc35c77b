import io
import json

from hypothesis import given
from hypothesis import strategies as st

from relay.caller import Caller
from relay.events.reading import CacheLookup
from relay.events.searching import SearchCompleted
from relay.events.steps import ServiceDegraded
from relay.settings import load
from relay.telemetry.log import Log


def logged(event, **environ):
    stream = io.StringIO()
    Log(load(environ).log, stream)(event, Caller(identity="zed", session="s1"))
    return stream.getvalue()


def search(query):
    return SearchCompleted(query=query, page=1, results=10, categories="", from_cache=False)


def test_a_text_line():
    assert logged(search('say "hé"')).partition(" ")[2] == (
        'level=INFO msg="search completed" query="say \\"hé\\"" page=1 results=10 categories="" '
        'from_cache=false profile="" expand=false seconds=0 identity=zed session_id=s1\n'
    )


@given(st.text(st.characters(exclude_characters="@?/") | st.sampled_from('\n\r\x1b\u2028\u202e" =')))
def test_outside_text_stays_in_its_field(query):
    as_json, as_text = (logged(search(query), LOG_FORMAT=form) for form in ("json", "text"))
    assert as_json[:-1].isprintable() and as_text[:-1].isprintable()
    assert json.loads(as_json)["query"] == query
    value = as_text.partition(" query=")[2].rpartition(" page=1 ")[0]
    assert (json.loads(value) if value.startswith('"') else value) == query


def test_levels():
    assert logged(CacheLookup("fetch", "hit")) == ""
    assert "cache lookup" in logged(CacheLookup("fetch", "hit"), LOG_LEVEL="DEBUG")
    assert logged(search("q"), LOG_LEVEL="off") == ""


def test_a_failing_service_is_logged_once_a_minute():
    stream, now = io.StringIO(), [0]
    log = Log(load({"LOG_FORMAT": "json"}).log, stream, lambda: now[0])
    for now[0], service in ((0, "NATS"), (1, "NATS"), (2, "kiwix"), (59, "NATS"), (60, "NATS")):
        log(ServiceDegraded(service, "connect", "down"), None)
    lines = map(json.loads, stream.getvalue().splitlines())
    assert [(line["service"], line.get("suppressed")) for line in lines] == [
        ("NATS", None),
        ("kiwix", None),
        ("NATS", 2),
    ]
