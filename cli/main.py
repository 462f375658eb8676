"""Parse the command line and run one command. Blender is only ever loaded by the workers."""

import argparse
import glob
import os
import re
import sys
from collections.abc import Sequence
from functools import partial
from pathlib import Path
from typing import NoReturn

from ..planners.errors import PlanError
from ..shots import files
from ..shots.steps import MOST_SEED
from ..shots.values import bad
from . import batch, workers
from .cluster import on_cluster
from .jobs import BAD_INPUT, BROKEN, CheckOptions, ShotJob, version

CODES = (
    "exit codes: 0 success, 1 a step was refused, 2 bad input, 3 a worker crashed or an output could not be written. "
    "A batch gives the highest of its jobs."
)
CHECK_CODES = "exit codes: 0 no findings, 1 some findings, 2 bad input, 3 Blender crashed."
INTERRUPTED = 130  # the exit code after Ctrl+C, as shells have it
MOST_WORKERS = 256


def _number(text: str, least: int, most: int) -> int:
    if not re.fullmatch(r"\d{1,10}", text.strip()) or not least <= int(text) <= most:
        raise argparse.ArgumentTypeError(f"'{text}' is not a whole number from {least} to {most}")
    return int(text)


_seed = partial(_number, least=0, most=MOST_SEED)


def _seeds(text: str) -> list[int]:
    """Return the sorted seeds of a text such as "3,7,10-19"."""
    ranges = [[_seed(end) for end in part.split("-", 1)] for part in text.split(",")]
    if any(ends[0] > ends[-1] for ends in ranges) or sum(ends[-1] - ends[0] + 1 for ends in ranges) > batch.MOST_JOBS:
        raise argparse.ArgumentTypeError(f"give up to {batch.MOST_JOBS:,} seeds, such as 0-99 or 3,7,10-19")
    return sorted({seed for ends in ranges for seed in range(ends[0], ends[-1] + 1)})


def _frames(text: str) -> list[int]:
    if not (ends := re.fullmatch(r"(-?\d{1,7})-(-?\d{1,7})", text.strip())) or int(ends[1]) > int(ends[2]):
        raise argparse.ArgumentTypeError("give the first and the last frame, such as 1-250")
    return [int(ends[1]), int(ends[2])]


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser("waypose", description="Planned character animation for Blender.", epilog=CODES)
    parser.add_argument("--version", action="version", version=f"Waypose {version()}")
    commands = parser.add_subparsers(dest="command", required=True, metavar="COMMAND")
    shared = argparse.ArgumentParser(add_help=False)
    shared.add_argument("--output", type=Path, default=Path(), metavar="FOLDER", help="where to write (default: here)")
    shared.add_argument("--verbose", action="store_true", help="show what Blender prints")

    about = "Plan shot files and write their outputs. Several files, or --seeds, make a batch that can be resumed."
    run = commands.add_parser("run", help=about, description=about, epilog=CODES, parents=[shared])
    run.add_argument("files", type=Path, nargs="+", metavar="SHOT.toml", help="or a pattern, such as shots/*.toml")
    run.add_argument("--check", action="store_true", help="read the files and their scenes, but plan and write nothing")
    kinds = ", ".join(files.OUTPUTS)
    run.add_argument("--write", action="append", default=[], metavar="NAME", help=f"in place of the outputs: {kinds}")
    run.add_argument("--allow-scripts", action="store_true", help="let a .blend run its scripts and Python drivers")
    run.add_argument("--timeout", type=partial(_number, least=1, most=10**6), metavar="SECONDS", help="for each job")
    seeds = run.add_mutually_exclusive_group()
    seeds.add_argument("--seed", type=_seed, help="in place of the file's")
    seeds.add_argument("--seeds", type=_seeds, metavar="0-99", help="a job for each of these")
    where = run.add_mutually_exclusive_group()
    where.add_argument(
        "--workers", type=partial(_number, least=1, most=MOST_WORKERS), metavar="N", help="default: one for each core"
    )
    where.add_argument("--scheduler", metavar="ADDRESS", help="run on this Dask cluster, which must see the same files")
    run.add_argument("--force", action="store_true", help="in a batch, also run the jobs that have been done")

    about = "List where the animation in a scene goes through things or itself, slides, bends too far or pops."
    check = commands.add_parser("check", help=about, description=about, epilog=CHECK_CODES)
    check.add_argument("scene", metavar="SCENE", help="a .blend, .glb, .gltf or .fbx file")
    check.add_argument(
        "--character", action="append", default=[], metavar="NAME", help="default: all that are animated"
    )
    check.add_argument("--frames", type=_frames, metavar="1-250", help="default: the scene's, or an imported action's")
    check.add_argument("--json", action="store_true", help="print JSON in place of text")
    check.add_argument("--allow-scripts", action="store_true", help="let a .blend run its scripts and Python drivers")
    check.add_argument("--verbose", action="store_true", help="show what Blender prints")

    about = "Plan the sample shot in a house, and write waypose-demo.blend and waypose-demo.png."
    demo = commands.add_parser("demo", help=about, description=about, parents=[shared])
    demo.add_argument("--seed", type=_seed, default=0, help="another number gives other motion")
    demo.add_argument("--samples", type=int, default=12, help="per pixel of the picture (default: 12)")
    commands.add_parser("worker")  # without help, so that it is not listed
    return parser


