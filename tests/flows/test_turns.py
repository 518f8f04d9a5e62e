import threading
from concurrent.futures import ThreadPoolExecutor

from flows import turns


def test_two_turns_let_two_runs_work_together_and_no_more(tmp_path):
    working, seen, pair = [], [], threading.Barrier(2, timeout=60)

    def run(number):
        with turns.turn():
            working.append(number)
            pair.wait()
            seen.append(len(working))
            pair.wait()
            working.remove(number)

    with turns.offered(str(tmp_path), 2), ThreadPoolExecutor(6) as threads:
        list(threads.map(run, range(6)))
    assert seen == [2] * 6
