"""Turn files and seeds into jobs, run them, and tell how they went."""

import hashlib
import json
import shutil
import sys
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import asdict, replace
from pathlib import Path

from ..planners.errors import PlanError
from ..shots import files, paths
from ..shots.values import bad
from .jobs import BAD_INPUT, BROKEN, REFUSED, SUCCESS, JobOutcome, ShotJob, state_of, version

RECEIPT = ".waypose-done"  # the file in a job's folder that says how the job went
FORMAT = 1  # of a receipt
MOST_JOBS = 1_000_000  # in one run

# A runner does some jobs, and yields each with its outcome as it ends.
Runner = Callable[[Iterable[ShotJob]], Iterator[tuple[ShotJob, JobOutcome]]]


def job_of(
    source: Path, folder: Path, outputs: Sequence[str], allows_scripts: bool = False, only_checks: bool = False
) -> ShotJob:
    """Read a shot file, and return its job. `outputs`, if there are any, take the place of the file's own."""
    shot = files.read(source)
    wanted = files.outputs_of(
        list(outputs) or list(shot.outputs) or [f"{source.stem}-planned.blend", f"{source.stem}.json"]
    )
    document = files.to_document(replace(shot, outputs=wanted))
    return ShotJob(source.name, document, str(source.resolve()), str(folder.resolve()), allows_scripts, only_checks)


def seeded(job: ShotJob, seed: int) -> ShotJob:
    """Return a job with another seed."""
    return replace(job, document=job.document | {"seed": seed})


def run_one(job: ShotJob, runner: Runner) -> int:
    """Run one job, print how it went, and return the exit code."""
    ((_, outcome),) = runner([job])
    for line in (*outcome.lines, *(f"Wrote {path}" for path in outcome.written)):
        print(line)
    if outcome.code:
        print(f"waypose: {job.name}: {outcome.reason}", file=sys.stderr)
    return outcome.code


def run_many(
    sources: Sequence[Path], seeds: Sequence[int] | None, read: Callable[[Path], ShotJob], runner: Runner, again: bool
) -> int:
    """Run a job for each shot file and each seed, and return the highest of their exit codes.

    Each job writes into a folder of its own. A job that an earlier run has finished is skipped, unless `again` is set.
    """
    from tqdm import tqdm

    jobs_per_file = len(seeds or [0])
    codes, skipped = Counter[int](), Counter[bool]()
    if (twice := Counter(source.stem.casefold() for source in sources).most_common(1)[0])[1] > 1:
        raise bad(f"Two shot files are named '{twice[0]}', and their outputs would meet. Rename one.")
    if jobs_per_file * len(sources) > MOST_JOBS:
        raise bad(f"That is {jobs_per_file * len(sources):,} jobs, and the limit for one run is {MOST_JOBS:,}.")

    def count_outcome(name: str, outcome: JobOutcome, count: int = 1) -> None:
        codes[outcome.code] += count
        skipped[outcome.was_done] += count
        if outcome.code:
            bar.write(f"waypose: {name}: {outcome.reason}", file=sys.stderr)
        bar.update(count)

    def pending() -> Iterator[ShotJob]:
        for source in sources:
            try:
                first = read(source)
                paths.output_name(source.stem)
            except PlanError as refusal:
                count_outcome(source.name, JobOutcome.of(refusal), jobs_per_file)
                continue
            for job in _jobs_by_seed(first, seeds):
                if outcome := None if again or job.only_checks else _earlier_outcome(job):
                    count_outcome(job.name, outcome)
                else:
                    yield _without_leftovers(job)

    with tqdm(total=jobs_per_file * len(sources), unit="job", mininterval=0.2 if sys.stderr.isatty() else 30) as bar:
        for job, outcome in runner(pending()):
            _write_receipt(job, outcome)
            count_outcome(job.name, outcome)
    words = {SUCCESS: "succeeded", REFUSED: "refused", BAD_INPUT: "with bad input", BROKEN: "broken off"}
    earlier = f" {skipped[True]} had been done by an earlier run." if skipped[True] else ""
    print(f"{codes.total()} jobs: {', '.join(f'{codes[code]} {words[code]}' for code in sorted(codes))}.{earlier}")
    return max(codes)


def _jobs_by_seed(job: ShotJob, seeds: Sequence[int] | None) -> Iterator[ShotJob]:
    """Yield a job for each seed, or just one if there are no seeds, each with its own folder."""
    folder = Path(job.folder, Path(job.name).stem)
    if seeds is None:
        yield replace(job, folder=str(folder))
    for seed in seeds or ():
        yield replace(seeded(job, seed), name=f"{job.name}, seed {seed}", folder=str(folder / f"seed-{seed}"))


def _digest(job: ShotJob) -> str:
    """Return a checksum of all that a job's outputs depend on, other than files."""
    facts = [FORMAT, version(), job.document, job.allows_scripts]
    return hashlib.sha256(json.dumps(facts).encode()).hexdigest()


def _earlier_outcome(job: ShotJob) -> JobOutcome | None:
    """Return how an earlier run of a job went, if its outputs are there and no file that it read has changed."""
    with suppress(OSError, ValueError, KeyError, TypeError, AttributeError):
        receipt, home = json.loads(Path(job.folder, RECEIPT).read_bytes()), Path(job.source).parent
        is_whole = all(Path(job.folder, name).exists() for name in receipt["written"])
        is_fresh = all(state_of(home / name) == state for name, state in receipt["inputs"].items())
        if receipt["digest"] == _digest(job) and is_whole and is_fresh:
            return JobOutcome(receipt["status"], receipt["reason"], was_done=True)
    return None


def _without_leftovers(job: ShotJob) -> ShotJob:
    """Delete a job's receipt and the drafts of a worker that was killed, and return the job."""
    folders = set() if job.only_checks else {Path(job.folder, name).parent for name in (RECEIPT, *job.shot.outputs)}
    with suppress(OSError):
        for path in [path for folder in folders for path in folder.glob(f"{paths.DRAFT}*")]:
            shutil.rmtree(path) if path.is_dir() else path.unlink()
    return job


def _write_receipt(job: ShotJob, outcome: JobOutcome) -> None:
    """Record that a job is done. A refusal would come out the same again, so it counts as done too."""
    if outcome.code in (SUCCESS, REFUSED) and not job.only_checks:
        written = [str(Path(name).relative_to(Path(job.folder).resolve())) for name in outcome.written]
        home = Path(job.source).parent  # so that a copy of the project looks at its own files
        inputs = {paths.relative(Path(name), home): state for name, state in outcome.inputs.items()}
        receipt = asdict(outcome) | {"written": written, "inputs": inputs, "lines": [], "digest": _digest(job)}
        with suppress(OSError), paths.replacing(Path(job.folder, RECEIPT)) as draft:
            draft.write_text(json.dumps(receipt))
