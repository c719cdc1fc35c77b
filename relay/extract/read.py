"""From a download to a document: choose the reader, then apply what holds for every format."""

from collections.abc import Callable

from relay.document import Document, Kind
from relay.errors import Unreadable
from relay.extract.dates import iso_date
from relay.extract.html import read_html
from relay.extract.invisible import strip_invisible
from relay.extract.jobs import Extract, Options
from relay.extract.office import read_office
from relay.extract.pdf import read_pdf
from relay.extract.plain import read_plain
from relay.extract.sniff import image_type, sniff

_FIELD_CHARS = {
    "title": 300,
    "author": 300,
    "description": 1000,
    "site_name": 200,
    "date": 40,
    "language": 35,
}
_MAX_LABELS = 20
_LABEL_CHARS = 80


def _read_image(job: Extract) -> Document:
    if job.cut:
        raise Unreadable("too_large", "The image is larger than the size limit. Look for a smaller version.")
    return Document(kind="image", image_type=image_type(job.body))


_READERS: dict[Kind, Callable[[Extract], Document]] = {
    "html": read_html,
    "pdf": read_pdf,
    "plain": read_plain,
    "image": _read_image,
    "office": read_office,
}


def extract(job: Extract) -> Document:
    kind = sniff(job.content_type, job.body)
    if kind is None:
        raise Unreadable(
            "unsupported",
            "This is a binary format that the relay does not read. It reads HTML, PDF, Office files, "
            "EPUB, text and PNG, JPEG, GIF or WebP images: look for a version in one of those.",
        )
    document = _READERS[kind](job)
    document.cut = document.cut or job.cut or len(document.text) > job.options.max_chars
    _tidy(document, job.options)
    return document


def _tidy(document: Document, options: Options) -> None:
    def visible(text: str) -> str:
        if options.keep_invisible:
            return text
        text, removed = strip_invisible(text)
        document.invisible_removed += removed
        return text

    def line(text: str, limit: int) -> str:
        text = " ".join(visible(text[: limit * 10]).split())
        return text if len(text) <= limit else text[: limit - 1] + "…"

    def labels(values: list[str]) -> list[str]:
        lines = (line(value, _LABEL_CHARS) for value in values[: _MAX_LABELS * 10])
        return list(dict.fromkeys(filter(None, lines)))[:_MAX_LABELS]

    document.text = visible(document.text[: options.max_chars])
    # The reply counts only the invisible characters of what it shows.
    left_out = document.left_out[: options.max_chars - len(document.text)]
    document.left_out = left_out if options.keep_invisible else strip_invisible(left_out)[0]
    if document.named_links and not options.keep_invisible:
        document.named_links = [
            (strip_invisible(name)[0], strip_invisible(url)[0]) for name, url in document.named_links
        ]
    metadata = document.metadata
    metadata.date = iso_date(metadata.date[:100].strip())
    for name, limit in _FIELD_CHARS.items():
        setattr(metadata, name, line(getattr(metadata, name), limit))
    metadata.image = visible(metadata.image)
    metadata.categories = labels(metadata.categories)
    metadata.tags = labels(metadata.tags)
