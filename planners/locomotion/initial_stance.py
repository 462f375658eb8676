"""How a character stands, or is already stepping, as a walk begins."""

from dataclasses import dataclass

import numpy as np

from ..arrays import Floats
from ..body.stance import FEET
from ..errors import PlanError
from ..geometry.floors import ground_hits
from ..geometry.rotations import Z, length, unit
from ..geometry.tree import TriangleTree
from ..geometry.yaws import ahead_of, turned, wrapped
from ..repeatable import arctan2
from .feet import SwingingFoot
from .footholds import try_footholds
from .footprints import Footprints
from .sagging import sole_heights
from .walker import BodyMeasures

# Metres in an adult, and m/s.
ON_THE_GROUND, FLOATING, FLYING = 0.03, 0.12, 0.45
MOVING = 0.45


@dataclass(frozen=True, eq=False)
class InitialStance:
    """Arrays over the feet have the left first."""

    frames: Floats
    previous: Floats | None  # one key earlier
    points: Floats  # the footprints that the feet stand on, or are over
    yaws: Floats
    normals: Floats
    pitches: Floats
    depths: Floats  # of the soles' skin under their footprints
    swinging: int | None  # the side of a foot that is in the air
    velocities: Floats  # (joints, 3)

    @property
    def place(self) -> Floats:
        return (
            self.points.mean(axis=0)
            if self.swinging is None
            else self.points[1 - self.swinging] * Z + self.frames[0, :, 3] * (1, 1, 0)
        )

    @property
    def yaw(self) -> float:
        return float(self.yaws[0] + wrapped(self.yaws[1] - self.yaws[0]) / 2)

    @property
    def speed(self) -> float:
        return max(float(self.velocities[0] @ ahead_of(self.yaw)), 0.0)

    @property
    def aloft(self) -> SwingingFoot | None:
        joint = FEET[self.swinging or 0]
        return None if self.swinging is None else SwingingFoot(self.frames[joint, :, 3], self.velocities[joint])

    def before(
        self, sides: Floats, points: Floats, yaws: Floats, normals: Floats, lands: Floats, lifts: Floats
    ) -> Footprints:
        """Some footprints, after the two from which they start."""
        order = np.array([0, 1]) if len(sides) and sides[0] == 0 else np.array([1, 0])
        starting = order, self.points[order], self.yaws[order], self.normals[order], (0, 0), (0, 0)
        given = sides, points, yaws, normals, lands, lifts
        return Footprints(
            *(
                np.concatenate([first, np.asarray(rest, np.asarray(first).dtype)])
                for first, rest in zip(starting, given, strict=True)
            )
        )


def read_outset(
    tree: TriangleTree, build: BodyMeasures, frames: Floats, previous: Floats | None, interval: float
) -> InitialStance:
    size = build.size
    velocities = np.zeros((len(frames), 3)) if previous is None else (frames - previous)[..., 3] / interval
    axes = np.array([frames[joint, :, :3] @ foot.splay.T for joint, foot in zip(FEET, build.feet, strict=True)])
    yaws, ankles = arctan2(axes[:, 1, 0], axes[:, 0, 0]), frames[FEET, :, 3]
    normals, points = np.array([Z, Z]), ankles
    for _ in range(2):  # the pitch is from the ground's slope, and the ground is found from the pitch
        flat = turned(yaws)
        flat[..., 1] = unit(flat[..., 1] - Z * (flat[..., 1] * normals).sum(axis=1, keepdims=True) / normals[:, 2:])
        pitches = arctan2((axes[..., 1] * normals).sum(axis=1), (axes[..., 1] * flat[..., 1]).sum(axis=1))
        flat[..., 2] = normals
        soles = ankles - np.array(
            [turn @ foot.ankle_at(pitch) for turn, foot, pitch in zip(flat, build.feet, pitches, strict=True)]
        )
        holds = try_footholds(tree, build, np.arange(2), soles - 0.25 * size * Z, yaws)
        below = ground_hits(tree, soles + 0.05 * size * Z, soles - 2 * FLYING * size * Z, size).point
        rises = holds.points[:, 2] - soles[:, 2]
        is_held = np.abs(rises) < np.minimum(np.abs(below[:, 2] - soles[:, 2]) + 0.01 * size, 0.2 * size)
        is_held |= (rises > 0) & (rises < ON_THE_GROUND * size)  # it is partly sunk, as in the edge of a rug
        points, normals = np.where(is_held[:, None], holds.points, below), np.where(is_held[:, None], holds.normals, Z)
    heights, speeds = soles[:, 2] - points[:, 2], length(velocities[FEET, :2])
    if heights.min() > (FLOATING if previous is None else FLYING) * size:
        amount = f"{heights.min():.2f} m" if heights.min() < 1.9 * FLYING * size else "far"
        raise PlanError(
            "start_blocked",
            f"The feet are {amount} above the ground. Put the character down on it, or start where it stands.",
            soles[heights.argmin()],
        )
    # A heel that is rising moves the ankle, though the foot stands.
    lifted = (heights - min(heights.min(), FLOATING * size)) / (ON_THE_GROUND * size)
    lifted += speeds / (MOVING * size**0.5) / (1 + 4 * np.sin(pitches).clip(min=0) * (heights < 0.005 * size))
    swinging = int(lifted.argmax()) if lifted.max() > 1 else None
    if swinging is not None and heights[swinging] > FLYING * size:
        points[swinging, 2] = points[1 - swinging, 2]
    depths = -np.concatenate([sole_heights(build, s, frames[None], points[[s]], normals[[s]]) for s in range(2)])
    return InitialStance(frames, previous, points, yaws, normals, pitches, depths, swinging, velocities)
