"""robots.txt (RFC 9309): cut down to the rules that bind us, and then asked about a URL."""

import re

from protego import Protego
from w3lib.encoding import html_to_unicode

from relay.extract.jobs import AskRobots, ReadRobots, Robots

MAX_SITEMAPS = 100

_LINE = re.compile(r"(user[- ]?agent|site-?maps?|allow|di[a-z]{4,8}w|crawl[- ]delay)\b\s*:?\s*(.*)", re.I)
_TOKEN = re.compile(r"[\w.-]*")
_PRODUCT = re.compile(r"^[\w.-]+|[\w.-]+(?=/\d)")
_ANY = "User-agent: *\n"


def read_robots(job: ReadRobots) -> Robots:
    """Groups are chosen here: protego matches a name by its start, and pays for agents times rules."""
    lines = html_to_unicode("text/plain; charset=utf-8", job.body)[1].splitlines()
    ours = set(_PRODUCT.findall(job.user_agent.lower())) - {"mozilla"}
    groups: dict[str, list[str]] = {}
    current: set[str] = set()
    sitemaps = []
    naming = False
    # Half a rule would forbid or allow more than the whole.
    for line in lines[:-1] if job.cut else lines:
        if not (match := _LINE.match(line.partition("#")[0].strip())):
            continue
        field, value = match[1].lower(), match[2]
        if field.startswith("site"):
            sitemaps.append(value)
        elif field.startswith("user"):
            current = current if naming else set()
            naming = True
            if group := _group(value.lower(), ours):
                current.add(group)
                groups.setdefault(group, [])
        else:
            naming = False
            for group in current:
                groups[group] += [f"{field}: {each}" for each in _spellings(value)]
    rules = groups.get("ours", groups.get("*", []))
    text = _ANY + "\n".join(rules)
    forbids = any(rule.startswith("di") and not rule.endswith(": ") for rule in rules)
    return Robots(
        rules=text if forbids else "",
        delay=Protego.parse(text).crawl_delay("*") or 0,
        sitemaps=sitemaps[:MAX_SITEMAPS],
    )


def _spellings(pattern: str) -> list[str]:
    """In a query, `/` and `%2F` are the same (section 2.2.2). protego keeps them apart, as in a path."""
    path, mark, query = pattern.partition("?")
    query = query.replace("%2f", "%2F")
    forms = (query, query.replace("%2F", "/"), query.replace("/", "%2F"))
    return [path + mark + form for form in dict.fromkeys(forms)]


def _group(name: str, ours: set[str]) -> str:
    if name.split()[:1] == ["*"]:
        return "*"
    return "ours" if _TOKEN.findall(name)[0] in ours else ""


def ask_robots(job: AskRobots) -> bool:
    return Protego.parse(job.rules).can_fetch(job.url, "*")
