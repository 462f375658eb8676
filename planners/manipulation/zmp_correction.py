"""Keep a movement's zero-moment point (ZMP) over the feet, by shifting the pelvis during the movement."""

import numpy as np

from ..arrays import Floats
from ..body.dynamics import GRAVITY, wrenches_of
from ..body.kinematics import pose
from ..body.space import BodySpace
from ..body.stance import FEET
from ..geometry.world import Scenery, World
from ..motion.contact_ik import with_contacts_met
from ..motion.motion import Motion
from ..motion.verify import first_collision
from ..progress import Progress
from ..repeatable import power

ZMP_TOLERANCE = 0.005  # metres in an adult by which the ZMP may pass the edge of the support polygon (tuned)
ZMP_MARGIN = 0.01  # metres in an adult inside that edge to which the ZMP is drawn back (tuned)
MAX_PELVIS_SHIFT = 0.05  # metres in an adult (tuned)
CENTRE_OF_MASS_SHARE = 0.8  # share of the pelvis' shift by which the centre of mass moves (tuned)


def zmp_corrected(
    space: BodySpace, channels: Floats, scenery: Scenery, interval: float, progress: Progress
) -> tuple[Floats, float]:
    """Return the balanced frames for some channels, and the metres by which the ZMP still exceeds its tolerance.

    The first and last poses stay as they are. The shift is left out if it would take the body into the scenery.
    """
    skeleton = space.body.skeleton

    def posed(channels: Floats) -> Floats:
        return with_contacts_met(skeleton, pose(space.stance.linkage, channels), space.body.holds)

    frames = posed(channels)
    support = space.balance.support
    # A seated body has no support polygon, and a very short motion has no keys to shift.
    if not len(support) or len(frames) < 5:
        return frames, 0.0
    overhang, height = _overhang(space, frames, interval)
    if overhang.max() > ZMP_TOLERANCE * space.size:
        shifted = channels.copy()
        shifted[:, :2] += _shift(space, overhang, height, interval) @ space.stance.heading[:2, :2]
        better = Motion(posed(shifted), skeleton.parents, interval)
        less = _overhang(space, better.frames, interval)[0]
        if less.max() < overhang.max() and not first_collision(space, World(scenery), better, progress):
            frames = better.frames
            overhang = less
    return frames, max(float(overhang.max()) - ZMP_TOLERANCE * space.size, 0.0)


def _overhang(space: BodySpace, frames: Floats, interval: float) -> tuple[Floats, float]:
    """Return the (keys, edges) metres that the ZMP lies past each support edge, and the centre of mass's height."""
    body = space.body
    support = space.balance.support
    ground = frames[0, FEET, 2, 3].min() + body.shapes.feet["L"][:, 2].min()
    wrenches = wrenches_of(body.skeleton, body.inertia, frames, interval, interval)
    points = wrenches.zero_moment_points(ground)[:, :2]
    points = np.where(np.isfinite(points), points, wrenches.centres[:, :2])
    overhang = points @ support[:, :2].T + support[:, 2]
    # No shift during the movement can remove the overhang that its first or last pose has when standing still.
    standing = (wrenches.centres[[0, -1], :2] @ support[:, :2].T + support[:, 2]).max(axis=0)
    return overhang - standing.clip(0), float(wrenches.centres[:, 2].mean() - ground)


def _shift(space: BodySpace, overhang: Floats, height: float, interval: float) -> Floats:
    """Return the pelvis' (keys, 2) level shift in the world that draws the ZMP back inside the support polygon.

    The shift is a least-squares sum of three smooth bumps, with the body modelled as a cart on a table (Kajita and
    others, 2003).
    """
    phases = np.linspace(0, np.pi, len(overhang))[:, None]
    bumps = power(np.sin(phases), 3) * np.cos(phases * np.arange(3))
    bends = np.pad(np.diff(bumps, 2, axis=0), ((1, 1), (0, 0))) / interval**2
    effects = np.einsum(
        "kb,ed->kebd", CENTRE_OF_MASS_SHARE * (bumps - height / GRAVITY * bends), space.balance.support[:, :2]
    )
    effects = effects.reshape(overhang.size, -1)
    excess = overhang.ravel() + ZMP_MARGIN * space.size
    amounts = np.zeros(effects.shape[1])
    is_over = np.zeros(overhang.size, bool)
    for _ in range(4):
        is_over |= excess + effects @ amounts > 0
        slopes = effects[is_over]
        amounts = -np.linalg.solve(slopes.T @ slopes + 0.5 * np.eye(len(amounts)), slopes.T @ excess[is_over])
    shift = bumps @ amounts.reshape(-1, 2)
    return shift * min(MAX_PELVIS_SHIFT * space.size / (np.hypot(*shift.T).max() + 1e-12), 1)
