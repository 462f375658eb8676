"""Read how a character stands, or is already stepping, as a walk begins."""

from dataclasses import dataclass

import numpy as np

from ..arrays import Floats
from ..body.stance import FEET
from ..errors import PlanError
from ..geometry.floors import ground_hits
from ..geometry.rotations import Z, length, unit
from ..geometry.tree import TriangleTree
from ..geometry.yaws import ahead_of, wrapped, yaw_matrix
from ..repeatable import arctan2
from .feet import SwingingFoot
from .footholds import try_footholds
from .footprints import Footprints
from .sagging import sole_heights
from .walker import BodyMeasures

ON_GROUND_HEIGHT = 0.03  # metres in an adult; a higher sole counts as lifted (tuned)
MAX_STANDING_HEIGHT = 0.12  # metres in an adult that a still character's lower sole may be above the ground (tuned)
MAX_FLIGHT_HEIGHT = 0.45  # metres in an adult that a moving character's lower sole may be above the ground (tuned)
SWING_SPEED = 0.45  # m/s in an adult; a faster foot counts as lifted (tuned)
STIRRING_SPEED = 0.4  # m/s in an adult of any joint, above which a standing body is in a movement (tuned)


@dataclass(frozen=True, eq=False)
class InitialStance:
    """The pose and the feet's contacts with which a walk begins. Arrays over the feet have the left first."""

    frames: Floats  # (joints, 3, 4) in the world
    previous: Floats | None  # the frames one key earlier, if the character is moving
    points: Floats  # (2, 3) footprints that the feet stand on, or are over
    yaws: Floats  # (2,) radians
    normals: Floats  # (2, 3) of the ground
    pitches: Floats  # (2,) radians from the ground's plane
    depths: Floats  # (2,) metres by which the soles' skin is under the footprints
    swinging: int | None  # the side of a foot that is in the air
    velocities: Floats  # (joints, 3) m/s

    @property
    def position(self) -> Floats:
        """The point of the ground under the body: between the feet, or under the pelvis in mid-stride."""
        return (
            self.points.mean(axis=0)
            if self.swinging is None
            else self.points[1 - self.swinging] * Z + self.frames[0, :, 3] * (1, 1, 0)
        )

    @property
    def yaw(self) -> float:
        """The mean direction of the feet, in radians."""
        return float(self.yaws[0] + wrapped(self.yaws[1] - self.yaws[0]) / 2)

    @property
    def speed(self) -> float:
        """The pelvis' forward speed in m/s, which is never negative."""
        return max(float(self.velocities[0] @ ahead_of(self.yaw)), 0.0)

    def is_stirring(self, time_scale: float) -> bool:
        """Tell whether the body stands on both feet but is in the midst of a movement, such as rising."""
        return self.swinging is None and float(length(self.velocities).max()) > STIRRING_SPEED * time_scale

    @property
    def swinging_foot(self) -> SwingingFoot | None:
        """The foot that is in the air, if one is."""
        joint = FEET[self.swinging or 0]
        return None if self.swinging is None else SwingingFoot(self.frames[joint, :, 3], self.velocities[joint])

    def followed_by(
        self, sides: Floats, points: Floats, yaws: Floats, normals: Floats, lands: Floats, lifts: Floats
    ) -> Footprints:
        """Return the two footprints of this stance, followed by the given ones. The foot that moves first leads."""
        order = np.array([0, 1]) if len(sides) and sides[0] == 0 else np.array([1, 0])
        starting = order, self.points[order], self.yaws[order], self.normals[order], (0, 0), (0, 0)
        given = sides, points, yaws, normals, lands, lifts
        return Footprints(
            *(
                np.concatenate([first, np.asarray(rest, np.asarray(first).dtype)])
                for first, rest in zip(starting, given, strict=True)
            )
        )


def read_initial_stance(
    tree: TriangleTree, measures: BodyMeasures, frames: Floats, previous: Floats | None, interval: float
) -> InitialStance:
    """Return the stance of a pose on the ground in `tree`. Refuse a pose that is too far above the ground."""
    size = measures.size
    velocities = np.zeros((len(frames), 3)) if previous is None else (frames - previous)[..., 3] / interval
    axes = np.array([frames[joint, :, :3] @ foot.splay.T for joint, foot in zip(FEET, measures.feet, strict=True)])
    yaws = arctan2(axes[:, 1, 0], axes[:, 0, 0])
    ankles = frames[FEET, :, 3]
    normals = np.array([Z, Z])
    points = ankles
    # The pitch is measured from the ground's slope, and the ground is found from the pitch, so iterate.
    for _ in range(2):
        flat = yaw_matrix(yaws)
        flat[..., 1] = unit(flat[..., 1] - Z * (flat[..., 1] * normals).sum(axis=1, keepdims=True) / normals[:, 2:])
        pitches = arctan2((axes[..., 1] * normals).sum(axis=1), (axes[..., 1] * flat[..., 1]).sum(axis=1))
        flat[..., 2] = normals
        ankle_offsets = [
            turn @ foot.ankle_at(pitch) for turn, foot, pitch in zip(flat, measures.feet, pitches, strict=True)
        ]
        soles = ankles - np.array(ankle_offsets)
        footholds = try_footholds(tree, measures, np.arange(2), soles - 0.25 * size * Z, yaws)
        below = ground_hits(tree, soles + 0.05 * size * Z, soles - 2 * MAX_FLIGHT_HEIGHT * size * Z, size).point
        rises = footholds.points[:, 2] - soles[:, 2]
        is_held = np.abs(rises) < np.minimum(np.abs(below[:, 2] - soles[:, 2]) + 0.01 * size, 0.2 * size)
        is_held |= (rises > 0) & (rises < ON_GROUND_HEIGHT * size)  # partly sunk, as in the edge of a rug
        points = np.where(is_held[:, None], footholds.points, below)
        normals = np.where(is_held[:, None], footholds.normals, Z)
    heights = soles[:, 2] - points[:, 2]
    speeds = length(velocities[FEET, :2])
    if heights.min() > (MAX_STANDING_HEIGHT if previous is None else MAX_FLIGHT_HEIGHT) * size:
        amount = f"{heights.min():.2f} m" if heights.min() < 1.9 * MAX_FLIGHT_HEIGHT * size else "far"
        raise PlanError(
            "start_blocked",
            f"The feet are {amount} above the ground. Put the character down on it, or start where it stands.",
            soles[heights.argmin()],
        )
    # A heel that is rising moves the ankle, though the foot stands.
    lifted = (heights - min(heights.min(), MAX_STANDING_HEIGHT * size)) / (ON_GROUND_HEIGHT * size)
    lifted += speeds / (SWING_SPEED * size**0.5) / (1 + 4 * np.sin(pitches).clip(min=0) * (heights < 0.005 * size))
    swinging = int(lifted.argmax()) if lifted.max() > 1 else None
    if swinging is not None and heights[swinging] > MAX_FLIGHT_HEIGHT * size:
        points[swinging, 2] = points[1 - swinging, 2]
    depths = -np.concatenate([sole_heights(measures, s, frames[None], points[[s]], normals[[s]]) for s in range(2)])
    return InitialStance(frames, previous, points, yaws, normals, pitches, depths, swinging, velocities)
