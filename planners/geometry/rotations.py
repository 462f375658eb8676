"""Vectors, rotations and rigid frames, on stacks of any shape.

A rotation matrix is (..., 3, 3). A *frame* is a (..., 3, 4) rigid transform: three columns of rotation, and then the
origin. Quaternions are (w, x, y, z), and angles are in radians.
"""

import numpy as np
from numpy.typing import ArrayLike
from scipy.spatial.transform import Rotation

from ..arrays import Floats
from ..repeatable import arctan2

X, Y, Z = np.eye(3)


def length(vectors: ArrayLike) -> Floats:
    """Return the Euclidean length of each vector along the last axis."""
    v = np.asarray(vectors)
    return np.sqrt(np.einsum("...k,...k->...", v, v))


def distances_along(points: Floats) -> Floats:
    """Return the arc length of a polyline at each of its points, starting from zero."""
    return np.append(0, length(np.diff(points, axis=0)).cumsum())


def unit(vectors: ArrayLike) -> Floats:
    """Return the vectors scaled to length one. A zero vector stays zero."""
    return np.asarray(vectors) / np.maximum(length(vectors), np.float64(1e-300))[..., None]


def cross(a: Floats, b: Floats) -> Floats:
    """Return the cross products. On small stacks this is quicker than `np.cross`, whose set-up is slow."""
    x = a[..., 1] * b[..., 2] - a[..., 2] * b[..., 1]
    y = a[..., 2] * b[..., 0] - a[..., 0] * b[..., 2]
    z = a[..., 0] * b[..., 1] - a[..., 1] * b[..., 0]
    return np.stack([x, y, z], axis=-1)


def reject(vectors: Floats, axis: Floats) -> Floats:
    """Return the part of each vector that is perpendicular to a unit axis."""
    return vectors - axis * (vectors * axis).sum(axis=-1, keepdims=True)


def angle_between(a: Floats, b: Floats) -> Floats:
    """Return the angles from 0 to pi between vectors of any length."""
    return arctan2(length(cross(a, b)), (a * b).sum(axis=-1))


def transposed(matrices: Floats) -> Floats:
    """Return each matrix of a stack transposed."""
    return np.swapaxes(matrices, -1, -2)


def rotate(matrices: Floats, vectors: Floats) -> Floats:
    """Return the vectors multiplied by the upper left 3x3 part of some matrices or frames."""
    return np.einsum("...ij,...j->...i", matrices[..., :3, :3], vectors)


def from_vector(vectors: ArrayLike) -> Floats:
    """Return the rotation matrices of rotation vectors, each of which is an axis times an angle."""
    v = np.array(vectors, float)
    return Rotation.from_rotvec(v.reshape(-1, 3)).as_matrix().reshape(*v.shape[:-1], 3, 3)


def to_vector(matrices: Floats) -> Floats:
    """Return the rotation vectors, no longer than pi, of rotation matrices or frames."""
    q = to_quaternion(matrices)
    return 2 * arctan2(length(q[..., 1:]), q[..., 0])[..., None] * unit(q[..., 1:])


def to_quaternion(matrices: Floats) -> Floats:
    """Return the unit quaternions, with w >= 0, of rotation matrices or frames."""
    (a, b, c), (d, e, f), (g, h, i) = matrices[..., :3, :3].reshape(-1, 3, 3).transpose(1, 2, 0)
    # Each row is the quaternion times one of its own parts; the row of the largest part is well conditioned.
    rows = np.array(
        [
            [1 + a + e + i, h - f, c - g, d - b],
            [h - f, 1 + a - e - i, b + d, c + g],
            [c - g, b + d, 1 - a + e - i, f + h],
            [d - b, c + g, f + h, 1 - a - e + i],
        ]
    )
    q = unit(rows[rows.diagonal().argmax(axis=1), :, np.arange(len(a))])
    return np.where(q[:, :1] < 0, -q, q).reshape(*matrices.shape[:-2], 4)


def from_quaternion(quaternions: Floats) -> Floats:
    """Return the rotation matrices of quaternions, which need not have unit length."""
    flat = quaternions.reshape(-1, 4)[:, [1, 2, 3, 0]]
    return Rotation.from_quat(flat).as_matrix().reshape(*quaternions.shape[:-1], 3, 3)


def continuous(quaternions: Floats) -> Floats:
    """Return the same rotations, signed so that neighbours along the first axis lie in one hemisphere."""
    flips = np.where((quaternions[1:] * quaternions[:-1]).sum(axis=-1) < 0, -1.0, 1.0)
    return np.concatenate([quaternions[:1], quaternions[1:] * np.cumprod(flips, axis=0)[..., None]])


