"""Problems for rigid shapes and for a car, as the planners have them. They need no Blender."""

from collections.abc import Callable

import numpy as np
from solids import box, moving, scenery_of

from waypose.planners.rigid.problem import RigidProblem

FLOOR, CEILING = box((-12, -12, -0.1), (12, 12, 0)), box((-12, -12, 2.4), (12, 12, 2.5))
SOFA, CAR = box((-1, -0.35, -0.35), (1, 0.35, 0.35)), box((-0.9, -2, -0.65), (0.9, 2, 0.65))
CHAIR = np.concatenate(
    [
        box((-0.25, -0.25, 0), (0.25, 0.25, 0.04)),
        box((-0.25, 0.21, 0.04), (0.25, 0.25, 0.5)),
        *(box((x, y, -0.42), (x + 0.04, y + 0.04, 0)) for x in (-0.25, 0.21) for y in (-0.25, 0.21)),
    ]
)


def holed_wall(x: float, z: float, width: float, height: float) -> list[np.ndarray]:
    left, right, low, high = x - width / 2, x + width / 2, z - height / 2, z + height / 2
    spans = ((-12, left, 0, 2.4), (right, 12, 0, 2.4), (left, right, 0, low), (left, right, high, 2.4))
    return [FLOOR, CEILING, *(box((a, -2.05, c), (b, -1.95, d)) for a, b, c, d in spans if d > c)]


def hatch(rng: np.random.Generator) -> RigidProblem:
    walls = holed_wall(rng.uniform(-1, 1), rng.uniform(0.9, 1.5), 0.9, 0.9)
    return RigidProblem.of(moving(SOFA, (0, 0, 0.45), (0, -4.5, 0.45)), scenery_of(walls))


def door(rng: np.random.Generator) -> RigidProblem:
    walls = holed_wall(rng.uniform(-2, 2), 1, 0.85, 2)
    return RigidProblem.of(moving(SOFA, (0, 0, 0.45), (0, -4.5, 0.45)), scenery_of(walls))


def chair(rng: np.random.Generator) -> RigidProblem:
    walls = holed_wall(rng.uniform(-1, 1), rng.uniform(0.9, 1.5), 0.62, 0.7)
    return RigidProblem.of(moving(CHAIR, (0, 0, 0.5), (0, -4, 0.5)), scenery_of(walls))


def pillars(rng: np.random.Generator) -> RigidProblem:
    """An easy one: rows of pillars that are nearer together than the sofa is long."""
    spots = [(x + rng.uniform(-0.2, 0.2), y) for y in (-2, -4) for x in np.arange(-12, 12, 1.8) + rng.random()]
    walls = [FLOOR, CEILING, *(box((x, y - 0.15, 0), (x + 0.3, y + 0.15, 2.4)) for x, y in spots)]
    return RigidProblem.of(moving(SOFA, (0, 0, 0.45), (rng.uniform(-2, 2), -6, 0.45)), scenery_of(walls))


def _car(walls: list[np.ndarray], goal: tuple[float, float], yaw: float) -> RigidProblem:
    query = moving(CAR, (0, 0, 0.75), (*goal, 0.75), yaw, motion="car", turn_radius=5.0, max_acceleration=3.0)
    return RigidProblem.of(query, scenery_of([box((-40, -40, -0.1), (40, 40, 0)), *walls]))


def parking(rng: np.random.Generator) -> RigidProblem:
    y, half = rng.uniform(-10, -6), rng.uniform(3.0, 3.8)
    parked = [box((-4, y + half, 0), (-2.2, y + half + 4, 1.4)), box((-4, y - half - 4, 0), (-2.2, y - half, 1.4))]
    return _car([box((-4.6, -20, 0), (-4.3, 20, 0.6)), *parked], (-3.1, y), 0)


def street(rng: np.random.Generator) -> RigidProblem:
    half = rng.uniform(3, 4)
    return _car([box((x, -40, 0), (x + 0.3, 40, 2)) for x in (-half - 0.3, half)], (1, rng.uniform(3, 8)), np.pi)


def blocks(rng: np.random.Generator) -> RigidProblem:
    houses = [box((x, y, 0), (x + 9, y + 9, 5)) for x in (-12, 3, 18) for y in (-14, -29)]
    return _car(houses, (15, rng.uniform(-26, -22)), np.pi * rng.integers(2))


RIGID: dict[str, Callable[[np.random.Generator], RigidProblem]] = {
    "pillars": pillars,
    "door": door,
    "hatch": hatch,
    "chair": chair,
}
CARS: dict[str, Callable[[np.random.Generator], RigidProblem]] = {
    "parking": parking,
    "street": street,
    "blocks": blocks,
}
