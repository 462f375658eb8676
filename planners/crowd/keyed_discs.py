"""Turn a keyed character into unyielding discs.

One lies round its hips. A larger one is there while it holds a part out, and one covers its legs while it sits.
"""

import numpy as np
from scipy.ndimage import distance_transform_edt

from ..arrays import Floats, Ints
from ..body.kinematics import THIGHS, UPPER_BODY
from ..body.sphere_tree import SphereTree
from ..body.stance import FEET
from ..geometry import rotations
from ..geometry.rotations import length
from .tracks import TICK, Tracks

# Lengths are for an adult, and are multiplied by the character's size.
BODY_RADIUS = 0.3  # metres; more than an agent has, since a keyed character's arms and legs never yield; tuned
ANKLE_HEIGHT = 0.08  # metres above the ground; tuned
PART_REACH = 0.42  # metres from the hips beyond which a part is held out; a walk's hands stay nearer; tuned
LEG_REACH = 0.55  # metres from the hips beyond which a leg is held out; tuned
OVERHEAD = 2.0  # metres above the ground from which a part is in nobody's way; tuned
MOST_PART_RADIUS = 0.22  # metres; a larger part, such as a sword, is split; tuned
RADIUS_STEP = 0.12  # metres between the radii of the larger discs, since a track cannot change its radius; tuned
KEEP_CLEAR_TIME = 0.8  # seconds before and after a part is held out for which its disc is present; tuned
SEATED_SLOPE = 0.6  # the sine of the steepest slope of the thighs of a body that sits; tuned
SEATED_REACH = 0.25  # metres from its hips to its ankles at least, seen from above, unlike in a squat; tuned
LAP_RADIUS = 0.22  # metres of the disc over its knees and feet; tuned
TOES_AHEAD = 0.1  # metres by which that disc's middle lies beyond the ankles; tuned


def ground_under(frames: Floats, size: float) -> Floats:
    """Return the (n, 3) places under the hips of some poses, at the height of the ground under the lower foot."""
    places = frames[..., 3][:, THIGHS].mean(axis=1)
    places[:, 2] = frames[:, FEET, 2, 3].min(axis=1) - ANKLE_HEIGHT * size
    return places


def keyed_body_discs(spheres: SphereTree, size: float, frames: Floats, start: float) -> Tracks:
    """Return the tracks of the discs that stand for a body, whose first tick is at the time `start`.

    `frames` are (ticks, joints, 3, 4) poses, which are NaN while the body is absent.
    """
    hips = ground_under(frames, size)
    parts = _parts(spheres, MOST_PART_RADIUS * size)
    joints = spheres.links[parts, 0]
    balls = spheres.spheres[parts]
    offsets = rotations.transform(frames[:, joints], balls[:, :3]) - hips[:, None]
    is_leg = (joints > 0) & (joints < UPPER_BODY)
    is_far = length(offsets[..., :2]) > size * np.where(is_leg, LEG_REACH, PART_REACH)
    is_out = is_far & (offsets[..., 2] < OVERHEAD * size)
    # What a seated body has over its lap needs no larger disc, which would bar the seats beside it.
    laps = _laps(frames, hips, size)
    lines = (laps - hips)[:, None, :2]
    shares = ((offsets[..., :2] * lines).sum(axis=2) / length(lines) ** 2).clip(0, 1)
    is_out &= ~(length(offsets[..., :2] - shares[..., None] * lines) < BODY_RADIUS * size)
    # One disc holds the body and all those parts, since an agent would be caught in the corner between several.
    points = np.pad(np.where(is_out[..., None], offsets * (1, 1, 0), 0), ((0, 0), (0, 1), (0, 0)))
    widths = np.pad(is_out * balls[:, 3], ((0, 0), (0, 1)), constant_values=BODY_RADIUS * size)[..., None]
    middles = ((points - widths).min(axis=1) + (points + widths).max(axis=1)) / 2 * (1, 1, 0)
    needed = (length(points - middles[:, None]) + widths[..., 0]).max(axis=1)
    grades = np.ceil(needed / (RADIUS_STEP * size)) * is_out.any(axis=1)
    places = [hips]
    radii = [BODY_RADIUS * size]
    for grade in np.unique(grades[grades > 0]).tolist():
        away, (nearest,) = distance_transform_edt(grades != grade, return_indices=True)
        places.append(np.where(away[:, None] * TICK <= KEEP_CLEAR_TIME, hips + middles[nearest], np.nan))
        radii.append(grade * RADIUS_STEP * size)
    if np.isfinite(laps).any():
        places.append(laps)
        radii.append(LAP_RADIUS * size)
    return Tracks(start, np.stack(places, axis=1), np.zeros((len(hips), len(radii))), np.array(radii))


def _laps(frames: Floats, hips: Floats, size: float) -> Floats:
    """Return the (ticks, 3) places of the disc over the legs of a body that sits, which are NaN while it does not."""
    thighs = rotations.unit(frames[..., 3][:, np.add(THIGHS, 1)] - frames[..., 3][:, THIGHS])
    ankles = (frames[..., 3][:, FEET].mean(axis=1) - hips) * (1, 1, 0)
    sits = (np.abs(thighs[..., 2]) < SEATED_SLOPE).all(axis=1) & (length(ankles) > SEATED_REACH * size)
    return np.where(sits[:, None], hips + ankles + TOES_AHEAD * size * rotations.unit(ankles), np.nan)


def _parts(tree: SphereTree, largest: float) -> Ints:
    """Return the topmost nodes of a sphere tree that are leaves, or whose radius is at most `largest`."""
    found = []
    node = 0
    while node < len(tree.links):
        if tree.spheres[node, 3] <= largest or tree.links[node, 1] == node + 1:
            found.append(node)
            node = int(tree.links[node, 1])
        else:
            node += 1
    return np.array(found, np.int64)
