"""The pool of child processes."""

import os
from functools import partial

from waypose.planners import processes
from waypose.planners.progress import Progress


def test_a_crew_does_itself_what_its_children_cannot():
    crew = processes.ProcessPool(os.getpid(), [partial(only_here, number) for number in range(5)], 2)
    try:
        assert [crew.next(Progress()) for _ in range(5)] == [0, 1, 2, 3, 4]
    finally:
        crew.close()


def only_here(number, shared, progress):
    assert os.getpid() == shared
    return number
