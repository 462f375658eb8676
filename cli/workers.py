"""Worker processes. Each has a Blender of its own and does one job after another, so a crash costs only that job.

A job goes to a worker as a line of JSON, and its outcome comes back as one.
"""

import json
import os
import subprocess
import sys
import tempfile
import threading
import traceback
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import FIRST_COMPLETED, Future, ThreadPoolExecutor, wait
from contextlib import suppress
from dataclasses import asdict, dataclass
from itertools import islice
from pathlib import Path
from queue import SimpleQueue

from .jobs import CRASHED, JobOutcome, ShotJob

PACKAGE = __name__.rsplit(".", 2)[0]
REPLY = b"waypose-outcome "  # begins the line with an outcome, as Blender prints lines of its own
# Our matrices are small, and the threads that wait for them spin on cores that other workers need.
ONE_THREAD = {"OPENBLAS_NUM_THREADS": "1", "VECLIB_MAXIMUM_THREADS": "1"}
NO_BPY = (
    "Cannot load Blender ({}). Install Waypose with its extra, as `waypose[bpy]`, "
    "on Python 3.11 for Blender 4.5 or 3.13 for Blender 5."
)
BUG = "Waypose has a fault: {!r}. Run the job again with --verbose, and please report what that prints."


@dataclass(frozen=True)
class WorkerSettings:
    """The settings that all the workers of a run share."""

    timeout: float | None = None  # seconds for a job
    is_verbose: bool = False  # what Blender prints is shown


# A pool does some jobs on up to a number of workers, and yields each with its outcome as it ends.
WorkerPool = Callable[[int, WorkerSettings, Iterable[ShotJob]], Iterator[tuple[ShotJob, JobOutcome]]]


def serve() -> int:
    """Do the jobs that arrive on the standard input until that ends, and write each one's outcome."""
    sys.stdout.flush()
    replies = os.fdopen(os.dup(1), "wb")
    os.dup2(2, 1)
    for line in sys.stdin.buffer:
        try:
            from . import checking, running

            job = ShotJob(**json.loads(line))
            outcome = (running if job.review is None else checking).carry_out(job)
        except Exception as error:
            traceback.print_exc()
            lacks_blender = isinstance(error, ImportError) and "bpy" not in sys.modules
            outcome = JobOutcome(CRASHED, (NO_BPY if lacks_blender else BUG).format(error))
        replies.write(b"\n" + REPLY + json.dumps(asdict(outcome)).encode() + b"\n")
        replies.flush()
    return 0


def _command() -> list[str]:
    """Return the command that starts a worker: Blender itself for an installed extension, and else Python."""
    if PACKAGE.startswith("bl_ext.") and (blender := sys.modules["bpy"].app.binary_path):
        return [blender, "--background", "--disable-autoexec", "--command", "waypose", "worker"]
    imports = "import bpy; " if PACKAGE.startswith("bl_ext.") else ""
    return [sys.executable, "-P", "-c", f"{imports}from {PACKAGE}.cli.main import run; run()", "worker"]


def _kill(process: subprocess.Popen[bytes]) -> None:
    with suppress(OSError):  # Windows refuses to end a process that is already ending
        process.kill()


class Worker:
    """The handle on one worker process, which starts with the first job, and again after a crash."""

    def __init__(self, settings: WorkerSettings) -> None:
        self.settings = settings
        self.process: subprocess.Popen[bytes] | None = None
        self._log = tempfile.TemporaryFile("a+b")  # noqa: SIM115  (it lasts as long as the worker)

    def perform(self, job: ShotJob) -> JobOutcome:
        """Have the process do a job, and return its outcome. A crash or a timeout is an outcome too."""
        self._log.truncate(0)
        if self.process is None or self.process.poll() is not None:
            try:
                self.process = self._start_process()
            except OSError as error:
                return JobOutcome(CRASHED, f"Its worker could not be started: {error}.")
        process, is_late = self.process, threading.Event()
        assert process.stdin and process.stdout

        def give_up() -> None:
            is_late.set()
            _kill(process)

        alarm = threading.Timer(self.settings.timeout or threading.TIMEOUT_MAX, give_up)
        alarm.daemon = True
        alarm.start()
        try:
            with suppress(OSError):  # it has died
                process.stdin.write(json.dumps(asdict(job)).encode() + b"\n")
                process.stdin.flush()
            reply = next((line for line in process.stdout if line.startswith(REPLY) and line.endswith(b"\n")), None)
        finally:
            alarm.cancel()
        if reply:
            outcome = JobOutcome(**json.loads(reply.removeprefix(REPLY)))
            if outcome.status == CRASHED:  # its Blender may be in any state
                self.stop()
            return outcome
        self.stop()
        if is_late.is_set():
            return JobOutcome(CRASHED, f"It took more than {self.settings.timeout:g} s, and was stopped.")
        self._log.seek(0)
        last = self._log.read().decode(errors="replace").strip().splitlines()[-1:]
        return JobOutcome(
            CRASHED, " Its last words: ".join([f"The worker died, with the code {process.returncode}.", *last])
        )

    def _start_process(self) -> subprocess.Popen[bytes]:
        # Blender adds the Python half of `bpy` to the path, and that would hide the whole from a new process.
        path = [entry for entry in sys.path if entry and not Path(entry, "bpy", "ops.py").exists()]
        environment = ONE_THREAD | os.environ | {"PYTHONPATH": os.pathsep.join(path)}
        errors = None if self.settings.is_verbose else self._log
        return subprocess.Popen(
            _command(), stdin=subprocess.PIPE, stdout=subprocess.PIPE, stderr=errors, env=environment
        )

    def stop(self) -> None:
        """End the process, after giving it a second to end by itself."""
        if (process := self.process) and process.stdin:
            with suppress(OSError, subprocess.TimeoutExpired):
                process.stdin.close()
                process.wait(1)
            _kill(process)
            process.wait()


def locally(count: int, settings: WorkerSettings, jobs: Iterable[ShotJob]) -> Iterator[tuple[ShotJob, JobOutcome]]:
    """Run jobs on `count` workers, and yield them as they end. A job is drawn only when a worker is free."""
    workers = [Worker(settings) for _ in range(count)]
    idle = SimpleQueue[Worker]()
    waiting = iter(jobs)
    for worker in workers:
        idle.put(worker)

    def perform(job: ShotJob) -> tuple[ShotJob, JobOutcome]:
        worker = idle.get()
        try:
            return job, worker.perform(job)
        finally:
            idle.put(worker)

    running: set[Future[tuple[ShotJob, JobOutcome]]] = set()
    with ThreadPoolExecutor(count) as threads:
        try:
            while running := running | {threads.submit(perform, job) for job in islice(waiting, count - len(running))}:
                ended, running = wait(running, return_when=FIRST_COMPLETED)
                yield from (future.result() for future in ended)
        finally:
            for worker in workers:
                worker.stop()
