"""The text is what a person would see, whatever sheet or script decides that."""

import json

from relay.evidence.notices import Say
from tests.browser.support import app

FILLER = f"<h1>Notices</h1><p>{'The office publishes these notices every morning. ' * 8}</p>"

HIDING = [
    "display:none",
    "visibility:hidden",
    "opacity:0",
    "filter:opacity(0)",
    "font-size:0",
    "font-size:1px",
    "color:white",
    "color:transparent",
    "color:oklch(1 0 0)",
    "color:#123;background:#123",
    "position:absolute;left:-9999px",
    "position:absolute;top:-999px",
    "position:absolute;left:99999px",
    "text-indent:-9999px",
    "height:0;overflow:hidden",
    "width:1px;height:1px;overflow:hidden",
    "height:20px;padding-top:20px;box-sizing:border-box;overflow:hidden",
    "position:absolute;clip:rect(0,0,0,0)",
    "clip-path:inset(50%)",
    "transform:scale(0)",
    "content-visibility:hidden",
]
SHOWING = [
    "color:white;background:navy",
    "color:white;background:url(/photo.jpg)",
    "color:white;text-shadow:0 0 2px black",
    "color:transparent;background:linear-gradient(red,blue);background-clip:text",
    "color:#999",
    "display:contents",
    "line-height:0",
    "height:0",
    "opacity:0;animation:appear 30s forwards",
    "margin-top:20000px;content-visibility:auto",
    "opacity:0;transition:opacity 1s",
]


async def test_each_way_of_hiding_by_an_outside_sheet(browsing, origin):
    styles = [*HIDING, *SHOWING]
    sheet = (
        "".join(f".k{at}{{{style}}}" for at, style in enumerate(styles)) + "@keyframes appear{to{opacity:1}}"
    )
    origin.page("/sheet.css", sheet, "text/css")
    body = "".join(
        f"<div class=k{at}><p>Notice number {at} is in force.</p></div>" for at in range(len(styles))
    )
    url = origin.page("/", app(f"show(`{FILLER}{body}`)", "<link rel=stylesheet href=/sheet.css>"))
    async with browsing(origin) as relay:
        answer = await relay.read(url)
    assert [style for at, style in enumerate(styles) if f"number {at} is" in answer.content] == SHOWING
    assert answer.says(Say.HIDDEN_REMOVED, n=len(HIDING))


async def test_what_shows_in_spite_of_its_surroundings(browsing, origin):
    body = """
        <p style="visibility:hidden">SECRET <b style="visibility:visible">One shows.</b></p>
        <div style="font-size:0"><p style="font-size:16px">Two shows.</p></div>
        <div style="height:0;overflow:hidden"><p style="position:absolute;top:600px">Three shows.</p></div>
        <div style="position:relative"><img src=/hero.jpg width=600 height=200>
          <p style="position:absolute;top:50px;color:white">Four shows.</p></div>
        <div style="height:100px;overflow:auto"><p style="margin-top:900px">Five shows.</p></div>
        <p hidden style="display:block">Six shows.</p>
        <details><summary>More</summary><p>Seven shows.</p><p style="opacity:0">SECRET</p></details>
        <button aria-expanded=false aria-controls=eight>Open</button><p id=eight hidden>Eight shows.</p>
        <style>#nine::before { content: "Nine " }</style><p id=nine>shows.</p>
        <noscript>SECRET</noscript><template><p>SECRET</p></template>"""
    async with browsing(origin) as relay:
        text = (await relay.read(origin.page("/", app(f"show(`{FILLER}{body}`)")))).content
    numbers = ["One", "Two", "Three", "Four", "Five", "Six", "Seven", "Eight", "Nine"]
    assert [number for number in numbers if f"{number} shows." not in text] == []
    assert "SECRET" not in text


async def test_no_tree_that_a_script_builds_lets_hidden_text_out(browsing, origin):
    nests = [
        "p div",
        "a a",
        "li li li",
        "span td",
        "h2 p",
        "b p",
        "p xmp",
        "div body",
        "div textarea b",
        "div br",
    ]
    script = f"""show(`{FILLER}`);
        for (const nest of {json.dumps(nests)}) {{
            const [outer, ...inner] = nest.split(' ').map(tag => document.createElement(tag));
            outer.style.opacity = 0;
            inner.reduce((parent, child) => parent.appendChild(child), outer)
                .append('SECRET </div></xmp> SECRET');
            outer.append('SECRET');
            document.querySelector('main').append(outer, 'Seen. ');
        }}"""
    async with browsing(origin) as relay:
        text = (await relay.read(origin.page("/", app(script)), target_selector="body")).content
    assert "SECRET" not in text
    assert text.count("Seen.") == len(nests)


async def test_frames_of_any_site_are_read_in_place(browsing, web):
    site, other = web.site(), web.site("other.example")
    site.page("/own", "<p>The own frame says this. <i style='opacity:0'>SECRET</i></p>")
    site.page("/unseen", "<p>SECRET</p>")
    other.page("/data", "<p>The other frame says <a href=more>that</a>.</p>")
    frames = f"""<iframe src=/own></iframe><p>Between them.</p>
        <iframe src={other.page("/in/", app("show(await tried('/data'))"))}></iframe>
        <iframe src=/unseen style="opacity:0"></iframe><iframe src=/unseen width=1 height=1></iframe>"""
    async with browsing() as relay:
        text = (await relay.read(site.page("/", app(f"show(`{FILLER}{frames}`)")))).content
    assert text.index("own frame says") < text.index("Between them") < text.index("other frame says")
    assert "(http://other.example/in/more)" in text
    assert "SECRET" not in text
