"""Child processes that plan on the other cores. They have no `bpy`, and can be ended at any moment."""

import os
import pickle
import subprocess
import sys
from collections import deque
from collections.abc import Callable, Iterable
from concurrent.futures import Future, ThreadPoolExecutor, wait
from contextlib import suppress
from pathlib import Path
from queue import SimpleQueue
from typing import Any

from . import cache
from .errors import PlanError
from .progress import Progress

MOST_CHILDREN = 8  # each takes about 300 MB of memory (tuned)
POLL_SECONDS = 0.01  # between two ticks of the progress, while a child is awaited (tuned)
Task = Callable[[Any, Progress], Any]  # a picklable function of the data that all tasks share, and a `Progress`


def cores() -> int:
    """Return the number of processor cores that this process may use."""
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def start(module: str, function: str, pipes: int = subprocess.DEVNULL) -> subprocess.Popen[bytes]:
    """Start a child process that calls a function of one of the planners' modules.

    `pipes` is used for both its input and its output. Raises `OSError` if Python cannot be run.
    """
    script = Path(__file__).with_name("process_main.py")
    package = __name__.rsplit(".", 2)[0]
    environment = {cache.VARIABLE: str(cache.folder().parent), "PYTHONPATH": os.pathsep.join(sys.path)}
    return subprocess.Popen(
        [sys.executable, "-P", str(script), package, module, function],
        env=os.environ | environment | dict.fromkeys(("OPENBLAS_NUM_THREADS", "VECLIB_MAXIMUM_THREADS"), "1"),
        stdin=pipes,
        stdout=pipes,
        stderr=subprocess.DEVNULL,
        creationflags=getattr(subprocess, "CREATE_NO_WINDOW", 0),
    )


class ProcessPool:
    """A queue of tasks that child processes run ahead of time, and whose results are collected in order.

    A task that a child fails to finish, for whatever reason, is run in this process instead. So the results never
    depend on the children.
    """

    def __init__(self, shared: Any, tasks: Iterable[Task], children: int) -> None:
        self._shared, self._waiting = shared, deque(tasks)
        self._begun: deque[tuple[Task, Future[Any]]] = deque()
        self._children: list[subprocess.Popen[bytes]] = []
        with suppress(OSError):
            for _ in range(min(children, MOST_CHILDREN)):
                self._children.append(start("processes", "serve", subprocess.PIPE))
        self._threads = ThreadPoolExecutor(MOST_CHILDREN)
        self._idle = SimpleQueue[tuple[Any, bytes]]()
        preamble = pickle.dumps(shared) if self._children else b""
        for child in self._children:
            self._idle.put((child, preamble))

    def add(self, tasks: Iterable[Task]) -> None:
        """Queue more tasks after those that are waiting."""
        self._waiting.extend(tasks)

    def next(self, progress: Progress) -> Any:
        """Return the result of the next task, or raise the `PlanError` with which it was refused."""
        while self._waiting and len(self._begun) < 2 * len(self._children):
            task = self._waiting.popleft()
            self._begun.append((task, self._threads.submit(self._ask, task)))
        if not self._begun:
            return self._waiting.popleft()(self._shared, progress)
        task, answer = self._begun.popleft()
        while not wait([answer], POLL_SECONDS).done:
            progress.tick()
        if answer.exception():
            return task(self._shared, progress)
        if isinstance(answer.result(), PlanError):
            raise answer.result()
        return answer.result()

    def close(self) -> None:
        """End the child processes, and drop their unfinished work."""
        for child in self._children:
            child.kill()
        self._threads.shutdown(cancel_futures=True)
        for child in self._children:
            with suppress(OSError):
                child.__exit__(None, None, None)

    def _ask(self, task: Task) -> Any:
        """Send a task to an idle child, and wait for its answer. A child's first task brings the shared data."""
        child, preamble = self._idle.get()
        try:
            child.stdin.write(preamble + pickle.dumps(task))
            child.stdin.flush()
            return pickle.load(child.stdout)
        finally:
            self._idle.put((child, b""))


def serve() -> None:
    """Run in a child process: read the shared data, and then answer tasks until the input ends."""
    answers = sys.stdout.buffer
    sys.stdout = sys.stderr  # a stray `print` would corrupt the answers
    shared = pickle.load(sys.stdin.buffer)
    while True:
        try:
            answer = pickle.load(sys.stdin.buffer)(shared, Progress())
        except PlanError as refusal:
            answer = refusal
        pickle.dump(answer, answers)
        answers.flush()
