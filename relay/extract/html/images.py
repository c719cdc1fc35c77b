"""Which images have a description that is worth an agent's reading."""

import re

from relay.extract.html.tree import Element

_FILE_NAME = re.compile(
    r"[^.]*\.(?:jpe?g|png|gif|webp|svg|avif)|(?=.*(?:_|-\d{3}))[\w-]+|image|img|photo|picture", re.IGNORECASE
)
_ORNAMENT = re.compile(r"icon|logo|avatar|badge|thumb", re.IGNORECASE)
_SMALL = re.compile(r"\d\d?(?:px)?")
_WORD = re.compile(r"\w+")


def describes(image: Element) -> bool:
    description = image.get("alt", "").strip()
    return bool(description) and not _FILE_NAME.fullmatch(description)


def adds_to(image: Element, nearby: str) -> bool:
    """Whether a lone image is more than an ornament, and says what the text near it does not."""
    description = image.get("alt", "").lower()
    if _SMALL.fullmatch(image.get("width", "")) or _ORNAMENT.search(f"{description} {image.get('class')}"):
        return False
    words = _WORD.findall(description, 0, 300)
    nearby = nearby.lower()
    return sum(word in nearby for word in words) < 0.7 * len(words)
