"""Run in a network namespace of its own: prints which listeners a page reaches, with the jail or without."""

import fcntl
import json
import select
import socket
import struct
import sys

import trio

from relay.browser import chromium
from tests.browser.support import app
from tests.support.app import running
from tests.support.origin import Origin

TCP = {
    "fetch": "fetch('http://AT/', {mode: 'no-cors'})",
    "beacon": "navigator.sendBeacon('http://AT/', 'x')",
    "image": "new Image().src = 'http://AT/'",
    "websocket": "new WebSocket('ws://AT/')",
    "worker fetch": "work(`fetch('http://AT/')`)",
    "worker websocket": "work(`new WebSocket('ws://AT/')`)",
    "shared worker": "new SharedWorker(script(`fetch('http://AT/')`))",
    "service worker": "navigator.serviceWorker.register('/sw.js?AT')",
    "popup": "open('http://AT/')",
    "frame": "add('iframe', {src: 'http://AT/'})",
    "prefetch": "add('link', {rel: 'prefetch', href: 'http://AT/'})",
    "preconnect": "add('link', {rel: 'preconnect', href: 'http://AT/'})",
    "speculation": """add('script', {type: 'speculationrules',
        text: '{"prefetch": [{"urls": ["http://AT/"]}]}'})""",
    "webrtc tcp": "call('turn:AT?transport=tcp')",
}
UDP = {"webtransport": "new WebTransport('https://AT/')", "webrtc": "call('stun:AT')"}
HELPERS = """
    const script = text => URL.createObjectURL(new Blob([text], {type: 'text/javascript'}));
    const work = text => new Worker(script(text));
    const add = (tag, fields) => document.body.append(Object.assign(document.createElement(tag), fields));
    const call = urls => {
        const iceServers = [{urls, username: 'a', credential: 'b'}];
        const peer = window[urls] = new RTCPeerConnection({iceServers});
        peer.createDataChannel('a');
        peer.setLocalDescription();
    };"""
# What Chromium refuses by itself on loopback would hide what the jail does for other addresses.
UNMASKED = (
    "--allow-loopback-in-peer-connection",
    "--disable-features=LocalNetworkAccessChecks,LocalNetworkAccessChecksWebSockets,"
    "LocalNetworkAccessChecksWebTransport,LocalNetworkAccessChecksWebRTC",
)
ESCAPING = {"websocket", "worker websocket", "webtransport", "webrtc", "webrtc tcp"}
"""These go round interception, so without the jail they must arrive."""

_NO_JAIL = "from relay.browser import jail; jail.enter = lambda _, folder, most: jail._leave_root(folder); "
_SET_FLAGS, _UP = 0x8914, 1
_ROUNDS = 8


def bring_loopback_up():
    assert socket.if_nameindex() == [(1, "lo")], "run this under `unshare --net`"
    with socket.socket() as any_socket:
        fcntl.ioctl(any_socket, _SET_FLAGS, struct.pack("16sH22x", b"lo", _UP))


async def main(program, jailed):
    bring_loopback_up()
    chromium._FLAGS += UNMASKED
    if not jailed:
        chromium._BOOT = chromium._BOOT.replace("from relay", _NO_JAIL + "from relay")
    listeners = {name: socket.create_server(("127.0.0.1", 0)) for name in TCP}
    for name in UDP:
        listeners[name] = socket.socket(type=socket.SOCK_DGRAM)
        listeners[name].bind(("127.0.0.1", 0))
    at = {name: f"127.0.0.1:{each.getsockname()[1]}" for name, each in listeners.items()}
    tries = "".join(
        f"try {{ {code.replace('AT', at[name])} }} catch {{}}\n" for name, code in (TCP | UDP).items()
    )

    def reached():
        return {name for name, each in listeners.items() if select.select([each], [], [], 0)[0]}

    def keep_the_page_open(exchange):
        enough = origin.hits("/more") > _ROUNDS if jailed else reached() >= ESCAPING
        select.select([], [], [], 0.25)
        exchange.send("" if enough else "more")

    with Origin() as origin:
        origin.route("/more", keep_the_page_open)
        origin.page("/sw.js", "fetch(`http://${location.search.slice(1)}/`)", "text/javascript")
        url = origin.page(
            "/", app(f"{HELPERS}{tries} while (await tried('/more')); show('<p>Tried all.</p>')")
        )
        async with running(origin, FETCH_BROWSER=program, TOOL_TIMEOUT_SECONDS=200) as relay:
            answer = await relay.read(url)
    json.dump({"text": answer.content, "reached": sorted(reached())}, sys.stdout)


if __name__ == "__main__":
    trio.run(main, sys.argv[1], sys.argv[2] == "jailed")
