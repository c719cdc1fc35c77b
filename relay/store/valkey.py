"""A store in Valkey. Every method raises `Down` when Valkey fails."""

import hashlib
import math
import random
import re
import time
from collections.abc import AsyncGenerator, Callable
from contextlib import aclosing
from dataclasses import dataclass, field

import trio

from relay.store import Change
from relay.store.valkey_connection import NAMESPACE, ValkeyConnection, Word

_ANY, _ABSENT = "any", "absent"
_INDEXES = ("order:2", "sizes:2", "owners:2")
_BACKOFF_SECONDS = 0.005

# Sets KEYS[1] if its SHA-1 is as expected, and returns {1, keys to drop}; else {0, {its value}}.
# A bounded store has three more keys. KEYS[2] sorts its entries as the text "owner last-use key", so that an
# owner's oldest comes first. KEYS[3] holds each entry's size and that text, and the total. KEYS[4] ranks the
# owners by what they hold, with each entry's part of the bound on entries added to its bytes.
# MGET, unlike GET, takes a key of another type for a missing one.
_WRITE = """
local expected, value, ttl, now = ARGV[1], ARGV[2], ARGV[3], ARGV[4]
if expected ~= 'any' then
  local stored = redis.call('MGET', KEYS[1])[1]
  if (stored and redis.sha1hex(stored) or 'absent') ~= expected then return {0, {stored or nil}} end
end
redis.call('SET', KEYS[1], value, 'PX', ttl)
local doomed = {}
if #KEYS == 1 then return {1, doomed} end
local order, sizes, owners = KEYS[2], KEYS[3], KEYS[4]
local owner, max_entries, max_bytes = ARGV[5], tonumber(ARGV[6]), tonumber(ARGV[7])
local total = tonumber(redis.pcall('HGET', sizes, '') or '')
if not total or redis.call('TYPE', order).ok ~= 'zset' or redis.call('TYPE', owners).ok ~= 'zset' then
  redis.call('DEL', order, sizes, owners)
  total = 0
end
local function count(whose, size, sign)
  total = total + sign * size
  redis.call('ZINCRBY', owners, sign * (size + math.ceil(max_bytes / max_entries)), whose)
end
local function forget(key)
  local size, place = string.match(redis.call('HGET', sizes, key) or '', '^(%d+) (.*)')
  if not size then return end
  redis.call('ZREM', order, place)
  redis.call('HDEL', sizes, key)
  count(string.match(place, '^%S*'), size, -1)
end
forget(KEYS[1])
local place = owner .. ' ' .. now .. ' ' .. KEYS[1]
redis.call('ZADD', order, 0, place)
redis.call('HSET', sizes, KEYS[1], #value .. ' ' .. place)
count(owner, #value, 1)
while redis.call('ZCARD', order) > max_entries or total > max_bytes do
  local fullest = redis.call('ZREVRANGE', owners, 0, 0)[1]
  if not fullest then total = 0 break end
  local low, high = '[' .. fullest .. ' ', '(' .. fullest .. '!'
  local oldest = redis.call('ZRANGEBYLEX', order, low, high, 'LIMIT', 0, 1)[1]
  if oldest then
    redis.call('ZREM', order, oldest)
    doomed[#doomed + 1] = string.match(oldest, '^%S* %S* (.*)')
    forget(doomed[#doomed])
  else
    redis.call('ZREM', owners, fullest)
  end
end
redis.call('ZREMRANGEBYSCORE', owners, '-inf', 0)
redis.call('HSET', sizes, '', total)
for _, index in ipairs({order, sizes, owners}) do
  if redis.call('PTTL', index) < tonumber(ttl) then redis.call('PEXPIRE', index, ttl) end
end
return {1, doomed}
"""

_TOUCH = """
if not redis.call('MGET', KEYS[1])[1] then return 0 end
local entry = KEYS[3] and redis.pcall('HGET', KEYS[3], KEYS[1])
local size, old, owner = string.match(type(entry) == 'string' and entry or '', '^(%d+) ((%S*) .*)')
if size and redis.pcall('ZREM', KEYS[2], old) == 1 then
  local place = owner .. ' ' .. ARGV[2] .. ' ' .. KEYS[1]
  redis.call('ZADD', KEYS[2], 0, place)
  redis.call('HSET', KEYS[3], KEYS[1], size .. ' ' .. place)
end
return redis.call('PEXPIRE', KEYS[1], ARGV[1])
"""


@dataclass(frozen=True)
class Bound:
    """Limits each group of keys, over all replicas.

    The `owner` that holds the most of a group gives up its least recently written or touched.
    """

    group: Callable[[str], str]
    max_entries: int
    max_bytes: int
    owner: Callable[[str], str]


@dataclass(eq=False)
class _Job:
    change: Change
    ttl: float
    value: bytes | None = None


