import threading
import time

from locuswise.parallel import map_blocks, stream_blocks, using_threads


def where(_):
    time.sleep(0.002)
    return threading.get_ident()


def test_work_on_a_stream_s_results_shares_its_threads():
    with using_threads(2):
        used = {thread for first in stream_blocks(where, range(8)) for thread in (first, *map_blocks(where, range(4)))}
    assert len(used) == 2


def test_a_stream_outlives_the_one_whose_threads_it_took():
    with using_threads(2):
        first, second = stream_blocks(abs, range(20)), stream_blocks(abs, range(20))
        assert next(first) == next(second) == 0
        first.close()
        assert list(second) == list(range(1, 20))
