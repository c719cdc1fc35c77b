import os
from pathlib import Path

from bench import processes


def app(script, head=""):
    """An empty shell. Its script may await, and calls `show` with the page's content."""
    return f"""<!doctype html><title>Harbour</title>{head}<body><div id=root></div><script type=module>
        const show = html => document.getElementById('root').innerHTML = `<main>${{html}}</main>`;
        const tried = (...request) => fetch(...request).then(got => got.text(), () => 'refused');
        {script}</script>"""


def command_line(pid):
    try:
        return Path(f"/proc/{pid}/cmdline").read_text().replace("\0", " ")
    except OSError:
        return ""


def browser_processes(relay=None):
    """Chromium's and its warden's."""
    below = processes.tree(relay or os.getpid())[1:]
    return [pid for pid in below if "--headless" in command_line(pid) or "--type=" in command_line(pid)]


def renderers(relay=None):
    return [pid for pid in browser_processes(relay) if "--type=renderer" in command_line(pid)]
