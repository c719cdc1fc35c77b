"""What a worker may use, and when it is replaced."""

from msgspec import Struct

MIB = 1 << 20
BACKGROUND_NICENESS = 10


class Limits(Struct, frozen=True, kw_only=True):
    memory: int = 1536 * MIB
    """Address space, libraries included."""
    cpu_seconds: int = 60
    """What one job can count on."""
    wall_seconds: float = 120
    """Ends a job that nobody cancels."""
    reply_spare: int = 16 * MIB
    """Room in a reply besides MAX_EXTRACTED_CHARS of text."""

    large_bytes: int = MIB
    """A larger job runs in the background from the start."""
    quick_seconds: float = 0.03
    """After this a small job stops holding up the next one."""
    demote_seconds: float = 0.25
    """After this it loses priority. That cannot be undone, so its worker is not reused."""

    idle_seconds: float = 120
    retire_growth: int = 128 * MIB
    retire_cpu_seconds: int = 10
    """RLIMIT_CPU counts a worker's whole life, so this much is set aside for earlier jobs."""
