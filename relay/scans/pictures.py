"""Pictures of a PDF's pages, drawn in the sandbox."""

from collections.abc import Sequence

from relay.caller import Caller
from relay.errors import Unreadable
from relay.extract.picture_jobs import PNG_SIGNATURE, DrawPage
from relay.read.page import Image
from relay.sandbox.pool import Pool

MAX_PICTURES = 5


class Pictures:
    def __init__(self, pool: Pool, *, allowed: bool) -> None:
        self.allowed = allowed
        self._pool = pool

    async def draw(self, pdf: bytes, numbers: Sequence[int], caller: Caller) -> dict[int, Image]:
        """The first of these pages: as many as one reply takes, or as there is time for."""

        async def draw(number: int) -> Image:
            png = await self._pool.run(DrawPage(body=pdf, page=number), caller)
            if not png.startswith(PNG_SIGNATURE):
                raise Unreadable(
                    "worker_bad_reply", "The parser gave an invalid picture. Try another source."
                )
            return Image("image/png", png)

        pictures = {numbers[0]: await draw(numbers[0])}
        with caller.deadline.share(0.8):
            for number in numbers[1:MAX_PICTURES]:
                pictures[number] = await draw(number)
        return pictures
