"""Calls a PDFium function once for each of many characters or objects.

A page takes several thousand such calls, and a Python loop over pypdfium2's typed bindings would cost more
than all the layout. So here `map` does the looping, ctypes is spared converting each argument, and results
land in an array. To callers, a handle is a plain integer.
"""

import ctypes
from collections import deque
from collections.abc import Iterable, Sequence
from functools import cache
from itertools import repeat
from typing import Any

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.float64]
Integers = NDArray[np.int64]
Flags = NDArray[np.bool_]

_SLOTS = 4096
# No page is this large. Anything beyond it, or not a number, counts as zero.
_MAX_NUMBER = 1e6
_pointer = ctypes.c_void_p.from_param


def address(handle: Any) -> int:
    """A pypdfium2 handle as an integer."""
    return ctypes.c_void_p.from_buffer(handle).value or 0


def differs(values: NDArray[Any]) -> Flags:
    """Whether each value differs from the one before. The first does."""
    flags = np.empty(len(values), bool)
    flags[:1] = True
    np.not_equal(values[1:], values[:-1], out=flags[1:])
    return flags


def bounds_of(boxes: Floats, starts: Integers) -> Floats:
    """The box around each stretch of boxes, given where each begins."""
    bounds = np.empty((len(starts), 4))
    for side, outermost in enumerate((np.minimum, np.minimum, np.maximum, np.maximum)):
        bounds[:, side] = outermost.reduceat(boxes[:, side], starts)
    return bounds


def thickness(boxes: Floats) -> Floats:
    """The shorter side of each box."""
    sides: Floats = np.minimum(boxes[:, 2] - boxes[:, 0], boxes[:, 3] - boxes[:, 1])
    return sides


@cache
def _scratch() -> tuple[Any, list[Any]]:
    """Room for results, with a ready pointer to each 32 bits of it. Like PDFium, it is for one thread."""
    room = (ctypes.c_float * _SLOTS)()
    return room, [ctypes.byref(room, 4 * slot) for slot in range(_SLOTS)]


def _untyped(function: Any, result: Any) -> Any:
    call: Any = ctypes.PYFUNCTYPE(result)(address(function))
    call.argtypes = None
    return call


class Batch:
    """A function from `pypdfium2.raw` whose first parameter is a handle, and whose second may be an index."""

    def __init__(self, function: Any) -> None:
        self._call = _untyped(
            function, ctypes.c_size_t if hasattr(function.restype, "contents") else function.restype
        )
        self._write = _untyped(function, None)

    def of(self, handles: Iterable[int], *others: Iterable[Any]) -> list[Any]:
        """Each of the other arguments must be a C int, or a ctypes object."""
        return list(map(self._call, map(_pointer, handles), *others))

    def at(self, handle: int, indexes: Iterable[int]) -> list[Any]:
        return list(map(self._call, repeat(_pointer(handle)), indexes))

    def structs_of(self, handles: Sequence[int], width: int) -> Floats:
        """A row for each handle, where the last parameter points to a struct of `width` floats."""
        return self._rows([], list(map(_pointer, handles)), width, 1, np.float32)

    def structs_at(self, handle: int, indexes: Sequence[int], width: int) -> Floats:
        return self._rows([repeat(_pointer(handle))], indexes, width, 1, np.float32)

    def outputs_of(self, handles: Sequence[int], width: int, kind: type = np.float32) -> Floats:
        """A row for each handle, where the last `width` parameters each point to one number."""
        return self._rows([], list(map(_pointer, handles)), width, width, kind)

    def _rows(
        self, fixed: list[Any], varying: Sequence[Any], width: int, pointers: int, kind: type
    ) -> Floats:
        room, slots = _scratch()
        written: NDArray[Any] = np.frombuffer(room, kind)
        if not varying:
            return np.empty((0, width))
        rows = np.empty(len(varying) * width)
        step = _SLOTS // width
        for start in range(0, len(varying), step):
            part = varying[start : start + step]
            size = len(part) * width
            # A call that fails writes nothing.
            written[:size] = 0
            deque(map(self._write, *fixed, part, *[slots[each:size:width] for each in range(pointers)]), 0)
            rows[start * width : start * width + size] = written[:size]
        if kind is np.float32:
            rows[~(np.abs(rows) < _MAX_NUMBER)] = 0
        return rows.reshape(-1, width)
