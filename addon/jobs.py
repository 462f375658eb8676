"""Run a request to its end, or a slice at a time so that the window stays live. Imports no numpy.

A request is a generator. It reads and writes Blender's data itself, on the main thread, and yields the long
computations, which touch only arrays. In slices those run on a worker thread, but only while the main thread waits
for it, which is the one way of threading that Blender supports.
"""

import functools
import threading
import time
from collections.abc import Callable, Generator, Iterable
from pathlib import Path
from typing import Any, Generic, TypeAlias, TypeVar

import bpy

from ..planners import cache
from ..planners.errors import Cancelled, PlanError
from ..planners.progress import Progress

Result = TypeVar("Result")
Work: TypeAlias = Callable[[Progress], Any]
Request: TypeAlias = Generator[Work, Any, Result]

PACKAGE = __name__.rsplit(".", 2)[0]
CANCELLED = "Cancelled. Nothing was changed."
COMPILING = "Compiling a planner for this computer. Each is compiled only once"


def place_cache() -> None:
    """Have an extension keep its cache in its own folder, which Blender removes with it."""
    if PACKAGE.startswith("bl_ext."):
        cache.use_root(Path(bpy.utils.extension_path_user(PACKAGE, path="cache")))


def tell(messages: Iterable[str]) -> None:
    """Print messages for whoever runs Blender from a terminal."""
    for message in messages:
        print(f"Waypose: {message}", flush=True)


def load_kernels(progress: Progress, group: str = "motion") -> None:
    """Have the kernels ready. Compiling is done by another process, which can be left at any moment."""
    if not cache.is_filled(group):
        tell([f"{COMPILING}."])
        progress.enter(COMPILING, 0.02)
        _compile_elsewhere(progress, group)
    from ..planners.warm_up import warm_up

    warm_up(progress, group)


def _compile_elsewhere(progress: Progress, group: str) -> None:
    """Compile a group of kernels in child processes. If those cannot be run, each is compiled at its first call."""
    from ..planners import processes

    children = []
    try:
        for part in cache.GROUPS[group]:
            children.append(processes.start("warm_up", part))
        while any(child.poll() is None for child in children):
            time.sleep(0.02)
            progress.tick()
    except OSError:
        pass
    finally:
        for child in children:
            child.kill()
            child.wait()


@functools.cache
def _thread_pools() -> Any:
    import scipy.linalg  # noqa: F401  (it brings a pool of its own)
    from threadpoolctl import ThreadpoolController

    return ThreadpoolController()


def _perform(work: Work, progress: Progress) -> Any:
    """Do some work with BLAS on one thread. More would slow our small matrices, and change the last digits."""
    with _thread_pools().limit(limits=1, user_api="blas"):
        return work(progress)


def run(request: Request[Result]) -> Result:
    """Carry a request out at once."""
    progress = Progress()
    try:
        work = next(request)
        while True:
            try:
                result = _perform(work, progress)
            except PlanError as refusal:
                work = request.throw(refusal)
            else:
                work = request.send(result)
    except StopIteration as end:
        finished: Result = end.value
        return finished


class _Slices(Progress):
    """The progress of a job, which hands control back and forth between the two threads."""

    def __init__(self) -> None:
        super().__init__()
        self.deadline, self.cancelled = 0.0, False
        self.resumed, self.paused = threading.Semaphore(0), threading.Semaphore(0)

    def tick(self) -> None:
        if time.perf_counter() > self.deadline and not self.cancelled:
            self.paused.release()
            self.resumed.acquire()
        if self.cancelled:
            raise Cancelled


class Job(Generic[Result]):
    """A request that is carried out in slices. The result does not depend on how it is sliced."""

    def __init__(self, request: Request[Result]) -> None:
        self.progress = _Slices()
        self.result: Result | None = None
        self._request = request
        self._worker: threading.Thread | None = None
        self._outcome: list[Any] = [None]  # of the last work, once it has ended: its result or its exception

    def step(self, seconds: float) -> bool:
        """Work for about this long, and say whether it is finished. Raises what the request raises."""
        self.progress.deadline = time.perf_counter() + seconds
        while True:
            if self._outcome:
                outcome = self._outcome.pop()
                try:
                    work = (
                        self._request.throw(outcome) if isinstance(outcome, Exception) else self._request.send(outcome)
                    )
                except StopIteration as end:
                    self.result = end.value
                    return True
                self._worker = threading.Thread(target=self._work, args=(work,), daemon=True)
                self._worker.start()
            else:
                self.progress.resumed.release()
            self.progress.paused.acquire()
            if time.perf_counter() > self.progress.deadline or not self._outcome:
                return False

    def cancel(self) -> None:
        """Stop for good. A request writes only in its last step, or undoes itself as it closes, so nothing changes."""
        self.progress.cancelled = True
        self.progress.resumed.release()
        if self._worker:
            self._worker.join()
        self._request.close()

    def _work(self, work: Work) -> None:
        try:
            self._outcome.append(_perform(work, self.progress))
        except Cancelled:
            pass
        except Exception as error:  # raised again on the main thread
            self._outcome.append(error)
        finally:
            self.progress.paused.release()
