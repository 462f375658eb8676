"""Give one person of a crowd an armature that follows its track."""

from dataclasses import dataclass, replace
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from ...planners.arrays import Floats
from ...planners.crowd.cycles import Cycles
from ...planners.crowd.facing import shoulder_turns, slack_of
from ...planners.crowd.figures import enlivened, style_of
from ...planners.crowd.tracks import Tracks
from ...planners.crowd.walking import Performance, walk_along
from ...planners.crowd.words import FOOTPRINTS
from ...planners.errors import FINAL, PlanError
from ...planners.geometry import rotations
from ...planners.geometry.world import Scenery
from ...planners.geometry.yaws import turned
from ...planners.locomotion.pelvis import Leash
from ...planners.locomotion.performance import Strain
from ...planners.locomotion.style import Style
from ...planners.motion.verify import Collision
from ...planners.progress import Progress
from .. import jobs, records, timeline
from ..results import Finding
from ..walk_keys import note_of, steps_of
from .models import Model

STYLES = 3  # of cycles for each character
UNPLANNED = "'{}' plays cycles, since its own steps could not be planned. {}"


class Embodied(NamedTuple):
    armature: Any  # in no scene yet
    first: int  # frames
    last: int
    hips: Floats  # on each of those
    findings: list[Finding]
    messages: list[str]


@dataclass(frozen=True, eq=False)
class Person:
    name: str
    model: Model
    scale: float
    seed: tuple[int, ...]
    index: int  # among the tracks


def cycles_of(model: Model, style: int) -> jobs.Request[Cycles]:
    """The first style is the neutral one."""
    if (style := 0 if model.casting else style) not in model.cycles:
        own = style_of(np.random.default_rng(style)) if style else Style()
        model.cycles[style] = yield partial(Cycles.of, model.extra, own, model.casting)
    return model.cycles[style]


def embody(person: Person, level: str, scenery: Scenery, tracks: Tracks, frames: range) -> jobs.Request[Embodied]:
    """Over those of the crowd's frames on which it is there, which must be some."""
    model, interval, span = person.model, timeline.interval(), tracks.span(person.index)
    assert span is not None
    keys = np.arange(int(np.ceil(span[0] / interval - 1e-6)), int(span[1] / interval + 1e-6) + 1)
    shown = range(max(-keys[0], 0), min(len(keys), len(frames) - keys[0]))
    first, last = (frames.start + int(keys[key]) for key in (shown[0], shown[-1]))
    rng, note, findings, messages = np.random.default_rng(person.seed), None, [], []
    if level == FOOTPRINTS:
        try:
            done: Performance = yield partial(_walked, person, scenery, tracks, keys * interval, shown, rng)
        except PlanError as refusal:
            if refusal.status in FINAL:
                raise
            messages.append(UNPLANNED.format(person.name, refusal))
        else:
            poses, path, origin = done.walk.motion.frames, done.walk.travel, frames.start + int(keys[0])
            steps = tuple(
                s for s in steps_of(model.rig, done.walk.prints, origin) if s.frame and first < s.frame <= last
            )
            note = note_of(done.walk, steps, first, last) | {"seed": 0}
            findings = [_finding(person, hit, origin) for hit in done.faults]
    if note is None:
        cycles, note = (yield from cycles_of(model, int(rng.integers(STYLES)))), {"kind": records.CLIP, "paths": []}
        poses, path = yield partial(_cycled, person, cycles, scenery, tracks, keys * interval, rng)
    poses, path = poses[shown.start : shown.stop], path[shown.start : shown.stop]
    is_cut = bool(rotations.length(poses[-1, 0, :, 3] - poses[-2, 0, :, 3]) > 0.02 * interval)
    armature = model.keyed(person.scale, poses, path, first, note | {"start": first, "end": last, "is_cut": is_cut})
    return Embodied(armature, first, last, poses[:, 0, :, 3].copy(), findings, messages)


def _walked(
    person: Person,
    scenery: Scenery,
    tracks: Tracks,
    times: Floats,
    shown: range,
    rng: np.random.Generator,
    progress: Progress,
) -> Performance:
    places, yaws = tracks.course(person.index, times)
    spot, seed = rotations.frame(turned(yaws[0]), places[0]), int(rng.integers(1 << 30))
    start = person.model.extra.start(scenery, person.scale, spot, style_of(rng), seed, progress)
    yaws = yaws + shoulder_turns(scenery.tree, start.walker.build.bulk, tracks, person.index, times)
    leash = Leash(places, slack_of(scenery.tree, start.walker.build.bulk, tracks, person.index, times))
    return walk_along(start, leash, yaws, shown, rng, progress)


def _cycled(
    person: Person,
    cycles: Cycles,
    scenery: Scenery,
    tracks: Tracks,
    times: Floats,
    rng: np.random.Generator,
    _: Progress,
) -> tuple[Floats, Floats]:
    interval, skeleton = float(times[1] - times[0]), person.model.extra.body(person.scale).skeleton
    poses, path = cycles.played(scenery.tree, *tracks.course(person.index, times), person.scale, rng.random(), interval)
    return enlivened(poses, skeleton, interval, rng), path


def _finding(person: Person, hit: Collision, origin: int) -> Finding:
    rig, frame = person.model.rig, origin + round(hit.time / timeline.interval())
    found = Finding(
        "penetration", range(frame, frame + 1), rig.names[rig.carriers[hit.joint]], hit.obstacle, float(hit.depth)
    )
    kind = "strain" if isinstance(hit, Strain) else "penetration" if hit.obstacle else "self_penetration"
    return replace(found, kind=kind, frame=frame, where=tuple(rig.to_world(hit.where).tolist()), character=person.name)
