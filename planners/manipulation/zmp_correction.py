"""Keep a movement's zero-moment point over the feet, by shifting the pelvis on the way."""

import numpy as np

from ..arrays import Floats
from ..body.dynamics import GRAVITY, wrenches_of
from ..body.kinematics import pose
from ..body.load import closed
from ..body.space import BodySpace
from ..body.stance import FEET
from ..geometry.world import Scenery, World
from ..motion.motion import Motion
from ..motion.verify import first_collision
from ..progress import Progress
from ..repeatable import power

TOLERATED = 0.005  # metres in an adult by which it may pass the edge of the soles
INSIDE, MOST_SHIFT = 0.01, 0.05  # to which it is drawn back, and the furthest that the pelvis goes for that
FOLLOWING = 0.8  # the share of the pelvis' way that the centre of mass goes


def poised(
    space: BodySpace, channels: Floats, scenery: Scenery, interval: float, progress: Progress
) -> tuple[Floats, float]:
    """The frames for some channels, with the same ends, and how far past what is tolerated the point still goes.

    The shift is left out where it would take the body into the scenery.
    """
    skeleton = space.body.skeleton

    def posed(channels: Floats) -> Floats:
        return closed(skeleton, space.body.loads, pose(space.stance.linkage, channels))

    frames, support = posed(channels), space.balance.support
    if not len(support) or len(frames) < 5:  # it sits
        return frames, 0.0
    overhang, height = _overhang(space, frames, interval)
    if overhang.max() > TOLERATED * space.size:
        shifted = channels.copy()
        shifted[:, :2] += _shift(space, overhang, height, interval) @ space.stance.heading[:2, :2]
        better = Motion(posed(shifted), skeleton.parents, interval)
        less = _overhang(space, better.frames, interval)[0]
        if less.max() < overhang.max() and not first_collision(space, World(scenery), better, progress):
            frames, overhang = better.frames, less
    return frames, max(float(overhang.max()) - TOLERATED * space.size, 0.0)


def _overhang(space: BodySpace, frames: Floats, interval: float) -> tuple[Floats, float]:
    """(keys, edges) metres by which it lies past each edge, and the height of the centre of mass."""
    body, support = space.body, space.balance.support
    ground = frames[0, FEET, 2, 3].min() + body.shapes.feet["L"][:, 2].min()
    wrenches = wrenches_of(body.skeleton, body.inertia, frames, interval, interval)
    points = wrenches.zero_moment_points(ground)[:, :2]
    points = np.where(np.isfinite(points), points, wrenches.centres[:, :2])
    overhang = points @ support[:, :2].T + support[:, 2]
    # What its ends overhang as they stand is beyond the help of anything between them.
    standing = (wrenches.centres[[0, -1], :2] @ support[:, :2].T + support[:, 2]).max(axis=0)
    return overhang - standing.clip(0), float(wrenches.centres[:, 2].mean() - ground)


def _shift(space: BodySpace, overhang: Floats, height: float, interval: float) -> Floats:
    """(keys, 2) in the world: least squares on a few bumps, with the body as a cart on a table (Kajita, 2003)."""
    phases = np.linspace(0, np.pi, len(overhang))[:, None]
    bumps = power(np.sin(phases), 3) * np.cos(phases * np.arange(3))
    bends = np.pad(np.diff(bumps, 2, axis=0), ((1, 1), (0, 0))) / interval**2
    effects = np.einsum("kb,ed->kebd", FOLLOWING * (bumps - height / GRAVITY * bends), space.balance.support[:, :2])
    effects, excess = effects.reshape(overhang.size, -1), overhang.ravel() + INSIDE * space.size
    amounts, is_over = np.zeros(effects.shape[1]), np.zeros(overhang.size, bool)
    for _ in range(4):
        is_over |= excess + effects @ amounts > 0
        slopes = effects[is_over]
        amounts = -np.linalg.solve(slopes.T @ slopes + 0.5 * np.eye(len(amounts)), slopes.T @ excess[is_over])
    shift = bumps @ amounts.reshape(-1, 2)
    return shift * min(MOST_SHIFT * space.size / (np.hypot(*shift.T).max() + 1e-12), 1)
