"""Set a character that was placed by eye down on the ground, before its first motion.

The limits were chosen so that no pose which a planner or a capture gives is changed.
"""

from typing import NamedTuple

import numpy as np

from ..arrays import Floats
from ..body.body import Body
from ..body.kinematics import UPPER_BODY
from ..body.leg_ik import put_foot
from ..body.stance import FEET, whole_foot, whole_leg
from ..geometry import queries, rotations
from ..geometry.floors import ground_hits
from ..geometry.rotations import Z, angle_between
from ..geometry.tree import TriangleTree
from ..motion.timing import minimum_jerk

GROUND_SEARCH_RANGE = 0.15  # metres in an adult above or below a sole; the shin must stay clear (tuned)
MAX_BUMP = 0.04  # metres in an adult by which the ground under one foot may stray from a plane (tuned)
LEVEL_TOLERANCE = 0.03  # metres in an adult within which the soles of a pose for a level floor lie (tuned)
KNEELING_SHARE = 0.37  # of the shin's length; a knee that is less far above its ankle may bear weight (tuned)
MAX_SHOWN_DEPTH = 0.02  # metres in an adult; a foot that a pose has deeper in the ground is buried (tuned)
MAX_SLOPE = np.radians(40)  # radians of the ground that a foot is laid on (tuned)
SETTLE_TIME = 0.2  # seconds in which a posed character settles (tuned)


class GroundTolerance(NamedTuple):
    """The limits within which a foot counts as lying on the ground, and is left alone."""

    sunk: float  # metres in an adult
    hovering: float  # metres in an adult
    tilted: float  # radians


AT_REST = GroundTolerance(0.003, 0.004, np.radians(2))  # for a rig in its rest pose (tuned)
POSED = GroundTolerance(0.012, 0.02, np.radians(5))  # for a character that stands in a pose of the user's (tuned)
STRIDING = GroundTolerance(MAX_SHOWN_DEPTH, np.inf, np.inf)  # for a character in mid-stride (tuned)


def settled(body: Body, frames: Floats, tree: TriangleTree, tolerance: GroundTolerance) -> Floats:
    """Return a standing pose with its feet on the ground, or the very same array if they are there already.

    A pose that was made for a level floor has each foot laid on its own ground. Any other moves as a whole.
    """
    size = body.skeleton.size
    places = frames[:, :, 3]
    shins = places[np.subtract(FEET, 1)] - places[FEET]
    may_kneel = (shins[:, 2] < KNEELING_SHARE * rotations.length(shins)).any()
    skins = [body.skin(frames[None], np.flatnonzero(np.isin(body.probe_joints, whole_foot(f))))[0] for f in FEET]
    if not all(map(len, skins)):
        return frames
    planes = [_plane_under(tree, skin, places[foot], size) for foot, skin in zip(FEET, skins, strict=True)]
    rises = np.array([_rise(tree, skin, plane, size) for skin, plane in zip(skins, planes, strict=True)])
    if np.isinf(rises).all() or (may_kneel and tolerance is POSED):
        return frames
    lows = np.array([skin[:, 2].min() for skin in skins])
    turns = np.tile(np.eye(3), (2, 1, 1))
    is_tilted = False
    if np.ptp(lows) > LEVEL_TOLERANCE * size or np.isinf(rises).any() or tolerance is STRIDING:
        rises[:] = rises.max()
    else:
        gains = []
        for side, (foot, plane) in enumerate(zip(FEET, planes, strict=True)):
            assert plane is not None
            turn = rotations.shortest_arc(Z, plane[1])
            up = frames[foot, :, 2]
            gains.append(angle_between(up, plane[1]) - angle_between(turn @ up, plane[1]))
            if gains[-1] > 0.5 * angle_between(Z, plane[1]) and gains[-1] > AT_REST.tilted:
                turns[side] = turn
                turned = _rise(tree, places[foot] + (skins[side] - places[foot]) @ turn.T, plane, size)
                rises[side] = turned if np.isfinite(turned) else rises[side]
        is_tilted = bool(max(gains) > tolerance.tilted and (turns != np.eye(3)).any())
    is_off = rises.max() > tolerance.sunk * size or rises.min() < -tolerance.hovering * size - np.ptp(lows)
    if not (is_off or is_tilted):
        return frames
    feet = rotations.frame(turns @ frames[FEET, :, :3], places[FEET] + np.outer(rises, Z))
    lowered = frames[None].copy()
    lowered[..., 2, 3] += rises.min()
    return _with_feet(lowered, feet[None])[0]


def has_settled(given: Floats, start: Floats) -> bool:
    """Tell whether the feet of a start pose are elsewhere than those of the pose that it was made from."""
    return not np.allclose(given[FEET], start[FEET], atol=1e-4)


