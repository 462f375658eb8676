"""Find the pose in which a walker carries its props, and the spheres that bound those props."""

from dataclasses import replace

import numpy as np

from ..arrays import Floats
from ..body.load import Load
from ..body.posture_cost import PostureCost
from ..body.space import build_space
from ..body.stance import FEET
from ..geometry import rotations
from ..geometry.rotations import Z, length
from ..geometry.world import Scenery
from ..manipulation.goals import find_goals
from ..manipulation.planning_scene import PlanningScene
from ..progress import Progress
from .walker import BodyMeasures

MAX_SPHERES = 8  # spheres that stand for one prop (tuned)
MIN_SPLIT_RADIUS = 0.09  # metres in an adult; a smaller part of a prop is not split further (tuned)
RADIUS_SHARE = 0.8  # share of a part's bounding radius that is used, since that sphere mostly holds air (tuned)


def with_carry_pose(measures: BodyMeasures, planning_scene: PlanningScene, progress: Progress) -> BodyMeasures:
    """Return the measures with the posture that holds the body's props in open space, and spheres round the props."""
    body = planning_scene.body
    space = build_space(body, planning_scene.limits, planning_scene.frames, Scenery([]).tree)
    found = find_goals(PostureCost(space, {}), np.random.default_rng(0), 0, progress)
    posture = found[0] if len(found) else space.start
    frames = space.frames(posture)
    ground = frames[0, :, 3] * (1, 1, 0) + (frames[FEET, 2, 3].min() - measures.feet[0].ankle[2]) * Z
    from_world = rotations.inverse(rotations.frame(space.stance.heading, ground))
    spheres = [
        _bounding_spheres(load, rotations.compose(from_world, load.frame(body.skeleton, frames)), space.size)
        for load in body.loads
    ]
    return replace(measures, body=body, carry_posture=posture, load_spheres=np.vstack(spheres))


def _bounding_spheres(load: Load, frame: Floats, size: float) -> Floats:
    """Return (n, 4) centres and radii that roughly cover a prop at `frame`, by halving its longest part in turn."""
    parts = [rotations.transform(frame, load.solid.points)]
    while len(parts) < MAX_SPHERES and np.ptp(parts[0], axis=0).max() > 2 * MIN_SPLIT_RADIUS * size:
        spans = np.ptp(parts[0], axis=0)
        is_low = parts[0][:, spans.argmax()] < parts[0][:, spans.argmax()].min() + spans.max() / 2
        parts = sorted([parts[0][is_low], parts[0][~is_low], *parts[1:]], key=lambda part: -np.ptp(part, axis=0).max())
    centres = [(part.min(axis=0) + part.max(axis=0)) / 2 for part in parts]
    return np.array([[*c, RADIUS_SHARE * length(part - c).max()] for c, part in zip(centres, parts, strict=True)])
