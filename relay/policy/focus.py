"""Which of a site's URLs a crawl should spend its pages on first."""

from msgspec import Struct

Rank = tuple[bool, int, bool]


class Focus(Struct, frozen=True, kw_only=True):
    """Judges a URL by its text alone, which is cheap enough for a sitemap of 50,000."""

    folder: str = "/"
    include: str = ""
    exclude: str = ""
    words: tuple[str, ...] = ()
    """In lower case."""

    def rank(self, url: str) -> Rank:
        """Lower is sooner."""
        path = "/" + url.partition("://")[2].partition("/")[2]
        lower = path.lower()
        return (
            not self.keeps(path),
            -sum(word in lower for word in self.words),
            not path.startswith(self.folder),
        )

    def keeps(self, path: str) -> bool:
        return path.startswith(self.include) and not (self.exclude and path.startswith(self.exclude))
