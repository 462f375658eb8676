"""Build a character's clips into a motion database, or find the one that was built from just the same input."""

import hashlib
from collections.abc import Iterator
from contextlib import suppress
from functools import partial
from pathlib import Path

from bpy.types import Object

from ...planners import archive, cache
from ...planners.clips.library import INTERVAL
from ...planners.clips.motion_database import FORMAT, ClipInput, DatabaseBuilder, MotionDatabase
from ...planners.clips.source_clip import UnusableClip
from ...planners.errors import PlanError
from ...planners.locomotion.walker import BodyMeasures, measure_body
from ...shots.option_types import Thing
from ...shots.paths import replacing
from .. import jobs
from ..results import Coverage
from ..scene.rig import read_rig
from ..stored import lookup
from . import clip_list, reading
from .controls import controls
from .stamps import stamp

MOST_IN_MEMORY = 2  # databases; tuned
MOST_ON_DISK = 12  # databases; tuned
MOST_EXPLAINED = 3  # clips that each get a message of one kind; tuned

SLOW_MOTION_MESSAGE = (
    "The clip '{}' plays in slow motion, so it was taken to have {} frames a second. Set its rate to overrule that."
)

_built: dict[str, MotionDatabase] = {}  # by cache key, with the most recently used last


def build_clips(character: Thing, clips: object) -> jobs.Request[Coverage]:
    """Build a character's motion database from the `clips` of `api.build_clips`, and return what it covers."""
    database, unusable = yield from database_for(lookup.character(character), *clip_list.find_clips(clips))
    coverage = database.coverage()
    originals = [item for item in database.graph.library.items if not item.is_mirrored]
    return Coverage(
        clips=tuple(item.name for item in originals),
        seconds=round(sum(len(item.clip) for item in originals) * INTERVAL, 2),
        transitions=len(database.graph.sources),
        speed=database.graph.speed and round(database.graph.speed, 2),
        has=tuple(name for name, is_covered in coverage.items() if is_covered),
        lacks=tuple(name for name, is_covered in coverage.items() if not is_covered),
        apart=tuple(database.unconnected_clips()),
        unusable=unusable,
    )


def database_for(
    armature: Object, clips: list[clip_list.Clip], missing: dict[str, str]
) -> jobs.Request[tuple[MotionDatabase, dict[str, str]]]:
    """Return a character's motion database from memory, from the disk, or newly built. Refuse if no clip is usable.

    Also return, by name, why each clip that is left out is. That begins with the `missing` ones, which were not found.
    """
    humanoid = read_rig(armature).humanoid
    yield jobs.load_kernels
    measures = measure_body((yield humanoid.body), True)
    key = _cache_key(armature, clips, measures)
    path = folder() / f"{key[:24]}.npz"
    database = _built.pop(key, None) or _load(path, measures)
    if database is None:
        database = yield from _build(armature, clips, missing, measures)
        _save(path, database)
    _built[key] = database
    while len(_built) > MOST_IN_MEMORY:
        del _built[next(iter(_built))]
    return database, missing | dict(database.unusable)


def _cache_key(armature: Object, clips: list[clip_list.Clip], measures: BodyMeasures) -> str:
    """Return a hash of all that a database depends on: its format, the clips, the skeleton and the soles."""
    stamps = [stamp(clip, armature) for clip in clips], controls(clips, armature)
    soles = [foot.points.round(5).tobytes() for foot in measures.feet]
    rest = measures.body.skeleton.rest.round(5).tobytes()
    return hashlib.sha256(repr((FORMAT, stamps, rest, soles)).encode()).hexdigest()


def _build(
    armature: Object, clips: list[clip_list.Clip], missing: dict[str, str], measures: BodyMeasures
) -> jobs.Request[MotionDatabase]:
    """Read and retarget each clip in turn, and join them into a new database."""
    builder = DatabaseBuilder(measures)
    for index, clip in enumerate(clips):
        try:
            sources = reading.source_clips(clip, armature)
        except UnusableClip as reason:
            builder.unusable[clip.name] = str(reason)
        else:
            inputs = [ClipInput(name, frozenset(clip.tags), clip.mirror, source) for name, source in sources.items()]
            yield partial(builder.add, inputs, index / len(clips))
    if not builder.items:
        raise lookup.bad(f"No clip can be used. {' '.join(_explain_unusable(missing | builder.unusable))}")
    return (yield builder.finish)


def folder() -> Path:
    """Return the folder in which databases are cached."""
    return cache.root() / "graphs"


def forget() -> None:
    """Drop the databases that are in memory. Those on the disk stay."""
    _built.clear()


def messages(database: MotionDatabase, unusable: dict[str, str]) -> list[str]:
    """Return messages on the clips that are left out of a database, and on those whose frame rate was guessed."""
    rates = [SLOW_MOTION_MESSAGE.format(name, rate) for name, rate in database.rates.items()]
    return [*_explain_unusable(unusable), *rates[:MOST_EXPLAINED]]


def _explain_unusable(reasons: dict[str, str]) -> Iterator[str]:
    """Yield a sentence for each of the first few unusable clips, and one that names the rest."""
    yield from (f"The clip '{name}' {reason}." for name, reason in list(reasons.items())[:MOST_EXPLAINED])
    if others := list(reasons)[MOST_EXPLAINED:]:
        yield f"Nor can these be used, as Check Clips explains: {', '.join(others)}."


def _load(path: Path, measures: BodyMeasures) -> MotionDatabase | None:
    """Return a cached database, or None if its file is missing, damaged or of another version."""
    try:
        database = MotionDatabase.unpacked(path.read_bytes(), measures.body.skeleton)
        path.touch()  # so that `_save` deletes the least recently used
    except (OSError, archive.Unusable, PlanError):
        return None
    return database


def _save(path: Path, database: MotionDatabase) -> None:
    """Cache a database on the disk, and delete the oldest files beyond the limit."""
    with suppress(OSError):  # it is only a cache
        with replacing(path) as draft:
            draft.write_bytes(database.packed())
        for old in sorted(path.parent.glob("*.npz"), key=lambda file: file.stat().st_mtime)[:-MOST_ON_DISK]:
            old.unlink()
