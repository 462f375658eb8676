"""How a walker holds its loads, and the room that they take."""

from dataclasses import replace

import numpy as np

from ..arrays import Floats
from ..body.comfort import PostureCost
from ..body.load import Load
from ..body.space import build_space
from ..body.stance import FEET
from ..geometry import rotations
from ..geometry.rotations import Z, length
from ..geometry.world import Scenery
from ..manipulation.goals import find_goals
from ..manipulation.planning_scene import PlanningScene
from ..progress import Progress
from .walker import BodyMeasures

BALLS = 8  # that stand for a large load; a small one has fewer
CHUNK = 0.09  # metres in an adult: a ball that is this small is not split
SNUG = 0.8  # of the radius that would hold all of a ball's share, since that mostly holds air


def laden_build(build: BodyMeasures, planning_scene: PlanningScene, progress: Progress) -> BodyMeasures:
    """With the posture in which the body would stand holding its loads, if nothing were near it."""
    body = planning_scene.body
    space = build_space(body, planning_scene.limits, planning_scene.frames, Scenery([]).tree)
    found = find_goals(PostureCost(space, {}), np.random.default_rng(0), 0, progress)
    carry = found[0] if len(found) else space.start
    frames = space.frames(carry)
    ground = frames[0, :, 3] * (1, 1, 0) + (frames[FEET, 2, 3].min() - build.feet[0].ankle[2]) * Z
    inward = rotations.inverse(rotations.frame(space.stance.heading, ground))
    balls = [
        _balls(load, rotations.chain(inward, load.frame(body.skeleton, frames)), space.size) for load in body.loads
    ]
    return replace(build, body=body, carry=carry, load=np.vstack(balls))


def _balls(load: Load, frame: Floats, size: float) -> Floats:
    parts = [rotations.place(frame, load.solid.points)]
    while len(parts) < BALLS and np.ptp(parts[0], axis=0).max() > 2 * CHUNK * size:
        spans = np.ptp(parts[0], axis=0)
        is_low = parts[0][:, spans.argmax()] < parts[0][:, spans.argmax()].min() + spans.max() / 2
        parts = sorted([parts[0][is_low], parts[0][~is_low], *parts[1:]], key=lambda part: -np.ptp(part, axis=0).max())
    centres = [(part.min(axis=0) + part.max(axis=0)) / 2 for part in parts]
    return np.array([[*c, SNUG * length(part - c).max()] for c, part in zip(centres, parts, strict=True)])
