"""A body's space, sampled where one reach is likely to pass: near its ends, with the arms drawn in.

The figures were fitted by an evolution strategy to need the fewest checks, on reaches into furniture by two rigs.
"""

from collections.abc import Collection
from functools import cache

import numpy as np

from ..arrays import Floats, Ints
from ..body.coordinates import ARM, ARM_IK, NAMES, indices, table
from ..body.roles import SIDES
from ..body.sampling import AT_EASE, steadied
from ..body.space import BodySpace

AT_AN_END = 0.6  # the share of samples that begin as the start or a goal, and not as a blend of the two
STRAIGHTEN, UPRIGHT = 0.43, AT_EASE + table({"hip_lean": -0.4, "spine_lean": -0.4})  # the most, and toward what
LEAST_TUCK, TUCKED_ELBOW = 0.55, 2.5
TUCKED = {"clavicle_forward": -0.45, "shoulder_forward": 0.15, "shoulder_down": -0.35, "shoulder_twist": 0.65}
FOLLOW, FOLLOW_SPREAD = 1.15, 0.65  # how far the upper arm swings back for each radian that the elbow bends
TRUNK_SPREAD = {"shift_left": 0.012, "shift_back": 0.012, "knee": 0.03, "hip_lean": 0.02, "hip_turn": 0.035}
TRUNK_SPREAD |= {"spine_lean": 0.025, "spine_bend": 0.025, "spine_turn": 0.035}
ARM_SPREAD = {"clavicle_forward": 0.1, "clavicle_down": 0.1, "shoulder_forward": 0.08, "shoulder_down": 0.08}
ARM_SPREAD |= {"shoulder_twist": 0.5, "elbow": 0.08, "forearm_twist": 0.15, "wrist_side": 0.15, "wrist_bend": 0.15}
DRAWN_IN, RAISED, LOAD_SPREAD = 0.32, 0.03, 0.045  # metres in an adult, for what a hand holds
# A reach that is not solved by these many samples is an unusual one, and gets wider ones.
PATIENCE, WIDER, ANYWHERE = 64, 0.1, 0.25

_POSTURE = table(dict.fromkeys(set(TRUNK_SPREAD) - {"knee"}, STRAIGHTEN))


class FocusedSpace:
    """A `Space` for the searches of one reach."""

    def __init__(self, space: BodySpace, goals: Floats, busy: Collection[str]) -> None:
        self.embed, self.is_valid, self.free_share = space.embed_travel, space.is_valid, space.free_share
        self._space, self._spans, self._busy = space, goals - space.start, tuple(side for side in SIDES if side in busy)
        self._drawn, self._postures = 0, goals[:0]

    def sample(self, rng: np.random.Generator, count: int) -> Floats:
        """Arms are tucked in, as when a hand leaves a shelf, by a first-order rule that is far cheaper than IK."""
        space, is_usual = self._space, self._drawn < PATIENCE
        sides = self._busy if is_usual or rng.random() < 0.7 else SIDES
        (forward, down, twist, elbow), tucked, spread = _arms(sides)
        self._drawn += count
        luck, noise = rng.random((count, 5)), rng.standard_normal((count, len(NAMES) + 2))
        shares = np.clip((luck[:, :1] - AT_AN_END / 2) / (1 - AT_AN_END), 0, 1)
        q = space.start + shares * self._spans[(luck[:, 1] * len(self._spans)).astype(int)]
        q += luck[:, 2:3] * _POSTURE * (UPRIGHT - q)
        carried = q.copy()
        least = LEAST_TUCK if is_usual else 0.0
        tuck = least + (1 - least) * luck[:, 3 : 3 + len(sides)]
        bend = tuck * (TUCKED_ELBOW - q[:, elbow])
        swing, hinge = bend * (FOLLOW + FOLLOW_SPREAD * noise[:, : len(sides)]), q[:, twist]
        q[:, elbow] += bend
        q[:, forward] -= swing * np.cos(hinge)
        q[:, down] -= swing * np.sin(hinge)
        q += tuck @ tucked + noise[:, 2:] * spread
        if not is_usual:
            q += rng.standard_normal(q.shape) * (
                WIDER * rng.random((count, 1)) / self.embed(np.ones(len(NAMES))).clip(0.3)
            )
            anywhere = np.flatnonzero(rng.random(count) < ANYWHERE)
            q[anywhere] = self._anywhere(rng, len(anywhere))
        q = space.coordinates.clamp(q)
        return self._carried(q, carried, rng, is_usual) if space.body.loads else q

    def _carried(self, q: Floats, untucked: Floats, rng: np.random.Generator, is_usual: bool) -> Floats:
        """A tuck would tip a load, so that is drawn in toward the body by IK."""
        space, count = self._space, len(q)
        for side in (side for load in space.body.loads for side in load.sides):
            q[:, indices(ARM, side)] = untucked[:, indices(ARM, side)]
        drawn = np.outer(rng.uniform(0, DRAWN_IN, count), space.stance.heading[:, 1]) + np.array([0, 0, RAISED])
        shifts = drawn + rng.standard_normal((count, 3)) * LOAD_SPREAD * (1 if is_usual else 2.5)
        return steadied(space, q, space.size * shifts)

    def _anywhere(self, rng: np.random.Generator, count: int) -> Floats:
        """Samples of the whole space, which keep the search complete. They are cheap only in large batches."""
        if count > len(self._postures):
            self._postures = self._space.sample(rng, max(count, 128))
        taken, self._postures = self._postures[:count], self._postures[count:]
        return taken


@cache
def _arms(sides: tuple[str, ...]) -> tuple[Ints, Floats, Floats]:
    """For some arms: the coordinates of their shoulders and elbows, their tucked offsets, and the spread of all."""
    columns = np.array([indices(ARM_IK[:4], side) for side in sides], int).reshape(-1, 4).T
    tucked = np.array([table(TUCKED, side) for side in sides]).reshape(-1, len(NAMES))
    return columns, tucked, table(TRUNK_SPREAD) + sum(table(ARM_SPREAD, side) for side in sides)
