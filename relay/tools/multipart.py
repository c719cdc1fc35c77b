"""A reply in parts, such as one for each of several pages."""

import secrets
from collections.abc import Sequence

from relay.evidence.notices import Notice, OwnWords, Say


class Multipart:
    """Each heading holds a random number, so that no page can imitate one."""

    def __init__(self) -> None:
        self._mark = 10**8 + secrets.randbelow(9 * 10**8)
        self.notice = Say.PARTS(mark=self._mark)

    def part(self, heading: str, body: str) -> str:
        return f"=== {heading} #{self._mark}\n{body}"


def by_number(notices: Sequence[Sequence[Notice]]) -> list[Notice]:
    """Each notice once, after the numbers of the sources that it concerns."""
    numbers: dict[Notice, str] = {}
    for number, of_source in enumerate(notices, 1):
        for one in of_source:
            # The usual notice of a redirect points to the fence's source, which such a reply lacks.
            said = Say.RESULT_REDIRECTED() if one.kind is Say.REDIRECTED else one
            numbers[said] = f"{numbers.get(said, '')}[{number}]"
    return [Say.ABOUT_SOURCES(numbers=OwnWords(listed), notice=one) for one, listed in numbers.items()]
