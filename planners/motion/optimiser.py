"""Trajectory optimisation: move a motion's samples to lower jerk, deviation from an objective, and lack of clearance.

Steps are short and never go deep into anything, so the motion stays on the side of each obstacle on which it began.
This is the idea of CHOMP (Ratliff and others, 2009), with Gauss-Newton steps.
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
from ..body.load import constraint_errors
from ..body.space import BodySpace
from ..geometry.rotations import length, transposed
from ..progress import Progress

MOMENTS = 3  # times at which each sample is tested for proximities: its own, and a third of the way to each neighbour
JERK_WEIGHT = 0.06 / 720  # the cost of squared jerk, of which a minimum-jerk movement of one metre has 720 (tuned)
EFFECTOR_WEIGHT = 1.2  # scales an effector's position among the features whose jerk is measured (tuned)
# Metres in an adult; with less, the wrist, which moves little skin, would flap to make room (tuned).
MIN_LEVER_ARM = 0.28
GAZE_WEIGHT = 0.6  # per unit of the face's direction (tuned)
# Per metre in an adult that the centre of mass strays, so that the pelvis counters a leaning trunk (tuned).
BALANCE_WEIGHT = 14.0
HOLD_WEIGHT = 2.0  # for a hold constraint that is off by its whole tolerance (tuned)
LONGEST_STEP = 0.075  # metres in an adult that the body moves in one step (tuned)
# Metres in an adult by which a step may fall short of the least clearance, unless the last iterate did by more (tuned).
MAX_SHORTFALL = 0.011
# Per metre in an adult below the preferred clearance; more than in the IK, since a moving hand passes a corner in a
# sample or two (tuned).
CLEARANCE_WEIGHT = 30.0
CONVERGED = 0.05  # of the cost: a smaller change ends the iteration (tuned)
ROUNDS = 14  # the most iterations for each level of effort (tuned)
BAND = 4  # samples that one finite-difference jerk involves
FIRST_DAMPING = 0.02  # per squared metre of skin travel (tuned)
BACKTRACKING = (1.0, 0.5, 0.2)  # the shares of a step that are tried in turn (tuned)
DAMPING_AFTER_REJECTION = 30  # the factor on the damping when no share of a step is accepted (tuned)
DAMPING_FALL = 0.25  # the factor after a step that lowered the cost (tuned)
DAMPING_RISE = 10  # the factor after a step that did not (tuned)
FINAL_SHORTFALL = 0.003  # metres in an adult of clearance that the result may lack, at the lowest effort (tuned)
# The most times that a step is solved, each with the barriers that the last would violate (tuned).
ACTIVE_SET_PASSES = 3
MAX_EXCESS = 1.5  # a step that is over this many times `LONGEST_STEP` raises the damping (tuned)
STEP_TOLERANCE = 0.004  # metres in an adult: a step that changes less between two passes is final (tuned)
ADDED_DAMPING = 0.1  # what is then added to the damping, for each such multiple (tuned)


@dataclass(frozen=True, eq=False)
class Objective:
    """A description of how a movement would go if nothing were in its way."""

    free: Ints  # the indices of the coordinates that may change
    preferred: Floats  # (samples, dimensions): the postures to stay near
    weights: Floats  # (dimensions,): the weight that holds each coordinate near its preferred value
    effectors: list[int]  # the joints whose paths in the world should be smooth, as a reaching hand's is
    looks: Floats | None = None  # (samples, 3): the direction in which the face should point
    # The preferred motion is the user's animation, so for the effectors too, only a departure from it counts.
    is_given: bool = False
    centres: Floats | None = None  # (samples, 2): where the centre of mass should be


def optimise(space: BodySpace, samples: Floats, objective: Objective, effort: int, progress: Progress) -> Floats:
    """Return optimised (samples, dimensions) postures, evenly timed and with the same ends.

    A higher `effort` allows more iterations and weighs clearance more. The result is not sure to be valid, so verify
    it.
    """
    problem = _TrajectoryProblem.of(space, objective, 1 + effort)
    iterate = problem.evaluate(samples, problem.proximities(samples))
    damping = FIRST_DAMPING
    for _ in range(ROUNDS * (1 + effort)):
        progress.tick()
        step, damping = problem.step(iterate, damping)
        for share in BACKTRACKING:
            trial = space.coordinates.clamp(iterate.samples + share * step)
            proximities = problem.proximities(trial)
            shortfall = linearise.shortfalls(space, proximities).max(initial=0)
            if shortfall < max(MAX_SHORTFALL * space.size, iterate.shortfall):
                break
        else:
            damping *= DAMPING_AFTER_REJECTION
            continue
        before = iterate
        iterate = problem.evaluate(trial, proximities)
        damping *= DAMPING_FALL if iterate.cost < before.cost else DAMPING_RISE
        has_converged = abs(before.cost - iterate.cost) < CONVERGED * iterate.cost
        if has_converged and iterate.shortfall < FINAL_SHORTFALL * space.size / (1 + effort):
            break
    return iterate.samples


def spline_through(samples: Floats) -> Callable[[Floats], Floats]:
    """Return a quintic spline through evenly timed samples, at rest at both ends, as a function of time from 0 to 1."""
    rest = [(order, np.zeros(samples.shape[1])) for order in (1, 2)]
    spline = make_interp_spline(np.linspace(0, 1, len(samples)), samples, k=5, bc_type=(rest, rest))
    return lambda shares: spline(np.clip(shares, 0, 1))


@cache
def _jerk_form(count: int) -> Floats:
    """Return the matrix whose quadratic form is the weighted squared jerk of samples that rest before and after."""
    padded = np.eye(count)[np.clip(np.arange(-2, count + 2), 0, count - 1)]
    jerk = np.diff(padded, 3, axis=0) * (count - 1) ** 3
    jerk[[0, -1]] *= 6  # in its first interval, a cubic start covers a sixth of its jerk
    return JERK_WEIGHT * jerk.T @ jerk


@cache
def _band_indices(count: int, width: int) -> Ints:
    """Return the indices that gather LAPACK's lower band storage from the flattened `_Iterate.blocks`."""
    below, column = np.meshgrid(np.arange(BAND * width), np.arange(count * width), indexing="ij")
    row = np.minimum(below + column % width, BAND * width)
    return (column // width * (BAND * width + 1) + row) * width + column % width


@dataclass(frozen=True, eq=False)
class _Iterate:
    """One iterate of the optimisation, with its cost and the quadratic model round it."""

    samples: Floats
    cost: float
    shortfall: float  # metres by which its worst proximity lacks the least clearance
    blocks: Floats  # (inner samples, BAND * free + 1, free): the Hessian's block columns from the diagonal down
    gradient: Floats  # (inner samples, free)
    barriers: linearise.Barriers
    effector_jacobian: Floats  # (inner samples, 3 * effectors, free), times `EFFECTOR_WEIGHT`


@dataclass(frozen=True, eq=False)
class _TrajectoryProblem:
    """The parts of a trajectory optimisation that stay the same in every iteration."""

    space: BodySpace
    objective: Objective
    firmness: float  # scales the weight on the least clearance
    lever_arms: Floats  # (dimensions,), in metres in an adult
    moments: Floats  # (inner samples * MOMENTS, samples): interpolation weights

    @classmethod
    def of(cls, space: BodySpace, objective: Objective, firmness: float) -> "_TrajectoryProblem":
        times = np.linspace(0, 1, len(objective.preferred))
        around = (times[1:-1, None] + times[1] * (np.arange(MOMENTS) - MOMENTS // 2) / MOMENTS).ravel()
        lever_arms = np.maximum(space.coordinates.lever_arms / space.size, MIN_LEVER_ARM)
        return cls(space, objective, firmness, lever_arms, make_interp_spline(times, np.eye(len(times)), k=2)(around))

    @cached_property
    def _reference(self) -> Floats:
        """Return the features that are subtracted before the jerk is measured.

        The coordinates' jerk is that of their departure from the preferred motion, which so keeps its shape.
        """
        preferred = self.objective.preferred
        features = self._features(preferred, self.space.frames(preferred))
        features[:, preferred.shape[1] :] *= self.objective.is_given
        return features

    def _features(self, q: Floats, frames: Floats) -> Floats:
        """Return the values whose jerk is penalised: scaled coordinates, and the effectors' positions."""
        effectors = frames[..., 3][..., self.objective.effectors, :].reshape(*q.shape[:-1], -1)
        return np.concatenate([q * self.lever_arms, EFFECTOR_WEIGHT / self.space.size * effectors], axis=-1)

    def proximities(self, samples: Floats) -> Proximities:
        """Find the proximities of each inner sample, pooled over its moments."""
        moments = (self.moments @ samples).reshape(-1, MOMENTS, samples.shape[1])
        return linearise.relevant_proximities(self.space, self.space.frames(moments))

    def evaluate(self, samples: Floats, proximities: Proximities) -> _Iterate:
        """Return the iterate for some samples: their cost, and its Gauss-Newton model."""
        space = self.space
        objective = self.objective
        count = len(samples) - 2
        width = len(self.objective.free)
        postures, frames = linearise.perturbed(space, samples, objective.free, digits=False)
        features, slopes = linearise.values_and_jacobian(self._features(postures, frames))
        local = [(postures - objective.preferred[:, None]) * objective.weights]
        if objective.looks is not None:
            facing = -frames[:, :, space.body.skeleton.index["head"], :, 1]
            local.append(GAZE_WEIGHT * (facing - objective.looks[:, None]))
        if objective.centres is not None:
            local.append(BALANCE_WEIGHT / space.size * (space.balance.centre(frames) - objective.centres[:, None]))
        if space.body.loads:
            hold_errors = constraint_errors(space.body.hold_constraints, frames)
            local.append(HOLD_WEIGHT * hold_errors.reshape(*postures.shape[:2], -1))
        residuals, jacobian = linearise.values_and_jacobian(np.concatenate(local, axis=-1)[1:-1])
        barriers = linearise.build_barriers(
            space, postures[1:-1], frames[1:-1], proximities, CLEARANCE_WEIGHT, self.firmness
        )

        form, slopes = _jerk_form(len(samples)), slopes[1:-1]
        features = features - self._reference
        jerk_gradient = form @ features
        blocks = np.zeros((count, BAND * width + 1, width))
        for lag in range(BAND):
            weights = np.diagonal(form[1:-1, 1:-1], lag)[:, None, None]
            blocks[: count - lag, lag * width : (lag + 1) * width] = (
                weights * transposed(slopes[lag:]) @ slopes[: count - lag]
            )
        blocks[:, :width] += transposed(jacobian) @ jacobian
        gradient = (jerk_gradient[1:-1, None] @ slopes + residuals[:, None] @ jacobian)[:, 0]
        cost = (jerk_gradient * features).sum() + (residuals**2).sum() + barriers.cost().sum()
        shortfall = linearise.shortfalls(space, proximities).max(initial=0)
        return _Iterate(
            samples, float(cost), float(shortfall), blocks, gradient, barriers, slopes[:, samples.shape[1] :]
        )

    def step(self, iterate: _Iterate, damping: float) -> tuple[Floats, float]:
        """Return a change of all samples, and the damping that kept it short.

        The step is solved a few times, each with the barriers that the one before would violate.
        """
        count, width = iterate.gradient.shape
        lever_arms = self.lever_arms[self.objective.free]
        step = np.zeros_like(iterate.gradient)
        for _ in range(ACTIVE_SET_PASSES):
            barrier_hessian, barrier_gradient = iterate.barriers.quadratic(step)
            blocks = iterate.blocks.copy()
            blocks[:, :width] += barrier_hessian + damping * np.diag(lever_arms**2)
            band = blocks.ravel()[_band_indices(count, width)]
            gradient = (iterate.gradient + barrier_gradient).ravel()
            last = step
            step = -solveh_banded(band, gradient, True, lower=True, check_finite=False).reshape(count, -1)
            effector_travel = length((iterate.effector_jacobian @ step[..., None])[..., 0]).max() / EFFECTOR_WEIGHT
            excess = max(effector_travel, 0.5 * length(step * lever_arms).max()) / LONGEST_STEP
            if excess > MAX_EXCESS:
                damping = damping * excess + ADDED_DAMPING * excess
            elif length((step - last) * lever_arms).max() < STEP_TOLERANCE:
                break
        change = np.zeros_like(iterate.samples)
        change[1:-1, self.objective.free] = step / max(excess, 1)
        return change, damping
