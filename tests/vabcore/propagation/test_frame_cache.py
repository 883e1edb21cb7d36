import io

import numpy as np

from vabcore.propagation.frame_cache import CachePool, FrameCache


def test_items_beyond_the_budget_are_spilled_and_come_back_whole():
    rng, scratch = np.random.default_rng(0), io.BytesIO()
    pool = CachePool(50_000, scratch)
    cache, items = FrameCache(pool), rng.integers(256, size=(30, 100, 100), dtype=np.uint8)
    for number, item in enumerate(items):
        cache[number] = item
        assert pool.byte_count <= 50_000
    for number in rng.permutation(30).tolist():
        assert np.array_equal(cache[number], items[number]) and pool.byte_count <= 50_000
    assert len(scratch.getvalue()) > 250_000
    del cache
    pool["other"] = 1
    assert pool.byte_count < 100 and not scratch.getvalue()


def test_a_pool_without_a_file_discards_the_least_recently_used():
    pool = CachePool(2500)
    for key in "abac":
        pool.get_or_compute(key, lambda: np.zeros(1000, np.uint8))
    assert [key in pool for key in "abc"] == [True, False, True]
