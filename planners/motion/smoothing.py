"""Turn a jagged valid path into the movement that a person would make along it.

The path is sampled in time, and the samples are moved to lower one cost: the jerk of the joints and of the busy
wrists, which straightens the hand's path and gives it a bell-shaped speed; the head's lag behind a look that
leads the hand; and any lack of clearance. Steps are short and never go deep into anything, so the movement stays on
the side of each obstacle that the search found. This is CHOMP's idea (Ratliff and others, 2009), with Gauss-Newton.
"""

from collections.abc import Callable, Collection
from dataclasses import dataclass, replace
from functools import cache

import numpy as np
from scipy.interpolate import make_interp_spline
from scipy.linalg import solveh_banded

from ..arrays import Floats, Ints
from ..body import linearise
from ..body.collision import Contacts
from ..body.coordinates import CLAVICLE, table
from ..body.roles import SIDES
from ..body.space import BodySpace
from ..geometry.rotations import length, transposed, unit
from ..progress import Progress
from ..search.space import edge_lengths
from .timing import minimum_jerk

Curve = Callable[[Floats], Floats]
"""Configurations at shares of the time."""

MOMENTS = 3  # at which each sample is tested for contacts: itself, and a third of the way to each neighbour
JERK = 0.06 / 720  # a straight movement of one metre has a squared jerk of 720
WRIST_JERK = 1.2
LEAST_LEVER = 0.28  # or the wrist, which moves little skin, would flap to make room
# How firmly each coordinate keeps to an even change from start to goal.
STEADY = {
    "shift_left": 1.5,
    "shift_back": 1.5,
    "knee": 0.35,
    "hip_lean": 0.7,
    "hip_turn": 1.0,
    "spine_lean": 0.7,
}
STEADY |= {
    "spine_bend": 1.0,
    "spine_turn": 0.6,
    "head_nod": 0.15,
    "head_tilt": 0.5,
    "head_turn": 0.15,
    "fade": 1.0,
}
STEADY |= {"clavicle_forward": 1.0, "clavicle_down": 1.0, "shoulder_twist": 0.15, "forearm_twist": 0.3}
STEADY |= {"wrist_side": 0.7, "wrist_bend": 0.45, "fingers": 1.0}
STEADY_WHEN_IDLE = {"shoulder_forward": 0.4, "shoulder_down": 0.4, "shoulder_twist": 0.2, "elbow": 0.3}
MINOR = ("fade", "fingers", "head_tilt")
MINOR_WHEN_IDLE = (*CLAVICLE, "shoulder_twist", "forearm_twist", "wrist_side", "wrist_bend")
LOOK, LOOK_TIME = 0.6, 0.62  # the weight of the look, and the share of the time in which the head completes it
LONGEST_STEP, DEEPEST = 0.075, 0.011  # metres in an adult
CAUTION = 24.0  # more than at rest: a moving hand passes a corner in a sample or two
SETTLED = 0.05
ROUNDS = 14  # of the cost
BAND = 4  # a jerk involves this many samples


def smooth(space: BodySpace, path: Floats, busy: Collection[str], effort: int, progress: Progress) -> Curve:
    """A curve between the path's ends, at rest at both. `busy` are the sides whose hands lead.

    With no `effort`, coordinates that move little skin just change evenly, which is twice as fast and nearly always
    enough. Verify the result.
    """
    marks = np.concatenate([[0], np.cumsum(edge_lengths(space, path) + 1e-12)])
    times = np.linspace(0, 1, 19 if len(path) == 2 else int(np.clip(12 + 9 * marks[-1], 22, 40)))
    samples = np.column_stack([np.interp(minimum_jerk(times) * marks[-1], marks, column) for column in path.T])
    problem = _Problem.of(space, times, samples, busy)
    if not effort:
        minor = table(dict.fromkeys(MINOR, 1)) + sum(
            table(dict.fromkeys(MINOR_WHEN_IDLE, 1), side) for side in SIDES if side not in busy
        )
        samples = space.coordinates.clamp(np.where(minor, problem.even, samples))
        problem = replace(problem, free=problem.free[minor[problem.free] == 0])
    state, damping = problem.evaluate(samples, problem.contacts(samples)), 0.02
    for _ in range(ROUNDS * (1 + effort)):
        progress.tick()
        step, damping = problem.step(state, damping)
        for share in (1.0, 0.5, 0.2):
            trial = space.coordinates.clamp(state.samples + share * step)
            contacts = problem.contacts(trial)
            if linearise.shortfalls(space, contacts).max(initial=0) < max(DEEPEST * space.size, state.shortfall):
                break
        else:
            damping *= 30
            continue
        before, state = state, problem.evaluate(trial, contacts)
        damping *= 0.25 if state.cost < before.cost else 10
        if abs(before.cost - state.cost) < SETTLED * state.cost and state.shortfall < 0.003 * space.size:
            break
    return _curve(space, times, state.samples)


def _curve(space: BodySpace, times: Floats, samples: Floats) -> Curve:
    rest = [(order, np.zeros(samples.shape[1])) for order in (1, 2)]
    spline = make_interp_spline(times, samples, k=5, bc_type=(rest, rest))
    return lambda t: space.coordinates.clamp(spline(np.clip(t, 0, 1)))


@cache
def _jerk_form(count: int) -> Floats:
    """The matrix whose quadratic form is the mean squared jerk of samples that rest before and after."""
    padded = np.eye(count)[np.clip(np.arange(-2, count + 2), 0, count - 1)]
    jerk = np.diff(padded, 3, axis=0) * (count - 1) ** 3
    jerk[[0, -1]] *= 6  # in its first interval, a cubic start covers a sixth of its jerk
    return JERK * jerk.T @ jerk


