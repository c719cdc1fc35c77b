"""From the file's coordinates, where y grows upwards, to those in which the text reads."""

import numpy as np
from msgspec import Struct

from relay.extract.pdf.batch import Floats

# For each quarter turn anticlockwise: which of left, bottom, right, top becomes left, top, right, bottom.
_SIDES = ([0, 3, 2, 1], [1, 0, 3, 2], [2, 1, 0, 3], [3, 2, 1, 0])
_SIGNS = np.array([[1, -1, 1, -1], [1, 1, 1, 1], [-1, 1, -1, 1], [-1, -1, -1, -1]], float)


class PageFrame(Struct):
    crop: Floats
    """The visible page: left, bottom, right, top."""
    turn: int
    """Quarter turns anticlockwise, from the file's x axis to the direction of the text."""

    def place(self, boxes: Floats) -> Floats:
        """Rows of left, bottom, right, top become left, top, right, bottom, from the page's top left."""
        sides, signs = _SIDES[self.turn], _SIGNS[self.turn]
        corner = self.crop[sides] * signs
        # Side by side in memory, since the callers work on one side at a time.
        placed: Floats = (boxes.T[sides] * signs[:, None] - corner[[0, 1, 0, 1], None]).T
        return placed

    @property
    def size(self) -> tuple[float, float]:
        left, bottom, right, top = self.crop.tolist()
        return (top - bottom, right - left) if self.turn % 2 else (right - left, top - bottom)
