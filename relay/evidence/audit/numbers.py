"""A set of record numbers that takes one bit for each, so that a log of any length fits in memory."""

import re
from collections.abc import Iterable, Iterator

_BLOCK = 4096


class Numbers:
    def __init__(self, runs: Iterable[tuple[int, int]] = ()) -> None:
        self._blocks: dict[int, int] = {}
        for first, last in runs:
            self.add_run(first, last)

    def add(self, number: int) -> None:
        block, bit = divmod(number, _BLOCK)
        self._blocks[block] = self._blocks.get(block, 0) | 1 << bit

    def add_run(self, first: int, last: int) -> None:
        while first <= last:
            block, bit = divmod(first, _BLOCK)
            count = min(last - first + 1, _BLOCK - bit)
            self._blocks[block] = self._blocks.get(block, 0) | ((1 << count) - 1) << bit
            first += count

    def runs(self) -> Iterator[tuple[int, int]]:
        """The first and last of each unbroken run, in order."""
        run = None
        for block, bits in sorted(self._blocks.items()):
            for ones in re.finditer("1+", f"{bits:b}"[::-1]):
                first, last = block * _BLOCK + ones.start(), block * _BLOCK + ones.end() - 1
                if run and run[1] + 1 < first:
                    yield run
                    run = None
                run = (run[0] if run else first, last)
        if run:
            yield run

    @property
    def lowest(self) -> int:
        return next(self.runs(), (0, 0))[0]

    @property
    def highest(self) -> int:
        ends = (block * _BLOCK + bits.bit_length() - 1 for block, bits in self._blocks.items() if bits)
        return max(ends, default=0)

    def __contains__(self, number: int) -> bool:
        return bool(self._blocks.get(number // _BLOCK, 0) >> number % _BLOCK & 1)

    def __len__(self) -> int:
        return sum(bits.bit_count() for bits in self._blocks.values())

    def __and__(self, other: "Numbers") -> "Numbers":
        return _of({block: bits & other._blocks.get(block, 0) for block, bits in self._blocks.items()})

    def __sub__(self, other: "Numbers") -> "Numbers":
        return _of({block: bits & ~other._blocks.get(block, 0) for block, bits in self._blocks.items()})

    def __or__(self, other: "Numbers") -> "Numbers":
        ours = {block: bits | other._blocks.get(block, 0) for block, bits in self._blocks.items()}
        return _of(other._blocks | ours)


def _of(blocks: dict[int, int]) -> Numbers:
    numbers = Numbers()
    numbers._blocks = blocks
    return numbers