@dataclass
class _Queue:
    lock: trio.Lock = field(default_factory=trio.Lock)
    jobs: dict[_Job, None] = field(default_factory=dict)


class ValkeyStore:
    def __init__(self, connection: ValkeyConnection, bound: Bound | None = None) -> None:
        self._connection = connection
        self._bound = bound
        self._queues: dict[str, _Queue] = {}

    async def get(self, key: str) -> bytes | None:
        return (await self._connection.call(tuple[bytes | None], b"MGET", NAMESPACE + key))[0]

    async def put(self, key: str, value: bytes, ttl: float) -> None:
        if ttl <= 0 or (self._bound and len(value) > self._bound.max_bytes):
            await self._connection.call(int, b"UNLINK", NAMESPACE + key)
        else:
            await self._write(key, _ANY, value, ttl)

    async def touch(self, key: str, ttl: float) -> bool:
        keys = self._keys(key)
        return bool(await self._connection.call(int, b"EVAL", _TOUCH, len(keys), *keys, _ms(ttl), _now()))

    async def update(self, key: str, change: Change, ttl: float, guess: bytes | None = None) -> bytes:
        """A right `guess` at the stored value saves a round trip.

        Whoever holds a key's lock writes for all that wait on it, so a busy key costs no more round trips.
        """
        queue, job = self._queues.setdefault(key, _Queue()), _Job(change, ttl)
        queue.jobs[job] = None
        try:
            with self._connection.time_limit():
                async with queue.lock:
                    tries = 0
                    while job.value is None:
                        if (tries := tries + 1) > 2:
                            # Replicas that keep colliding must fall out of step.
                            await trio.sleep(random.uniform(0, _BACKOFF_SECONDS))
                            guess = await self.get(key)
                        guess = await self._swap(key, queue, guess)
                    return job.value
        finally:
            del queue.jobs[job]
            if not queue.jobs:
                del self._queues[key]

    async def delete(self, prefix: str) -> int:
        async with aclosing(self._scan(prefix)) as pages:
            return sum([await self._connection.call(int, b"UNLINK", *keys) async for keys in pages])

    async def values(self, prefix: str) -> list[bytes]:
        # A scan may return a key twice.
        found: dict[bytes, bytes | None] = {}
        async with aclosing(self._scan(prefix)) as pages:
            async for keys in pages:
                found.update(
                    zip(keys, await self._connection.call(list[bytes | None], b"MGET", *keys), strict=False)
                )
        return [value for value in found.values() if value is not None]

    async def gap(self, key: str) -> float:
        return await self._connection.beat()

    async def _swap(self, key: str, queue: _Queue, guess: bytes | None) -> bytes | None:
        """Try once to apply every waiting change, and return what the key then holds."""
        jobs = [job for job in queue.jobs if job.value is None]
        value = guess
        values = [value := job.change(value) for job in jobs]
        expected = _ABSENT if guess is None else hashlib.sha1(guess, usedforsecurity=False).hexdigest()
        written, found = await self._write(key, expected, values[-1], jobs[-1].ttl)
        if not written:
            return found
        for job, value in zip(jobs, values, strict=True):
            job.value = value
        return value

    async def _write(self, key: str, expected: str, value: bytes, ttl: float) -> tuple[bool, bytes | None]:
        keys = self._keys(key)
        bound = self._bound
        limits = (bound.owner(key), bound.max_entries, bound.max_bytes) if bound else ()
        words: tuple[Word, ...] = (expected, value, _ms(ttl), _now(), *limits)
        written, rest = await self._connection.call(
            tuple[int, list[bytes]], b"EVAL", _WRITE, len(keys), *keys, *words
        )
        if not written:
            return False, next(iter(rest), None)
        # Dropped from here, since a script may touch only the keys that it declares.
        if doomed := [name for name in rest if name.startswith(NAMESPACE.encode())]:
            await self._connection.call(int, b"UNLINK", *doomed)
        return True, value

    def _keys(self, key: str) -> list[str]:
        index = [f"{part}:{self._bound.group(key)}" for part in _INDEXES] if self._bound else []
        return [NAMESPACE + name for name in (key, *index)]

    async def _scan(self, prefix: str) -> AsyncGenerator[list[bytes], None]:
        pattern = re.sub(r"[][*?\\]", r"\\\g<0>", NAMESPACE + prefix) + "*"
        cursor = b""
        while cursor != b"0":
            cursor, keys = await self._connection.call(
                tuple[bytes, list[bytes]], b"SCAN", cursor or b"0", "MATCH", pattern, "COUNT", 1000
            )
            if keys:
                yield keys


def _ms(seconds: float) -> int:
    return max(1, min(math.ceil(seconds * 1000), 2**53))


def _now() -> str:
    """Of one width, so that times sort as text."""
    return f"{time.time():018.6f}"
