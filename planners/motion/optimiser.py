"""Move the samples of a motion to lower one cost: jerk, straying from a style, and any lack of clearance.

Steps are short and never go deep into anything, so the movement stays on the side of each obstacle on which it
began. This is CHOMP's idea (Ratliff and others, 2009), with Gauss-Newton.
"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cache, cached_property

import numpy as np
from scipy.interpolate import make_interp_spline
from scipy.linalg import solveh_banded

from ..arrays import Floats, Ints
from ..body import linearise
from ..body.collision import Proximities
from ..body.load import straying
from ..body.space import BodySpace
from ..geometry.rotations import length, transposed
from ..progress import Progress

MOMENTS = 3  # at which each sample is tested for contacts: itself, and a third of the way to each neighbour
JERK = 0.06 / 720  # a straight movement of one metre has a squared jerk of 720
LEADER_JERK = 1.2
LEAST_LEVER = 0.28  # or the wrist, which moves little skin, would flap to make room
LOOK = 0.6
POISE = 14.0  # per metre: when the trunk leans out of its way, the pelvis goes the other
HELD = 2.0  # for the whole leeway of a load's tie
LONGEST_STEP, DEEPEST = 0.075, 0.011  # metres in an adult
CAUTION = 24.0  # more than at rest: a moving hand passes a corner in a sample or two
SETTLED = 0.05
ROUNDS = 14  # of the cost
BAND = 4  # a jerk involves this many samples


@dataclass(frozen=True, eq=False)
class Objective:
    """How a movement would go if nothing were in its way."""

    free: Ints  # the coordinates that may change
    preferred: Floats  # (samples, dimensions)
    steadiness: Floats  # how firmly each coordinate keeps to that
    leaders: list[int]  # joints whose own paths should be smooth, as a hand's is
    looks: Floats | None = None  # (samples, 3): where the face should point
    is_given: bool = False  # someone has animated it so, and only the jerk of a departure from it counts
    centres: Floats | None = None  # (samples, 2): where the centre of mass should be


def optimise(space: BodySpace, samples: Floats, style: Objective, effort: int, progress: Progress) -> Floats:
    """Evenly timed samples with the same ends, to be verified. More `effort` takes longer and keeps clear harder."""
    problem = _TrajectoryProblem.of(space, style, 1 + effort)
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
        if abs(before.cost - state.cost) < SETTLED * state.cost and state.shortfall < 0.003 * space.size / (1 + effort):
            break
    return state.samples


def through(samples: Floats) -> Callable[[Floats], Floats]:
    """A spline through evenly timed samples, at rest at both ends."""
    rest = [(order, np.zeros(samples.shape[1])) for order in (1, 2)]
    spline = make_interp_spline(np.linspace(0, 1, len(samples)), samples, k=5, bc_type=(rest, rest))
    return lambda shares: spline(np.clip(shares, 0, 1))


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
class _Iterate:
    samples: Floats
    cost: float
    shortfall: float
    blocks: Floats  # (inner samples, BAND * free + 1, free): the Hessian's block columns from the diagonal down
    gradient: Floats
    walls: linearise.Barriers
    leader_slopes: Floats


@dataclass(frozen=True, eq=False)
class _TrajectoryProblem:
    space: BodySpace
    style: Objective
    firmness: float
    levers: Floats
    moments: Floats  # (inner samples * MOMENTS, samples): interpolation weights

    @classmethod
    def of(cls, space: BodySpace, style: Objective, firmness: float) -> "_TrajectoryProblem":
        times = np.linspace(0, 1, len(style.preferred))
        around = (times[1:-1, None] + times[1] * (np.arange(MOMENTS) - MOMENTS // 2) / MOMENTS).ravel()
        levers = np.maximum(space.coordinates.levers / space.size, LEAST_LEVER)
        return cls(space, style, firmness, levers, make_interp_spline(times, np.eye(len(times)), k=2)(around))

    @cached_property
    def _reference(self) -> Floats:
        """What is taken off before the jerk is measured."""
        preferred = self.style.preferred[: None if self.style.is_given else 1]
        return self._features(preferred, self.space.frames(preferred))

    def _features(self, q: Floats, frames: Floats) -> Floats:
        leaders = frames[..., 3][..., self.style.leaders, :].reshape(*q.shape[:-1], -1)
        return np.concatenate([q * self.levers, LEADER_JERK / self.space.size * leaders], axis=-1)

    def contacts(self, samples: Floats) -> Proximities:
        moments = (self.moments @ samples).reshape(-1, MOMENTS, samples.shape[1])
        return linearise.nearby(self.space, self.space.frames(moments))

    def evaluate(self, samples: Floats, contacts: Proximities) -> _Iterate:
        space, style, count, width = self.space, self.style, len(samples) - 2, len(self.style.free)
        probes, frames = linearise.nudged(space, samples, style.free, digits=False)
        smooth, slopes = linearise.split(self._features(probes, frames))
        local = [(probes - style.preferred[:, None]) * style.steadiness]
        if style.looks is not None:
            local.append(LOOK * (-frames[:, :, space.body.skeleton.index["head"], :, 1] - style.looks[:, None]))
        if style.centres is not None:
            local.append(POISE / space.size * (space.balance.centre(frames) - style.centres[:, None]))
        if space.body.loads:
            local.append(HELD * straying(space.body.ties, frames).reshape(*probes.shape[:2], -1))
        residuals, jacobian = linearise.split(np.concatenate(local, axis=-1)[1:-1])
        walls = linearise.barriers(space, probes[1:-1], frames[1:-1], contacts, CAUTION, self.firmness)

        form, slopes = _jerk_form(len(samples)), slopes[1:-1]
        smooth = smooth - self._reference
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
        return _Iterate(samples, float(cost), float(shortfall), blocks, gradient, walls, slopes[:, samples.shape[1] :])

    def step(self, state: _Iterate, damping: float) -> tuple[Floats, float]:
        """A change of all samples, and the damping that kept it short. Barriers join as the step breaks them."""
        count, width = state.gradient.shape
        levers, step = self.levers[self.style.free], np.zeros_like(state.gradient)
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
            leader = length((state.leader_slopes @ step[..., None])[..., 0]).max() / LEADER_JERK
            excess = max(leader, 0.5 * length(step * levers).max()) / LONGEST_STEP
            if excess > 1.5:
                damping = damping * excess + 0.1 * excess
            elif length((step - last) * levers).max() < 0.004:
                break
        change = np.zeros_like(state.samples)
        change[1:-1, self.style.free] = step / max(excess, 1)
        return change, damping