@cache
def _band_places(count: int, width: int) -> Ints:
    """Where LAPACK's lower band storage finds its entries among (count, BAND * width + 1, width) block columns."""
    below, column = np.meshgrid(np.arange(BAND * width), np.arange(count * width), indexing="ij")
    row = np.minimum(below + column % width, BAND * width)
    return (column // width * (BAND * width + 1) + row) * width + column % width


@dataclass(frozen=True, eq=False)
class _State:
    samples: Floats
    cost: float
    shortfall: float
    blocks: Floats  # (inner samples, BAND * free + 1, free): the Hessian's block columns from the diagonal down
    gradient: Floats
    walls: linearise.Barriers
    wrist_slopes: Floats


@dataclass(frozen=True, eq=False)
class _Problem:
    space: BodySpace
    free: Ints
    wrists: list[int]
    levers: Floats
    even: Floats  # (samples, dimensions)
    steadiness: Floats
    looks: Floats  # (samples, 3)
    moments: Floats  # (inner samples * MOMENTS, samples): interpolation weights

    @classmethod
    def of(cls, space: BodySpace, times: Floats, samples: Floats, busy: Collection[str]) -> "_Problem":
        index, ends = space.body.skeleton.index, samples[[0, -1]]
        steadiness = table(STEADY) + sum(table(STEADY_WHEN_IDLE, side) for side in SIDES if side not in busy)
        first, last = -space.frames(ends)[:, index["head"], :, 1]
        around = (times[1:-1, None] + times[1] * (np.arange(MOMENTS) - MOMENTS // 2) / MOMENTS).ravel()
        return cls(
            space,
            linearise.free_coordinates(space),
            [index[f"hand.{side}"] for side in busy],
            np.maximum(space.coordinates.levers / space.size, LEAST_LEVER),
            ends[0] + np.outer(minimum_jerk(times), ends[1] - ends[0]),
            steadiness,
            unit(first + np.outer(minimum_jerk(times / LOOK_TIME), last - first)),
            make_interp_spline(times, np.eye(len(times)), k=2)(around),
        )

    def contacts(self, samples: Floats) -> Contacts:
        moments = (self.moments @ samples).reshape(-1, MOMENTS, samples.shape[1])
        return linearise.nearby(self.space, self.space.frames(moments))

    def evaluate(self, samples: Floats, contacts: Contacts) -> _State:
        space, count, width = self.space, len(samples) - 2, len(self.free)
        probes, frames = linearise.nudged(space, samples, self.free, digits=False)
        wrists = frames[..., 3][:, :, self.wrists].reshape(*probes.shape[:2], -1)
        smooth, slopes = linearise.split(np.concatenate([probes * self.levers, WRIST_JERK / space.size * wrists], -1))
        facing = -frames[:, :, space.body.skeleton.index["head"], :, 1]
        local = [(probes - self.even[:, None]) * self.steadiness, LOOK * (facing - self.looks[:, None])]
        residuals, jacobian = linearise.split(np.concatenate(local, axis=-1)[1:-1])
        walls = linearise.barriers(space, probes[1:-1], frames[1:-1], contacts, CAUTION)

        form, slopes = _jerk_form(len(samples)), slopes[1:-1]
        smooth = smooth - smooth[0]
        pull = form @ smooth
        blocks = np.zeros((count, BAND * width + 1, width))
        for lag in range(BAND):
            weights = np.diagonal(form[1:-1, 1:-1], lag)[:, None, None]
            blocks[: count - lag, lag * width : (lag + 1) * width] = (
                weights * transposed(slopes[lag:]) @ slopes[: count - lag]
            )
        blocks[:, :width] += transposed(jacobian) @ jacobian
        gradient = (pull[1:-1, None] @ slopes + residuals[:, None] @ jacobian)[:, 0]
        cost = (pull * smooth).sum() + (residuals**2).sum() + walls.cost().sum()
        shortfall = linearise.shortfalls(space, contacts).max(initial=0)
        return _State(samples, float(cost), float(shortfall), blocks, gradient, walls, slopes[:, samples.shape[1] :])

    def step(self, state: _State, damping: float) -> tuple[Floats, float]:
        """A change of all samples, and the damping that kept it short. Barriers join as the step breaks them."""
        count, width = state.gradient.shape
        levers, step = self.levers[self.free], np.zeros_like(state.gradient)
        for _ in range(3):
            wall_hessian, wall_gradient = state.walls.quadratic(step)
            blocks = state.blocks.copy()
            blocks[:, :width] += wall_hessian + damping * np.diag(levers**2)
            band, gradient = (
                blocks.ravel()[_band_places(count, width)],
                (state.gradient + wall_gradient).ravel(),
            )
            last, step = (
                step,
                -solveh_banded(band, gradient, True, lower=True, check_finite=False).reshape(count, -1),
            )
            wrist = length((state.wrist_slopes @ step[..., None])[..., 0]).max() / WRIST_JERK
            excess = max(wrist, 0.5 * length(step * levers).max()) / LONGEST_STEP
            if excess > 1.5:
                damping = damping * excess + 0.1 * excess
            elif length((step - last) * levers).max() < 0.004:
                break
        change = np.zeros_like(state.samples)
        change[1:-1, self.free] = step / max(excess, 1)
        return change, damping
