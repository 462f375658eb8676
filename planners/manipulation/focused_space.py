"""Sample a body's space where one reach is likely to pass: near its ends, with the arms drawn in.

The constants were fitted by an evolution strategy to need the fewest checks, on reaches into furniture by two rigs.
"""

from collections.abc import Collection
from functools import cache

import numpy as np

from ..arrays import Floats, Ints
from ..body.coordinates import ARM, ARM_IK, LEGWORK, NAMES, indices, table
from ..body.roles import SIDES
from ..body.sampling import RELAXED_POSTURE, with_loads_held
from ..body.space import BodySpace
from ..body.tucking import TUCKED, draw_in

ENDPOINT_SHARE = 0.6  # share of samples that begin as the start or a goal, and not as a blend of the two (tuned)
MAX_STRAIGHTENING = 0.43  # share by which a sample's trunk moves toward `UPRIGHT` (tuned)
UPRIGHT = RELAXED_POSTURE + table(
    {"hip_lean": -0.4, "spine_lean": -0.4}
)  # a posture that leans back, in radians (tuned)
MIN_TUCK = 0.55  # share of a full tuck that a focused sample has at least (tuned)
# Standard deviations in radians, or in metres for the shifts (tuned).
TRUNK_SPREAD = {
    "shift_left": 0.012,
    "shift_back": 0.012,
    "knee": 0.03,
    "hip_lean": 0.02,
    "hip_turn": 0.035,
    "spine_lean": 0.025,
    "spine_bend": 0.025,
    "spine_turn": 0.035,
}
# Standard deviations in radians (tuned).
ARM_SPREAD = {
    "clavicle_forward": 0.1,
    "clavicle_down": 0.1,
    "shoulder_forward": 0.08,
    "shoulder_down": 0.08,
    "shoulder_twist": 0.5,
    "elbow": 0.08,
    "forearm_twist": 0.15,
    "wrist_side": 0.15,
    "wrist_bend": 0.15,
}
MAX_LOAD_RETRACTION = 0.32  # metres in an adult by which a held prop is drawn toward the body (tuned)
LOAD_LIFT = 0.03  # metres in an adult by which a held prop is raised (tuned)
LOAD_SPREAD = 0.045  # the standard deviation of a held prop's position, in metres in an adult (tuned)
FOCUSED_SAMPLES = 64  # samples after which a reach counts as unusual, and gets wider ones (tuned)
WIDE_SPREAD = 0.1  # the greatest extra standard deviation of a wide sample, in metres in an adult (tuned)
GLOBAL_SHARE = 0.25  # share of the wide samples that come from the whole space (tuned)

# `MAX_STRAIGHTENING` for each coordinate that is straightened, and 0 for the rest.
_STRAIGHTENING = table(dict.fromkeys(set(TRUNK_SPREAD) - {"knee"}, MAX_STRAIGHTENING))


class FocusedSpace:
    """The `Space` in which one reach is searched. Only its sampling differs from the body's own space."""

    def __init__(self, space: BodySpace, goals: Floats, busy: Collection[str]) -> None:
        self.embed = space.embed_travel
        self.is_valid = space.is_valid
        self.free_share = space.free_share
        self._space = space
        self._spans = goals - space.start
        self._busy = tuple(side for side in SIDES if side in busy)
        self._drawn = 0
        self._postures = goals[:0]

    def sample(self, rng: np.random.Generator, count: int) -> Floats:
        """Return `count` postures near the direct motion, with the busy arms tucked in."""
        space = self._space
        is_focused = self._drawn < FOCUSED_SAMPLES
        sides = self._busy if is_focused or rng.random() < 0.7 else SIDES
        columns, tucked, spread = _arms(sides)
        self._drawn += count
        uniform = rng.random((count, 5))
        noise = rng.standard_normal((count, len(NAMES) + 2))
        shares = np.clip((uniform[:, :1] - ENDPOINT_SHARE / 2) / (1 - ENDPOINT_SHARE), 0, 1)
        q = space.start + shares * self._spans[(uniform[:, 1] * len(self._spans)).astype(int)]
        q += uniform[:, 2:3] * _STRAIGHTENING * (UPRIGHT - q)
        untucked = q.copy()
        least = MIN_TUCK if is_focused else 0.0
        tuck = least + (1 - least) * uniform[:, 3 : 3 + len(sides)]
        draw_in(q, columns, tuck, noise[:, : len(sides)])
        q += tuck @ tucked + noise[:, 2:] * spread
        if not is_focused:
            spreads = WIDE_SPREAD * rng.random((count, 1)) / self.embed(np.ones(len(NAMES))).clip(0.3)
            q += rng.standard_normal(q.shape) * spreads * ~np.isin(NAMES, LEGWORK)
            anywhere = np.flatnonzero(rng.random(count) < GLOBAL_SHARE)
            q[anywhere] = self._global_samples(rng, len(anywhere))
        q = space.coordinates.clamp(q)
        return self._with_loads_drawn_in(q, untucked, rng, is_focused) if space.body.loads else q

    def _with_loads_drawn_in(self, q: Floats, untucked: Floats, rng: np.random.Generator, is_focused: bool) -> Floats:
        """Return samples whose held props are drawn toward the body by IK, since a tuck would tip them."""
        space = self._space
        count = len(q)
        for side in (side for load in space.body.loads for side in load.sides):
            q[:, indices(ARM, side)] = untucked[:, indices(ARM, side)]
        retractions = rng.uniform(0, MAX_LOAD_RETRACTION, count)
        drawn = np.outer(retractions, space.stance.heading[:, 1]) + np.array([0, 0, LOAD_LIFT])
        shifts = drawn + rng.standard_normal((count, 3)) * LOAD_SPREAD * (1 if is_focused else 2.5)
        return with_loads_held(space, q, space.size * shifts)

    def _global_samples(self, rng: np.random.Generator, count: int) -> Floats:
        """Return samples of the whole space, which keep the search complete. They are drawn in batches for speed."""
        if count > len(self._postures):
            self._postures = self._space.sample(rng, max(count, 128))
        taken = self._postures[:count]
        self._postures = self._postures[count:]
        return taken


@cache
def _arms(sides: tuple[str, ...]) -> tuple[Ints, Floats, Floats]:
    """Return for some arms their shoulder and elbow indices, their tuck offsets, and every coordinate's spread."""
    columns = np.array([indices(ARM_IK[:4], side) for side in sides], int).reshape(-1, 4).T
    tucked = np.array([table(TUCKED, side) for side in sides]).reshape(-1, len(NAMES))
    return columns, tucked, table(TRUNK_SPREAD) + sum(table(ARM_SPREAD, side) for side in sides)
