"""Build a character's clips into a graph, or find the one that was built from just the same."""

import hashlib
from collections.abc import Iterator
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import Any

from ...planners import archive, cache
from ...planners.clips.library import INTERVAL
from ...planners.clips.motion_database import FORMAT, ClipInput, DatabaseBuilder, MotionDatabase
from ...planners.clips.source_clip import UnusableClip
from ...planners.errors import PlanError
from ...planners.locomotion.walker import BodyMeasures, measure_body
from ...shots.paths import replacing
from .. import jobs
from ..results import Coverage
from ..scene.rig import read_rig
from ..stored import lookup
from . import choice, reading
from .controls import controls
from .stamps import stamp

REMEMBERED, FILED = 2, 12  # graphs in memory, and on the disk
TOLD = 3  # unusable clips that one message names
RATE = "The clip '{}' plays in slow motion, so it was taken to have {} frames a second. Set its rate to overrule that."

_built: dict[str, MotionDatabase] = {}


def build_clips(character: Any, clips: Any) -> jobs.Request[Coverage]:
    stock, unfit = yield from stock_for(lookup.character(character), *choice.several(clips))
    library, covered = stock.graph.library, stock.coverage()
    own = [item for item in library.items if not item.is_mirrored]
    return Coverage(
        tuple(item.name for item in own),
        round(sum(len(item.clip) for item in own) * INTERVAL, 2),
        len(stock.graph.sources),
        stock.graph.speed and round(stock.graph.speed, 2),
        tuple(name for name, has in covered.items() if has),
        tuple(name for name, has in covered.items() if not has),
        tuple(stock.unconnected_clips()),
        unfit,
    )


def stock_for(
    armature: Any, clips: list[choice.Clip], missing: dict[str, str]
) -> jobs.Request[tuple[MotionDatabase, dict[str, str]]]:
    """Also gives why each clip that is left out is. Refuses if they all are."""
    figure = read_rig(armature).figure
    yield jobs.load_kernels
    build = measure_body((yield figure.body), True)
    stamps = [stamp(clip, armature) for clip in clips], controls(clips, armature)
    soles = [foot.points.round(5).tobytes() for foot in build.feet]
    key = hashlib.sha256(
        repr((FORMAT, stamps, build.body.skeleton.rest.round(5).tobytes(), soles)).encode()
    ).hexdigest()
    path = folder() / f"{key[:24]}.npz"
    if (stock := _built.pop(key, None) or _filed(path, build)) is None:
        builder = DatabaseBuilder(build)
        for number, clip in enumerate(clips):
            try:
                found = reading.recordings(clip, armature)
            except UnusableClip as reason:
                builder.unusable[clip.name] = str(reason)
            else:
                wanted = [ClipInput(name, frozenset(clip.tags), clip.mirror, one) for name, one in found.items()]
                yield partial(builder.add, wanted, number / len(clips))
        if not builder.items:
            raise lookup.bad(f"No clip can be used. {' '.join(_unfit(missing | builder.unusable))}")
        stock = yield builder.finish
        _file(path, stock)
    _built[key] = stock
    while len(_built) > REMEMBERED:
        del _built[next(iter(_built))]
    return stock, missing | dict(stock.unusable)


def folder() -> Path:
    return cache.root() / "graphs"


def forget() -> None:
    """The graphs in memory. Those on the disk stay."""
    _built.clear()


def messages(stock: MotionDatabase, unfit: dict[str, str]) -> list[str]:
    return [*_unfit(unfit), *[RATE.format(*pair) for pair in stock.rates.items()][:TOLD]]


def _unfit(reasons: dict[str, str]) -> Iterator[str]:
    yield from (f"The clip '{name}' {reason}." for name, reason in list(reasons.items())[:TOLD])
    if others := list(reasons)[TOLD:]:
        yield f"Nor can these be used, as Check Clips explains: {', '.join(others)}."


def _filed(path: Path, build: BodyMeasures) -> MotionDatabase | None:
    """One that is damaged, or of another version, is built again."""
    try:
        stock = MotionDatabase.unpacked(path.read_bytes(), build.body.skeleton)
        path.touch()
    except (OSError, archive.Unusable, PlanError):
        return None
    return stock


def _file(path: Path, stock: MotionDatabase) -> None:
    with suppress(OSError):  # it is only a cache
        with replacing(path) as draft:
            draft.write_bytes(stock.packed())
        for old in sorted(path.parent.glob("*.npz"), key=lambda file: file.stat().st_mtime)[:-FILED]:
            old.unlink()
