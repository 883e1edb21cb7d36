"""The engine on the caller's threads, and in forked processes."""

import gc
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import cv2
import numpy as np
import pytest
from threadpoolctl import threadpool_info, threadpool_limits

import vabcore
from tests.vabcore.temporal import generate_temporal_mattes
from tests.vabcore.test_stream import render_small_clip


def test_closing_a_stream_joins_no_thread(monkeypatch):
    """The garbage collector closes abandoned streams, in places where a join would deadlock."""
    stream = generate_temporal_mattes(render_small_clip(40)[0])
    next(stream)
    joined = []
    monkeypatch.setattr(threading.Thread, "join", lambda thread, *_: joined.append(thread))
    stream.close()
    assert joined == []


def count_mattes():
    return len(list(generate_temporal_mattes(render_small_clip(5)[0])))


@pytest.mark.skipif(sys.platform != "linux", reason="needs fork")
def test_a_forked_process_gets_threads_of_its_own():
    script = (
        "import multiprocessing; from tests.vabcore.test_concurrency import count_mattes;"
        "count_mattes();"
        "print(multiprocessing.get_context('fork').Pool(1).apply(count_mattes))"
    )
    root = Path(__file__).parents[2]
    assert subprocess.check_output([sys.executable, "-c", script], cwd=root, timeout=120) == b"5\n"


def test_a_thread_that_outlives_the_main_thread_gets_its_mattes():
    script = """if True:
        import threading, numpy, vabcore
        def count_mattes():
            threading.main_thread().join()
            frames = numpy.zeros((5, 40, 40, 3), "uint8")
            print(len(list(vabcore.mattes(frames, method="temporal"))))
        threading.Thread(target=count_mattes).start()
    """
    assert subprocess.check_output([sys.executable, "-c", script], timeout=120) == b"5\n"


def test_concurrent_streams_give_the_same_mattes_as_sequential_ones():
    clips = [render_small_clip(seed=seed)[0] for seed in range(4)]

    def compute_mattes(frames):
        return list(generate_temporal_mattes(frames, hints=[vabcore.Box(3, 12, 15, 30, 30)]))

    with ThreadPoolExecutor(4) as executor:
        actual = list(executor.map(compute_mattes, clips))
    assert np.array_equal(actual, list(map(compute_mattes, clips)))


def get_thread_counts():
    blas_counts = [each["num_threads"] for each in threadpool_info() if each["user_api"] == "blas"]
    return {cv2.getNumThreads(), *blas_counts}


@pytest.fixture
def two_library_threads():
    gc.collect()  # closes any stream that an earlier test abandoned
    original = cv2.getNumThreads()
    cv2.setNumThreads(2)
    with threadpool_limits(2, "blas"):
        yield get_thread_counts()
    cv2.setNumThreads(original)


def test_the_last_stream_to_end_restores_the_thread_counts(two_library_threads):
    frames, _ = render_small_clip()
    finished, closed = generate_temporal_mattes(frames), generate_temporal_mattes(frames)
    next(finished), next(closed), list(finished)
    assert get_thread_counts() == {1} != two_library_threads
    closed.close()
    assert get_thread_counts() == two_library_threads
    with pytest.raises(vabcore.VabError):
        list(generate_temporal_mattes([*frames, None]))
    assert get_thread_counts() == two_library_threads