def was_buried(given: Floats, start: Floats, size: float) -> bool:
    """Tell whether settling has raised a foot by more than `MAX_SHOWN_DEPTH`, from the `given` pose to a start pose."""
    return bool((start - given)[FEET, 2, 3].max() > MAX_SHOWN_DEPTH * size)


def eased_in(frames: Floats, given: Floats, interval: float) -> Floats:
    """Return settled (keys, joints, 3, 4) frames, changed to begin in the `given` pose and then settle quickly."""
    if not has_settled(given, frames[0]):
        return frames
    shares = _shares(len(frames), interval)
    head = frames[: len(shares)].copy()
    head[..., 3] += shares[:, None, None] * (given[0, :, 3] - frames[0, 0, :, 3])
    head = _with_feet(head, _feet_toward(frames, given, shares))
    return np.concatenate([given[None], head[1:], frames[len(shares) :]])


def with_feet_settled(frames: Floats, start: Floats, interval: float) -> Floats:
    """Undo `eased_in` for the legs alone, so that frames can be verified though their feet begin in the ground."""
    if not has_settled(frames[0], start):
        return frames
    shares = _shares(len(frames), interval)
    head = frames[: len(shares)].copy()
    head[:, 1:UPPER_BODY, :, 3] += shares[:, None, None] * (start[0, :, 3] - frames[0, 0, :, 3])
    return np.concatenate([_with_feet(head, _feet_toward(frames, start, shares)), frames[len(shares) :]])


def _shares(keys: int, interval: float) -> Floats:
    """Return for each of the first keys how much of the given pose is left."""
    count = max(min(round(SETTLE_TIME / interval), keys - 1), 1)
    return 1 - minimum_jerk(np.arange(count) / count)


def _feet_toward(frames: Floats, pose: Floats, shares: Floats) -> Floats:
    """Return the feet's frames on the first keys, each moved by its share of the change from key 0 to `pose`."""
    feet = frames[: len(shares), FEET]
    turns = rotations.to_vector(pose[FEET, :, :3] @ rotations.transposed(feet[0, :, :, :3]))
    shifts = pose[FEET, :, 3] - feet[0, :, :, 3]
    shares = shares[:, None, None]
    return rotations.frame(rotations.from_vector(shares * turns) @ feet[..., :3], feet[..., 3] + shares * shifts)


def _with_feet(frames: Floats, feet: Floats) -> Floats:
    """Return a copy of some poses with the legs solved for the (keys, 2, 3, 4) frames of the feet."""
    frames = frames.copy()
    for side, foot in enumerate(FEET):
        frames[:, whole_leg(foot)] = put_foot(frames[:, whole_leg(foot)], feet[:, side])
    return frames


def _plane_under(tree: TriangleTree, skin: Floats, ankle: Floats, size: float) -> Floats | None:
    """Return a point and the normal of the ground that a foot is in or over, or None if there is none near."""
    sole = np.append(ankle[:2], skin[:, 2].min())
    hit = ground_hits(tree, sole + GROUND_SEARCH_RANGE * size * Z, sole - GROUND_SEARCH_RANGE * size * Z, size)
    if not hit.found[0]:
        return None
    normal = queries.normals(tree.triangles[hit.triangle])[0]
    plane = np.array([hit.point[0], normal * np.sign(normal[2]) if abs(normal[2]) > np.cos(MAX_SLOPE) else Z])
    for _ in range(2):
        hits = _ground_at(tree, skin, plane, size)
        if hits.found.mean() < 0.5:
            return None
        middle = hits.point[hits.found].mean(axis=0)
        offsets = hits.point[hits.found] - middle
        slope = np.linalg.lstsq(offsets[:, :2], offsets[:, 2], rcond=None)[0]
        plane = np.array([middle, rotations.unit(np.append(-slope, 1))])
    return plane if plane[1, 2] > np.cos(MAX_SLOPE) else None


def _ground_at(tree: TriangleTree, points: Floats, plane: Floats, size: float) -> queries.Hits:
    """Find the ground near a plane, above or below some points. Anything that hangs over the toes is missed."""
    on_plane = points - np.outer((points - plane[0]) @ plane[1] / plane[1, 2], Z)
    return queries.first_crossing(tree, on_plane + MAX_BUMP * size * Z, on_plane - MAX_BUMP * size * Z)


def _rise(tree: TriangleTree, skin: Floats, plane: Floats | None, size: float) -> float:
    """Return the metres that a foot must rise to rest on its ground, or minus infinity if it has none."""
    if plane is None:
        return -np.inf
    hits = _ground_at(tree, skin, plane, size)
    return float((hits.point - skin)[hits.found, 2].max(initial=-np.inf))