def shortest_arc(start: Floats, end: Floats) -> Floats:
    """Return the smallest rotation that turns the direction `start` into the direction `end`."""
    axis = cross(start, end)
    spare = cross(start, np.where(np.abs(start[..., :1]) < 0.7 * length(start)[..., None], X, Y))
    axis = np.where((length(axis) > 1e-12)[..., None], axis, spare)
    return from_vector(unit(axis) * angle_between(start, end)[..., None])


def from_axes(z: Floats, y: Floats) -> Floats:
    """Return the rotation whose third axis is along `z`, and whose second is as near `y` as it can be."""
    z = unit(z)
    y = unit(reject(y, z))
    return np.stack([cross(y, z), y, np.broadcast_to(z, y.shape)], axis=-1)


def nearest_rotation(matrices: Floats) -> Floats:
    """Return the rotations that are nearest to matrices which may also scale or shear."""
    linear = matrices[..., :3, :3]
    scaled = linear / np.maximum(length(transposed(linear)), 1e-300)[..., None, :]
    error = transposed(scaled) @ scaled - np.eye(3)
    if (
        np.abs(error).max(initial=0) < 1e-4
        and (length(cross(scaled[..., 0], scaled[..., 1]) - scaled[..., 2]) < 1).all()
    ):
        return scaled - 0.5 * scaled @ error  # only rounding is left, which one Newton step takes out
    u, _, vt = np.linalg.svd(linear)
    u[..., 2] *= np.sign(np.linalg.det(u @ vt))[..., None]
    return u @ vt


def frame(rotation: Floats, origin: ArrayLike) -> Floats:
    """Return the frames that have some rotations and origins."""
    return np.concatenate([rotation, np.asarray(origin, float)[..., None]], axis=-1)


def about(rotation: Floats, pivot: Floats) -> Floats:
    """Return the rigid moves that turn the world by (..., 3, 3) rotations about (..., 3) points."""
    return frame(rotation, pivot - rotate(rotation, pivot))


def transform(frames: Floats, points: Floats) -> Floats:
    """Transform points from frames into the frames' parent space. Affine 4x4 matrices are accepted too."""
    if frames.ndim == 2:
        return points @ frames[:3, :3].T + frames[:3, 3]
    return rotate(frames, points) + frames[..., :3, 3]


def compose(outer: Floats, inner: Floats) -> Floats:
    """Return the product of two frames: `inner`, which is given in `outer`, in the parent space of `outer`."""
    product = outer[..., :3, :3] @ inner[..., :3, :]
    product[..., 3] += outer[..., :3, 3]
    return product


def inverse(frames: Floats) -> Floats:
    """Return the inverses of rigid frames."""
    back = transposed(frames[..., :3])
    return frame(back, -rotate(back, frames[..., 3]))


def affine_inverse(matrices: Floats) -> Floats:
    """Return the inverses of affine 4x4 matrices. A singular matrix gives a zero transform in place of an error."""
    x, y, z = (matrices[..., :3, k] for k in range(3))
    rows = np.stack([cross(y, z), cross(z, x), cross(x, y)], axis=-2)
    volume = (rows[..., 0, :] * x).sum(axis=-1)[..., None, None]
    back = np.divide(rows, volume, out=np.zeros_like(rows), where=volume != 0)
    return to_4x4(frame(back, -rotate(back, matrices[..., :3, 3])))


def nearest_rigid(transforms: Floats, point: Floats) -> Floats:
    """Return the rigid frames that are nearest to some affine transforms, and agree with them at one point."""
    turns = nearest_rotation(transforms)
    return frame(turns, transform(transforms, point) - turns @ point)


def to_4x4(frames: Floats) -> Floats:
    """Return frames as homogeneous 4x4 matrices."""
    last = np.broadcast_to([0.0, 0.0, 0.0, 1.0], (*frames.shape[:-2], 1, 4))
    return np.concatenate([frames, last], axis=-2)


def subdivided(frames: Floats, parts: int) -> Floats:
    """Return (keys, 3, 4) frames with each interval divided into `parts`, by lerp of origins and slerp of rotations."""
    shares = (np.arange(parts) / parts)[:, None]
    turns = to_vector(frames[1:, :, :3] @ transposed(frames[:-1, :, :3]))
    origins = frames[:-1, None, :, 3] + shares * np.diff(frames[..., 3], axis=0)[:, None]
    steps = frame(from_vector(shares * turns[:, None]) @ frames[:-1, None, :, :3], origins)
    return np.concatenate([steps.reshape(-1, 3, 4), frames[-1:]])
