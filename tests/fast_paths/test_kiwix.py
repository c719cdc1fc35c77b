import shutil
import socket
import subprocess

import pytest
from libzim.writer import Creator, Hint, Item, StringProvider

from tests.fast_paths.support import LIVE
from tests.support.app import running
from tests.support.process import free_port, wait_until

WIKI = "https://en.wikipedia.org/wiki"
BOOKS = {
    "wikipedia_en_all_maxi_2026-01": {
        "Tide": '<h1>Tide</h1><p id="lead">The <a href="Moon">Moon</a> pulls the sea.</p><p>Twice a day.</p>',
        "AC/DC": "<p>A band.</p>",
        "Qué?": "<p>A question.</p>",
        "Tides": "=Tide",
    },
    "wikipedia_en_all_mini_2026-06": {"Tide": "<p>Only the introduction.</p>"},
    "stackoverflow.com_en_all_2025-11": {"questions/11/quit-vim": "<p>Type :q.</p>"},
    "archlinux_en_all_maxi_2026-02": {"Main_page": "<p>Keep it simple.</p>"},
    "payroll": {"Staff": "<p>Classified</p>"},
}


class Article(Item):
    def __init__(self, path, html):
        super().__init__()
        self.get_path = self.get_title = lambda: path
        self.get_mimetype = lambda: "text/html"
        self.get_contentprovider = lambda: StringProvider(f"<html><meta charset=utf-8><body>{html}")
        self.get_hints = lambda: {Hint.FRONT_ARTICLE: True}


@pytest.fixture(scope="module", params=["", "/library"])
def kiwix(request, tmp_path_factory):
    if not shutil.which("kiwix-serve"):
        pytest.skip("kiwix-serve is not installed")
    folder = tmp_path_factory.mktemp("zims")
    for book, articles in BOOKS.items():
        with Creator(folder / f"{book}.zim").config_nbworkers(1) as creator:
            creator.add_metadata("Name", "not-the-file-name")
            creator.add_metadata("Title", book[:30])
            for path, html in articles.items():
                if html.startswith("="):
                    creator.add_redirection(path, path, html[1:], {})
                else:
                    creator.add_item(Article(path, html))
    port = free_port()
    root = ["-r", request.param] if request.param else []
    command = ["kiwix-serve", "-i", "127.0.0.1", "-p", str(port), *root, *folder.glob("*.zim")]

    def listening():
        with socket.socket() as probe:
            return probe.connect_ex(("127.0.0.1", port)) == 0

    with subprocess.Popen(command, stdout=subprocess.DEVNULL) as process:
        try:
            wait_until(listening)
            yield f"http://127.0.0.1:{port}{request.param}"
        finally:
            process.kill()


async def test_articles_come_from_the_fullest_book_with_no_other_request(kiwix):
    async with running(KIWIX_URL=kiwix) as relay:
        for url, text in {
            f"{WIKI}/Tide": f"The [Moon]({WIKI}/Moon) pulls the sea.",
            f"{WIKI}/Tides": "Twice a day.",
            f"{WIKI}/AC/DC": "A band.",
            f"{WIKI}/Qu%C3%A9%3F": "A question.",
            "https://stackoverflow.com/questions/11/quit-vim": "Type :q.",
            "https://wiki.archlinux.org/title/Main%20page": "Keep it simple.",
        }.items():
            answer = await relay.read(url)
            assert (
                text in answer.content and answer.attributes["source"] == url and "Kiwix" in answer.preamble
            )
        assert "Twice" not in (await relay.read(f"{WIKI}/Tide", target_selector="#lead")).content
        assert "wikipedia_en_all_maxi_2026-01" in await dict(relay.app.reader.checks())["Kiwix"]()


async def test_what_the_book_cannot_answer_is_read_live(kiwix, web):
    web.live("en.wikipedia.org")
    async with running(KIWIX_URL=kiwix) as relay:
        for path, arguments in (
            ("Nothing", {}),
            ("Tide?oldid=1", {}),
            ("Tide", {"force_refresh": True}),
            ("Tide", {"target_selector": "#none"}),
            ("..%2F..%2Fpayroll%2Fcontent%2FStaff", {}),
            ("%252e%252e/%252e%252e/payroll/content/Staff", {}),
            ("..%5C..%5Cpayroll%5Ccontent%5CStaff", {}),
        ):
            answer = await relay.read(f"{WIKI}/{path}", **arguments)
            assert LIVE in answer.content and "Kiwix" not in answer.preamble, path


@pytest.mark.parametrize(
    ("location", "followed"),
    [
        ("/content/wikipedia_en_all_mini/Moon", True),
        ("/content/payroll/Staff", False),
        ("/content/wikipedia_en_all_mini/%2e%2e/payroll/Staff", False),
        ("//other.test/content/wikipedia_en_all_mini/Moon", False),
        ("/content/wikipedia_en_all_mini/Tide", False),
    ],
)
async def test_a_redirect_never_leaves_the_book(origin, web, location, followed):
    web.live("en.wikipedia.org")
    book = "/raw/wikipedia_en_all_mini/content"
    origin.page(
        "/catalog/v2/entries", '<feed><link type="text/html" href="/content/wikipedia_en_all_mini" />'
    )
    origin.page(f"{book}/Tide", status=302, headers={"Location": location})
    origin.page(f"{book}/Moon", "<p>An introduction.</p>")
    async with running(KIWIX_URL=origin.url) as relay:
        answer = await relay.read(f"{WIKI}/Tide")
        (source,) = (await relay.sources())["sources"]
    assert ("An introduction." if followed else LIVE) in answer.content
    assert source["read"] == ("partial" if followed else "full")
    assert {seen.path for seen in origin.requests[1:]} <= {f"{book}/Tide", f"{book}/Moon"}