def _cores() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def _expanded(path: Path) -> list[Path]:
    """Return the files that a name with `*` or `?` stands for. Windows' shells leave that to the program."""
    if not re.search(r"[*?]", str(path)) or os.path.exists(path):  # noqa: PTH110  (this one raises for no name)
        return [path]
    pattern = str(path).replace("[", "[[]")  # a bracket is part of a name
    if not (found := sorted(map(Path, glob.glob(pattern)))):  # noqa: PTH207  (`Path.glob` takes no absolute pattern)
        raise bad(f"No shot file matches '{path}'.")
    return found


def _run(options: argparse.Namespace, pool: workers.WorkerPool) -> int:
    named = [source for path in options.files for source in _expanded(path)]
    settings = workers.WorkerSettings(options.timeout, options.verbose)
    sources = list(dict.fromkeys(named))
    count = min(options.workers or _cores(), len(sources) * len(options.seeds or [0]))
    runner: batch.Runner = partial(pool, count, settings)
    if options.scheduler:
        runner = partial(on_cluster, address=options.scheduler, settings=settings)

    def read(source: Path) -> ShotJob:
        job = batch.job_of(source, options.output, options.write, options.allow_scripts, options.check)
        return job if options.seed is None else batch.seeded(job, options.seed)

    if len(named) > 1 or options.seeds:
        return batch.run_many(sources, None if options.check else options.seeds, read, runner, options.force)
    with files.within(sources[0].name):
        job = read(sources[0])
    return batch.run_one(job, runner)


def _check(options: argparse.Namespace, pool: workers.WorkerPool) -> int:
    review = CheckOptions(characters=options.character, frames=options.frames, as_json=options.json)
    document = files.to_document(files.ShotFile({}, scene=options.scene))
    path = files.from_document(document).scene_path(Path())
    assert path is not None
    job = ShotJob(path.name, document, str(path.resolve()), "", options.allow_scripts, review=review)
    return batch.run_one(job, partial(pool, 1, workers.WorkerSettings(None, options.verbose)))


def _demo(options: argparse.Namespace, pool: workers.WorkerPool) -> int:
    outputs = "waypose-demo.blend", "waypose-demo.png"
    preview = files.Preview(1280, 720, samples=options.samples, frame=600)
    document = files.to_document(
        files.ShotFile({}, sample="house", seed=options.seed, outputs=outputs, preview=preview)
    )
    files.from_document(document)  # refuses a wrong number of samples
    print("Planning and rendering. The first time, the planner is compiled too, which takes a minute.", flush=True)
    job = ShotJob("demo", document, __file__, str(options.output.resolve()))
    return batch.run_one(job, partial(pool, 1, workers.WorkerSettings(None, options.verbose)))


def main(arguments: Sequence[str], pool: workers.WorkerPool = workers.locally) -> int:
    """Run the command that some arguments name, and return its exit code. `pool` does its jobs on this machine."""
    try:
        options = _parser().parse_args(arguments)
        commands = {"run": _run, "check": _check, "demo": _demo, "worker": lambda *_: workers.serve()}
        return commands[options.command](options, pool)
    except SystemExit as stop:
        return int(stop.code or 0)
    except (PlanError, OSError) as error:
        print(f"waypose: {error}", file=sys.stderr)
        return BAD_INPUT if isinstance(error, PlanError) else BROKEN
    except KeyboardInterrupt:
        print("waypose: Interrupted. The same command goes on from here.", file=sys.stderr)
        return INTERRUPTED


def run() -> NoReturn:
    """Run the process's command line and exit, skipping Python's shutdown, in which the `bpy` module can hang."""
    code = BROKEN
    try:
        for stream in (sys.stdout, sys.stderr):
            stream.reconfigure(errors="backslashreplace")
        code = main(sys.argv[1:])
        sys.stdout.flush()
    except Exception as error:
        print(f"waypose: {workers.BUG.format(error)}", file=sys.stderr, flush=True)
    finally:
        os._exit(code)
