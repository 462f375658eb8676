"""Run jobs on Dask. Each of its threads keeps a worker process of ours, so Blender can never take it down."""

import sys
import threading
import time
from collections.abc import Iterable, Iterator
from importlib import import_module
from itertools import islice
from typing import Any

from ..shots.values import bad
from .jobs import CRASHED, JobOutcome, ShotJob, version
from .workers import Worker, WorkerSettings

CONNECTING = 10  # seconds for which the scheduler is waited for
PATIENCE = 20  # seconds for which a cluster may be without workers, unless the jobs have a timeout
WORKER_INTERVAL = 1.0  # seconds between two looks at the cluster's workers
JOB_INTERVAL = 0.02  # seconds between two looks for a job that has ended
IN_FLIGHT = 2048  # jobs that the scheduler knows of at once
OTHER_VERSION = "has Waypose {}, and this is {}. Their results would differ, so install the same version everywhere."

_thread = threading.local()  # holds the worker of each of Dask's threads


def perform(job: ShotJob, settings: WorkerSettings, wanted_version: str) -> JobOutcome:
    """Do a job on a worker of the cluster, which may have joined since the versions were last checked."""
    if version() != wanted_version:
        return JobOutcome(CRASHED, f"Its worker {OTHER_VERSION.format(version(), wanted_version)}")
    if not hasattr(_thread, "worker"):
        _thread.worker = Worker(settings)
    worker: Worker = _thread.worker
    worker.settings = settings
    return worker.perform(job)


class ClusterWatch:
    """A check, repeated while jobs run, that a cluster has workers and that they have this version of Waypose."""

    def __init__(self, client: Any, address: str, patience: float) -> None:
        self._client, self._address, self._patience = client, address, patience
        self._known = set[str]()
        self._due = 0.0
        self._empty_since: float | None = None

    def check(self) -> None:
        """Raise if a worker is unfit, or if there has been none for too long."""
        if (now := time.monotonic()) < self._due:
            return
        self._due = now + WORKER_INTERVAL
        present = set(self._client.nthreads())
        if present:
            self._empty_since = None
            if newcomers := sorted(present - self._known):
                self._check_versions(newcomers)
        elif self._empty_since is None:
            self._empty_since = now
            print(f"waypose: The cluster has no workers. Waiting {self._patience:g} s for one.", file=sys.stderr)
        elif now - self._empty_since > self._patience:
            raise OSError(
                f"The scheduler at '{self._address}' has no workers. Start some with `dask worker {self._address}`, "
                "and run this again. With --timeout, it waits that long for them."
            )

    def _check_versions(self, newcomers: list[str]) -> None:
        def their_version(
            module: str,
        ) -> object:  # a nested function is sent whole, so it runs where Waypose is missing
            return import_module(module).version()

        answers = self._client.run(their_version, version.__module__, workers=newcomers, on_error="return")
        for name, answer in answers.items():
            if isinstance(answer, ImportError):
                raise bad(
                    f"The worker at '{name}' cannot load Waypose ({answer}). Install `waypose[bpy,cluster]` there."
                )
            if isinstance(answer, str):  # else it could not be reached, and is asked again unless it is gone
                if answer != version():
                    raise bad(f"The worker at '{name}' {OTHER_VERSION.format(answer, version())}")
                self._known.add(name)


def on_cluster(jobs: Iterable[ShotJob], address: str, settings: WorkerSettings) -> Iterator[tuple[ShotJob, JobOutcome]]:
    """Yield the jobs as they end. The scheduler gives the job of a worker that is lost to another."""
    try:
        import distributed
    except ImportError:
        raise bad("--scheduler needs Dask. Install Waypose by pip with its extra, as `waypose[cluster]`.") from None
    try:
        client = distributed.Client(address, timeout=CONNECTING, set_as_default=False)
    except (OSError, ValueError) as error:
        raise bad(f"Cannot reach a Dask scheduler at '{address}': {error}.") from None
    with client:
        waiting = iter(jobs)
        running: dict[distributed.Future, ShotJob] = {}
        watch = ClusterWatch(client, address, settings.timeout or PATIENCE)
        ended = distributed.as_completed(loop=client.loop)
        watch.check()
        while True:
            for job in islice(waiting, IN_FLIGHT - len(running)):
                running[future := client.submit(perform, job, settings, version(), pure=False)] = job
                ended.add(future)
            if not running:
                return
            while not ended.has_ready():
                watch.check()
                time.sleep(JOB_INTERVAL)
            future = next(ended)
            try:
                outcome = future.result()
            except Exception as error:  # whatever went wrong on another machine
                watch.check()
                outcome = JobOutcome(CRASHED, f"The cluster could not run it: {error!r}.")
            yield running.pop(future), outcome
