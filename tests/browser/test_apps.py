"""Real frameworks, through a real relay process that has only to find the browser on its PATH."""

import base64
import hashlib

from tests.browser.apps import SAYS, serve_apps
from tests.support.client import connected
from tests.support.process import run


def settings(origin):
    # An empty value is the default, where other tests turn the browser off.
    return {"FETCH_BROWSER": "", "FETCH_ALLOWED_HOSTS": origin.address, "TOOL_TIMEOUT_SECONDS": 200}


async def test_real_apps_are_read_through_mcp(origin, chromium, frameworks):
    serve_apps(origin, frameworks)
    async with connected(**settings(origin)) as agent:
        tools = await agent.client.list_tools()
        answers = {path: await agent.call("searxng_read_url", url=origin.url + path) for path in SAYS}
        shot = await agent.client.call_tool(
            "searxng_read_url", {"url": f"{origin.url}/vue/", "view": "image"}
        )
    for path, answer in answers.items():
        assert not answer.is_error, answer.content
        assert [each for each in SAYS[path] if each not in answer.content] == [], answer.content
        assert answer.attributes["source"] == origin.url + path
    assert "The harbour is closed." not in answers["/vue/"].content
    assert "Hidden passages removed: 1." in answers["/vue/"].preamble
    assert hashlib.sha256(base64.b64decode(shot.content[1].data)).hexdigest() in shot.content[0].text
    assert any("render" in tool.input_schema["properties"] for tool in tools.tools)
    assert len(tools.model_dump_json(by_alias=True, exclude_none=True)) < 7500


def test_a_docsify_site_is_indexed_page_by_page(origin, chromium, frameworks, tmp_path):
    serve_apps(origin, frameworks)
    index = {"LOCAL_INDEX": tmp_path / "index.db", **settings(origin)}
    done = run("index", f"{origin.url}/docsify/", **index)
    assert done.returncode == 0, done.stderr
    for words, route in (("eastern pontoon", "mooring"), ("dues paid", "fees")):
        assert f"{origin.url}/docsify/#/{route}\n" in run("search", words, **index).stdout
    asked = len(origin.requests)
    assert "Double every line" in run("read", f"{origin.url}/docsify/#/mooring", **index).stdout
    assert len(origin.requests) == asked


def test_doctor_runs_the_browser(chromium):
    assert "with its own sandbox and no network" in run("doctor", FETCH_BROWSER="").stdout


def test_doctor_says_why_a_browser_is_off(chromium):
    assert "FETCH_BROWSER is off" in run("doctor", FETCH_BROWSER="off").stdout
    done = run("doctor", FETCH_BROWSER="/usr/bin/false")
    assert done.returncode == 1
    assert "did not start in its jail" in done.stdout
