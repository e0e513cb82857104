import threading
import time

import pytest

from pixelfit.runtime.threads import parallel_map, parallel_run, threads


def test_results_come_in_order_and_nested_maps_stay_on_their_thread():
    def names(number):
        time.sleep(0.002 * (number % 3))
        return number, set(parallel_map(lambda _: threading.get_ident(), range(3)))

    with threads(3):
        results = list(parallel_map(names, range(20)))
    assert [number for number, _ in results] == list(range(20))
    assert all(len(used) == 1 for _, used in results)


def test_an_interruption_stops_the_work_that_is_under_way():
    steps = []

    def work(number):
        if number == 0:
            raise KeyboardInterrupt
        parallel_run(lambda step: (steps.append(step), time.sleep(0.01)), range(10_000))

    with pytest.raises(KeyboardInterrupt), threads(2):
        parallel_run(work, range(100))
    assert len(steps) < 10_000
