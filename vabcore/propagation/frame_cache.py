"""Caches that share a memory budget, so that a long shot need not fit in memory."""

import os
import pickle
import weakref
from collections import OrderedDict
from collections.abc import Callable, Hashable
from compression import zstd
from itertools import count
from typing import IO, Any


class CachePool:
    """Beyond `budget` bytes, the least recently used items move to `scratch`, or are discarded."""

    def __init__(self, budget: int, scratch: IO[bytes] | None = None) -> None:
        self._budget, self._scratch = budget, scratch
        self._resident: OrderedDict[Hashable, tuple[Any, int]] = OrderedDict()
        self._spilled: dict[Hashable, tuple[int, int]] = {}  # offset and length
        self._unused_keys: list[Hashable] = []
        self.byte_count = 0

    def __contains__(self, key: Hashable) -> bool:
        return key in self._resident or key in self._spilled

    def __getitem__(self, key: Hashable) -> Any:
        if key in self._resident:
            self._resident.move_to_end(key)
            return self._resident[key][0]
        offset, length = self._spilled[key]
        assert self._scratch
        self._scratch.seek(offset)
        item = self[key] = pickle.loads(zstd.decompress(self._scratch.read(length)))
        return item

    def __setitem__(self, key: Hashable, item: Any) -> None:
        """A key's item is set once, and never modified."""
        while self._unused_keys:
            self.discard(self._unused_keys.pop())
        buffers: list[pickle.PickleBuffer] = []
        size = len(pickle.dumps(item, buffer_callback=buffers.append))
        size += sum(buffer.raw().nbytes for buffer in buffers)
        self.byte_count += size - self._resident.get(key, (None, 0))[1]
        self._resident[key] = item, size
        while self.byte_count > self._budget:
            self._evict_oldest()

    def get_or_compute[Item](self, key: Hashable, compute: Callable[[], Item]) -> Item:
        if key in self:
            item: Item = self[key]
        else:
            item = self[key] = compute()
        return item

    def discard(self, key: Hashable) -> None:
        self.byte_count -= self._resident.pop(key, (None, 0))[1]
        if self._spilled.pop(key, None) and not self._spilled and self._scratch:
            self._scratch.truncate(0)

    def discard_later(self, keys: set[Hashable]) -> None:
        """For a finalizer, which can run on any thread."""
        self._unused_keys += keys

    def _evict_oldest(self) -> None:
        key, (item, size) = self._resident.popitem(last=False)
        self.byte_count -= size
        if self._scratch and key not in self._spilled:
            data = zstd.compress(pickle.dumps(item), level=-5)
            self._spilled[key] = self._scratch.seek(0, os.SEEK_END), len(data)
            self._scratch.write(data)


class FrameCache[Item]:
    """Items by frame number, in a pool that has a scratch file. They are freed with the cache."""

    _ids = count()

    def __init__(self, pool: CachePool) -> None:
        self._pool, self._id = pool, next(self._ids)
        self._keys: set[Any] = set()
        weakref.finalize(self, pool.discard_later, self._keys)

    def __contains__(self, number: int) -> bool:
        return (self._id, number) in self._keys

    def __getitem__(self, number: int) -> Item:
        item: Item = self._pool[self._id, number]
        return item

    def __setitem__(self, number: int, item: Item) -> None:
        self._keys.add((self._id, number))
        self._pool[self._id, number] = item

    def discard(self, number: int) -> None:
        if number in self:
            self._keys.remove((self._id, number))
            self._pool.discard((self._id, number))
