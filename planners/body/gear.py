"""Tell from a character's skin which of its hands have gear in them, such as a sword or a torch.

Gear is skin that moves with a hand and is no part of it. Gloves, rings and watches hug the bones, and do not count.
"""

import numpy as np

from ..arrays import Floats, Ints
from ..geometry import rotations
from ..geometry.rotations import Z, length
from .body import MAX_HAND_LENGTH
from .roles import SIDES
from .skeleton import MIRRORS, Skeleton
from .skin import Skin, connected_pieces, heaviest

# These five are shares of the hand's length, from the wrist to the furthest fingertip, tuned on the sample rigs.
WELDED_GEAR_DISTANCE = 0.55  # skin this far from every bone of the hand is gear, even if it is welded to the hand
LOOSE_GEAR_DISTANCE = 0.3  # a separate rigid piece is gear if it reaches this far from the bones
PALM_GEAR_DISTANCE = 0.1  # such a piece is also gear if its middle is this far from them, on the palm's side
MIN_GEAR_SIZE = 0.2  # a piece that is less than this across is a ring or a nail
CUFF = 0.2  # skin that ends this near to the wrist is a sleeve or a watch

FIST_ROUNDNESS = 0.5  # a lump whose thickness is this share of its length is a cartoon's fist or a mitten (tuned)
MAX_FIST = 0.5  # metres in an adult from the wrist, within which such a lump lies (tuned)
RIGID_WEIGHT = 0.9  # the mean skin weight of one joint above which a piece counts as rigid (tuned)


def geared_sides(skeleton: Skeleton, skin: Skin) -> tuple[str, ...]:
    """Return the sides of the hands that have gear in them, for a skin that is weighted by joint."""
    return tuple(side for side in SIDES if _has_gear(skeleton, skin, side))


def socketed_pieces(skeleton: Skeleton, skin: Skin) -> dict[int, Ints]:
    """Return by bone the vertices of the pieces that follow it alone, for the bones that are no joint's.

    The skin is weighted by bone.
    """
    bones = heaviest(skin.weights)
    is_socketed = ~np.isin(bones, skeleton.source_bones) & (skeleton.joint_of_bone[bones] >= 0)
    is_socketed &= skin.weights.max(axis=1).toarray().ravel() > RIGID_WEIGHT
    if not is_socketed.any():
        return {}
    pieces = connected_pieces(skin.vertices / skeleton.size, skin.faces)
    _, firsts, numbers = np.unique(pieces, return_index=True, return_inverse=True)
    is_socketed &= bones == bones[firsts][numbers]
    is_socketed = ~np.isin(pieces, pieces[~is_socketed])
    return {bone: np.flatnonzero(is_socketed & (bones == bone)) for bone in np.unique(bones[is_socketed]).tolist()}


def _has_gear(skeleton: Skeleton, skin: Skin, side: str) -> bool:
    """Tell whether the skin of one hand reaches far from its bones, or has a separate rigid piece that it holds."""
    joints = skeleton.hand_joints(side)
    weights = skin.weights[:, joints].toarray()
    faces = skin.faces[(weights.sum(axis=1) > 0.5)[skin.faces].all(axis=1)]
    used, faces = np.unique(faces, return_inverse=True)
    points = rotations.transform(rotations.inverse(skeleton.rest[joints[0]]), skin.vertices[used])
    if not len(points):
        return False
    if len(joints) == 1:  # with no fingers to measure by, only what is longer than any hand can be told
        extents = np.ptp(points, axis=0)
        is_fist = extents.min() > FIST_ROUNDNESS * extents.max() and length(points).max() < MAX_FIST * skeleton.size
        return bool(length(points).max() > MAX_HAND_LENGTH * skeleton.size and not is_fist)
    bones = _bones(skeleton, joints)
    hand_length = float(length(bones[:, 1]).max())
    points, bones = points / hand_length, bones / hand_length
    distances = _distances(points, bones)
    if ((distances > WELDED_GEAR_DISTANCE) & (points[:, 2] > CUFF)).any():
        return True
    pieces = connected_pieces(points * hand_length / skeleton.size, faces.reshape(-1, 3))
    order = np.argsort(pieces, kind="stable")
    for piece in np.split(order, np.flatnonzero(np.diff(pieces[order])) + 1):
        low = points[piece].min(axis=0)
        high = points[piece].max(axis=0)
        if (
            (high - low).max() > MIN_GEAR_SIZE
            and high[2] > CUFF
            and weights[used[piece]].mean(axis=0).max() > RIGID_WEIGHT
        ):
            middle = (low + high) / 2
            is_in_palm = MIRRORS[side] * middle[0] > 0 and _distances(middle[None], bones)[0] > PALM_GEAR_DISTANCE
            if is_in_palm or distances[piece].max() > LOOSE_GEAR_DISTANCE:
                return True
    return False


def _bones(skeleton: Skeleton, joints: list[int]) -> Floats:
    """Return the (n, 2, 3) ends of a hand's bones in its frame. A last phalanx is as long as the one before it."""
    frames = rotations.compose(rotations.inverse(skeleton.rest[joints[0]]), skeleton.rest)
    parents = skeleton.parents[joints[1:]]
    bones = [(frames[parent, :, 3], frames[joint, :, 3]) for parent, joint in zip(parents, joints[1:], strict=True)]
    for joint in np.setdiff1d(joints[1:], parents):
        reach = length(frames[joint, :, 3] - frames[skeleton.parents[joint], :, 3])
        bones.append((frames[joint, :, 3], rotations.transform(frames[joint], reach * Z)))
    return np.array(bones)


def _distances(points: Floats, bones: Floats) -> Floats:
    """Return the distance from each point to the nearest of some bones."""
    nearest = np.full(len(points), np.inf)
    for start, end in bones:
        along = end - start
        shares = np.clip((points - start) @ along / (along @ along + 1e-12), 0, 1)
        nearest = np.minimum(nearest, length(points - start - np.outer(shares, along)))
    return nearest
