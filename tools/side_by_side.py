"""A pytest plug-in that prepares pytest-xdist's workers to share the cores. `dev.py test` loads it."""

import os
from importlib import import_module

from waypose.planners import cache, processes
from waypose.planners.progress import Progress

MOST_WORKERS = 8  # each holds a Blender, and some tests start more


def pytest_xdist_auto_num_workers() -> int:
    """Count the cores that this process may use. xdist's own count is that of the whole machine."""
    return min(processes.cores(), MOST_WORKERS)


def pytest_xdist_setupnodes() -> None:
    """Compile the missing kernels before the workers start, since each worker would compile them all."""
    # This comes first so that the libraries' bytecode is written once, and not by each child.
    from waypose.planners.warm_up import warm_up

    groups = [group for group in cache.GROUPS if not cache.is_filled(group)]
    parts = {part for group in groups for part in cache.GROUPS[group]}
    for child in [processes.start("warm_up", part) for part in parts]:
        child.wait()
    for group in groups:
        warm_up(Progress(), group)


def pytest_load_initial_conftests() -> None:
    """Give a worker's Blender one thread. Its others would spin on the cores that the other workers need.

    As a module, Blender takes no option for this. It counts the cores that it may use while it is imported.
    """
    if "PYTEST_XDIST_WORKER" in os.environ and hasattr(os, "sched_setaffinity"):
        cores = os.sched_getaffinity(0)
        os.sched_setaffinity(0, {min(cores)})
        import_module("bpy")
        os.sched_setaffinity(0, cores)
