"""Order, seeds, failures and progress."""

import threading
from contextlib import contextmanager

import pytest

import subphenotype as sub
from subphenotype.core.executor import Failure, progress, run, spawn, tolerant


def test_values_come_back_in_order_and_nested_work_stays_on_its_thread():
    def threads(_):
        return {
            threading.get_ident(),
            *run(lambda _: threading.get_ident(), [1, 2], jobs=2, title=""),
        }

    assert run(lambda x: x * x, range(50), jobs=3, title="") == [x * x for x in range(50)]
    assert all(len(used) == 1 for used in run(threads, range(4), jobs=2, title=""))


def test_asking_for_more_seeds_keeps_the_first_ones():
    assert spawn(7, 50)[:5] == spawn(7, 5) != spawn(8, 5)


def test_a_failed_fit_is_recorded_and_a_bug_is_not_hidden():
    def task(x):
        if x == 1:
            raise sub.FitError("no solution")
        return 1 / x

    assert run(tolerant(task), [2, 1], jobs=2, title="") == [0.5, Failure("no solution")]
    with pytest.raises(ZeroDivisionError):
        run(tolerant(task), [0], jobs=2, title="")


def test_progress_hears_of_every_task():
    heard = []

    @contextmanager
    def listen(title, total):
        yield lambda: heard.append((title, total))

    token = progress.set(listen)
    run(abs, range(3), jobs=2, title="Counting")
    progress.reset(token)
    assert heard == [("Counting", 3)] * 3
