"""Find the pose in which a walker carries its props, and the spheres that bound those props and any bulky gear."""

from dataclasses import replace

import numpy as np

from ..arrays import Floats
from ..body.kinematics import UPPER_BODY
from ..body.posture_cost import PostureCost
from ..body.space import build_space
from ..body.stance import FEET
from ..geometry import rotations
from ..geometry.rotations import Z, length
from ..geometry.world import Scenery
from ..manipulation.goals import find_goals
from ..manipulation.planning_scene import PlanningScene
from ..progress import Progress
from .walker import SIDE_SIGNS, BodyMeasures

MAX_SPHERES = 8  # spheres that stand for one prop (tuned)
BULK_MARGIN = 0.1  # metres in an adult round the trunk, within which an ordinary face and hanging arms lie (tuned)
MIN_SPLIT_RADIUS = 0.09  # metres in an adult; a smaller part of a prop is not split further (tuned)
RADIUS_SHARE = 0.8  # share of a part's bounding radius that is used, since that sphere mostly holds air (tuned)


def with_carry_pose(measures: BodyMeasures, planning_scene: PlanningScene, progress: Progress) -> BodyMeasures:
    """Return the measures with the posture that holds the body's props in open space, and spheres round the props."""
    body = planning_scene.body
    posture, frames, from_world = _standing(measures, planning_scene, progress)
    places = (rotations.compose(from_world, load.frame(body.skeleton, frames)) for load in body.loads)
    spheres = [
        _bounding_spheres(rotations.transform(place, load.solid.points), measures.size)
        for place, load in zip(places, body.loads, strict=True)
    ]
    return replace(measures, body=body, carry_posture=posture, load_spheres=np.vstack(spheres))


def with_bulk(measures: BodyMeasures, planning_scene: PlanningScene, progress: Progress) -> BodyMeasures:
    """Return the measures with spheres round what sticks out of the bounding volume, such as a shield or a snout."""
    body, volume = planning_scene.body.bare, measures.volume
    _, frames, from_world = _standing(measures, planning_scene, progress)
    above_legs = np.flatnonzero((body.probe_joints == 0) | (body.probe_joints >= UPPER_BODY))
    skin = rotations.transform(from_world, body.skin(frames[None], above_legs)[0])
    room = np.array([volume.half_width, volume.trunk_half_depth]) + BULK_MARGIN * measures.size
    is_out = (np.abs(skin[:, :2]) > room).any(axis=1)
    parts = (skin[is_out & (sign * skin[:, 0] > 0)] for sign in SIDE_SIGNS)
    spheres = [_bounding_spheres(part, measures.size) for part in parts if len(part)]
    return replace(measures, load_spheres=np.vstack([measures.load_spheres, *spheres]), has_bulk=True)


def _standing(
    measures: BodyMeasures, planning_scene: PlanningScene, progress: Progress
) -> tuple[Floats, Floats, Floats]:
    """Return the posture in which a body stands in open space, its frames, and their move to the origin, facing -Y."""
    space = build_space(planning_scene.body, planning_scene.limits, planning_scene.frames, Scenery([]).tree)
    found = find_goals(PostureCost(space, {}, manner=planning_scene.manner), np.random.default_rng(0), 0, progress)
    posture = found[0] if len(found) else space.start
    frames = space.frames(posture)
    ground = frames[0, :, 3] * (1, 1, 0) + (frames[FEET, 2, 3].min() - measures.feet[0].ankle[2]) * Z
    return posture, frames, rotations.inverse(rotations.frame(space.stance.heading, ground))


def _bounding_spheres(points: Floats, size: float) -> Floats:
    """Return (n, 4) centres and radii that roughly cover some points, by halving their longest part in turn."""
    parts = [points]
    while len(parts) < MAX_SPHERES and np.ptp(parts[0], axis=0).max() > 2 * MIN_SPLIT_RADIUS * size:
        spans = np.ptp(parts[0], axis=0)
        is_low = parts[0][:, spans.argmax()] < parts[0][:, spans.argmax()].min() + spans.max() / 2
        parts = sorted([parts[0][is_low], parts[0][~is_low], *parts[1:]], key=lambda part: -np.ptp(part, axis=0).max())
    centres = [(part.min(axis=0) + part.max(axis=0)) / 2 for part in parts]
    return np.array([[*c, RADIUS_SHARE * length(part - c).max()] for c, part in zip(centres, parts, strict=True)])
