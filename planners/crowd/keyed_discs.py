"""A keyed character as a disc that a crowd gives way to, and a larger one while it holds a part out."""

import numpy as np
from scipy.ndimage import distance_transform_edt

from ..arrays import Floats, Ints
from ..body.kinematics import THIGHS, UPPER_BODY
from ..body.sphere_tree import SphereTree
from ..body.stance import FEET
from ..geometry import rotations
from ..geometry.rotations import length
from .tracks import TICK, Tracks

# Metres in an adult.
RADIUS = 0.3  # its arms and its stride are its own, so it gets more room than one of the crowd
ANKLE = 0.08  # above the ground
HELD_OUT = 0.42  # from its hips to the middle of a part; a walk's hands stay nearer
STRIDE = 0.55  # likewise for a leg
OVERHEAD = 2.0  # above its feet, from where a part is in nobody's way
LARGEST = 0.22  # the radius of a part; a longer one, such as a sword, is split
GRADE = 0.12  # the step between the radii of the larger discs, since a disc keeps its radius
WARNING = 0.8  # seconds before and after it is held out for which a part's place is kept clear


def ground_under(frames: Floats, size: float) -> Floats:
    """Return the (n, 3) places under the hips of some poses, at the height of the ground under the lower foot."""
    places = frames[..., 3][:, THIGHS].mean(axis=1)
    places[:, 2] = frames[:, FEET, 2, 3].min(axis=1) - ANKLE * size
    return places


def discs_round(spheres: SphereTree, size: float, frames: Floats, start: float) -> Tracks:
    """Return the discs of a body with (ticks, joints, 3, 4) poses, which are not a number while it is absent."""
    hips = ground_under(frames, size)
    parts = _parts(spheres, LARGEST * size)
    joints, balls = spheres.links[parts, 0], spheres.spheres[parts]
    offsets = rotations.place(frames[:, joints], balls[:, :3]) - hips[:, None]
    is_leg = (joints > 0) & (joints < UPPER_BODY)
    is_out = (length(offsets[..., :2]) > size * np.where(is_leg, STRIDE, HELD_OUT)) & (
        offsets[..., 2] < OVERHEAD * size
    )
    # One disc holds the body and all of those parts, since a walker would be caught in the corner between several.
    points = np.pad(np.where(is_out[..., None], offsets * (1, 1, 0), 0), ((0, 0), (0, 1), (0, 0)))
    widths = np.pad(is_out * balls[:, 3], ((0, 0), (0, 1)), constant_values=RADIUS * size)[..., None]
    middles = ((points - widths).min(axis=1) + (points + widths).max(axis=1)) / 2 * (1, 1, 0)
    grades = np.ceil((length(points - middles[:, None]) + widths[..., 0]).max(axis=1) / (GRADE * size)) * is_out.any(
        axis=1
    )
    places, radii = [hips], [RADIUS * size]
    for grade in np.unique(grades[grades > 0]).tolist():
        away, (nearest,) = distance_transform_edt(grades != grade, return_indices=True)
        places.append(np.where(away[:, None] * TICK <= WARNING, hips + middles[nearest], np.nan))
        radii.append(grade * GRADE * size)
    return Tracks(start, np.stack(places, axis=1), np.zeros((len(hips), len(radii))), np.array(radii))


def _parts(tree: SphereTree, largest: float) -> Ints:
    """Return the topmost nodes that are leaves, or have no more than some radius."""
    found, node = [], 0
    while node < len(tree.links):
        if tree.spheres[node, 3] <= largest or tree.links[node, 1] == node + 1:
            found.append(node)
            node = int(tree.links[node, 1])
        else:
            node += 1
    return np.array(found, np.int64)
