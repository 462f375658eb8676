"""A keyed character as discs that a crowd gives way to: one for its body, and more for whatever it holds out."""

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
WARNING = 0.8  # seconds before and after it is held out for which a part's place is kept clear


def discs_round(spheres: SphereTree, size: float, frames: Floats, start: float) -> Tracks:
    """Return the discs of a body with (ticks, joints, 3, 4) poses, which are not a number while it is absent."""
    hips = frames[..., 3][:, THIGHS].mean(axis=1)
    hips[:, 2] = frames[:, FEET, 2, 3].min(axis=1) - ANKLE * size
    parts = _parts(spheres, LARGEST * size)
    joints, balls = spheres.links[parts, 0], spheres.spheres[parts]
    offsets = rotations.place(frames[:, joints], balls[:, :3]) - hips[:, None]
    is_leg = (joints > 0) & (joints < UPPER_BODY)
    is_out = (length(offsets[..., :2]) > size * np.where(is_leg, STRIDE, HELD_OUT)) & (
        offsets[..., 2] < OVERHEAD * size
    )
    places, radii = [hips], [RADIUS * size]
    for part in np.flatnonzero(is_out.any(axis=0)).tolist():
        away, (nearest,) = distance_transform_edt(~is_out[:, part], return_indices=True)
        places.append(np.where(away[:, None] * TICK <= WARNING, hips + offsets[nearest, part] * (1, 1, 0), np.nan))
        radii.append(balls[part, 3])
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
