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

MOST_CHILDREN = 8  # each takes about 300 MB
Task = Callable[[Any, Progress], Any]  # it is given what all tasks share


def cores() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def start(module: str, function: str, pipes: int = subprocess.DEVNULL) -> subprocess.Popen[bytes]:
    """Call a function of the planners. Raises `OSError` if Python cannot be run."""
    script, package = Path(__file__).with_name("process_main.py"), __name__.rsplit(".", 2)[0]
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
    """Does some tasks a little ahead of when they are asked for, in order.

    One that no child has done, for whatever reason, is done here. So the results never depend on the children.
    """

    def __init__(self, shared: Any, tasks: Iterable[Task], children: int) -> None:
        self._shared, self._waiting = shared, deque(tasks)
        self._begun: deque[tuple[Task, Future[Any]]] = deque()
        self._children: list[subprocess.Popen[bytes]] = []
        with suppress(OSError):
            for _ in range(min(children, MOST_CHILDREN)):
                self._children.append(start("processes", "serve", subprocess.PIPE))
        self._threads, self._idle = ThreadPoolExecutor(MOST_CHILDREN), SimpleQueue[tuple[Any, bytes]]()
        greeting = pickle.dumps(shared) if self._children else b""
        for child in self._children:
            self._idle.put((child, greeting))

    def add(self, tasks: Iterable[Task]) -> None:
        """Put more tasks after those that are waiting."""
        self._waiting.extend(tasks)

    def next(self, progress: Progress) -> Any:
        while self._waiting and len(self._begun) < 2 * len(self._children):
            task = self._waiting.popleft()
            self._begun.append((task, self._threads.submit(self._ask, task)))
        if not self._begun:
            return self._waiting.popleft()(self._shared, progress)
        task, answer = self._begun.popleft()
        while not wait([answer], 0.01).done:
            progress.tick()
        if answer.exception():
            return task(self._shared, progress)
        if isinstance(answer.result(), PlanError):
            raise answer.result()
        return answer.result()

    def close(self) -> None:
        for child in self._children:
            child.kill()
        self._threads.shutdown(cancel_futures=True)
        for child in self._children:
            with suppress(OSError):
                child.__exit__(None, None, None)

    def _ask(self, task: Task) -> Any:
        child, greeting = self._idle.get()
        try:
            child.stdin.write(greeting + pickle.dumps(task))
            child.stdin.flush()
            return pickle.load(child.stdout)
        finally:
            self._idle.put((child, b""))


def serve() -> None:
    """In a child, until its input ends."""
    answers, sys.stdout = sys.stdout.buffer, sys.stderr
    shared = pickle.load(sys.stdin.buffer)
    while True:
        try:
            answer = pickle.load(sys.stdin.buffer)(shared, Progress())
        except PlanError as refusal:
            answer = refusal
        pickle.dump(answer, answers)
        answers.flush()
