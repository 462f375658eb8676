"""Run jobs on Dask. Each of its threads keeps a worker process of ours, so Blender can never take it down."""

import threading
from collections.abc import Iterable, Iterator
from itertools import islice
from typing import Any

from ..shots.values import bad
from .jobs import CRASHED, Job, Outcome
from .workers import Terms, Worker

CONNECTING = 10  # seconds
IN_FLIGHT = 2048  # jobs that the scheduler knows of at once

_own = threading.local()


def perform(job: Job, terms: Terms) -> Outcome:
    """On a worker of the cluster."""
    if not hasattr(_own, "worker"):
        _own.worker = Worker(terms)
    worker: Worker = _own.worker
    worker.terms = terms
    return worker.perform(job)


def on_cluster(jobs: Iterable[Job], address: str, terms: Terms) -> Iterator[tuple[Job, Outcome]]:
    """As they end. The scheduler gives the job of a worker that is lost to another."""
    try:
        import distributed
    except ImportError:
        raise bad("--scheduler needs Dask. Install Waypose by pip with its extra, as `waypose[cluster]`.") from None
    try:
        client = distributed.Client(address, timeout=CONNECTING, set_as_default=False)
    except (OSError, ValueError) as error:
        raise bad(f"Cannot reach a Dask scheduler at '{address}': {error}.") from None
    with client:
        waiting, running = iter(jobs), dict[Any, Job]()
        ended = distributed.as_completed(loop=client.loop)
        while True:
            for job in islice(waiting, IN_FLIGHT - len(running)):
                running[future := client.submit(perform, job, terms, pure=False)] = job
                ended.add(future)
            if not running:
                return
            future = next(ended)
            try:
                outcome = future.result()
            except Exception as error:  # whatever went wrong on another machine
                outcome = Outcome(CRASHED, f"The cluster could not run it: {error!r}.")
            yield running.pop(future), outcome
