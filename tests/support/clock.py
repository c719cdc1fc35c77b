from dataclasses import dataclass


@dataclass
class Clock:
    """Time that passes only when a test says so."""

    now: float = 0

    def __call__(self):
        return self.now
