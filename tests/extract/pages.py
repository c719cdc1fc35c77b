"""Made-up pages of each type, in a made-up site."""

MENU = "".join(
    f"<li><a href=/{word}>{word}</a>" for word in ("Home", "News", "Ports", "Weather", "Shop", "Log in")
)
ENGLISH = (
    "The harbour master recorded {} tides that week, and each of them, she said, ran higher than forecast. "
)
GERMAN = "Die Hafenmeisterin zählte in jener Woche {} Fluten, und jede lief höher auf als vorhergesagt. "
CHINESE = "港务长在那一周记录了{}次涨潮，她说，每一次都高于预报，码头因此关闭了两天。"
RUSSIAN = "Начальник порта насчитал за ту неделю {} приливов, и каждый был выше, чем обещал прогноз. "
LEGAL = (
    "All rights reserved. No part of this site may be copied without the written permission of its owners."
)


def prose(sentence=ENGLISH, first=0):
    return "".join(f"<p>{sentence.format(number) * 3}</p>" for number in range(first, first + 5))


def site(content, *, title="Spring tides", head="", after=""):
    teasers = "".join(f"<li><a href=/s{n}>Another story from the coast, number {n}</a>" for n in range(8))
    return (
        f"<title>{title}</title>{head}<header><nav><ul>{MENU}</ul></nav></header>"
        f"<div class=content><h1>{title}</h1>{content}</div>{after}"
        f"<aside class=sidebar><h3>Most read</h3><ul>{teasers}</ul></aside><footer><p>{LEGAL}</footer>"
    )


def comments(sentence=ENGLISH):
    return "<section id=comments><h2>8 comments</h2>{}</section>".format(
        "".join(
            f"<div class=comment><div class=comment-author>reader{n}</div><time>3 May 2024, 10:1{n}</time>"
            f"<div class=comment-body><p>{sentence.format(900 + n) * 2}</p></div>"
            "<a href=#reply>Reply</a></div>"
            for n in range(8)
        )
    )


def lines(text):
    return [line for line in text.splitlines() if line]
