"""Find the smallest and smoothest offsets that keep a layer clear and meet some goals, by Gauss-Newton steps.

The offsets are a spline, so the motion keeps its timing and its fine detail (Gleicher, 1998). Steps are short and never
go deep into anything, so the limbs stay on the side of each obstacle on which they began.
"""

from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import NamedTuple

import numpy as np
from scipy.interpolate import BSpline
from scipy.linalg import solveh_banded

from ..arrays import Floats, Ints
from ..body.linearise import DIFFERENCE_STEP, Barriers, values_and_jacobian
from ..body.load import constraint_errors
from ..geometry import rotations
from ..geometry.rotations import length, transposed
from ..progress import Progress
from .offset_layer import OffsetLayer
from .proximity_query import NearContacts
from .required_clearance import ClearanceTest

KNOT_INTERVAL = 0.1  # seconds in an adult between two knots of the spline (tuned)
OFFSET_DECAY_TIME = 0.15  # seconds in an adult in which an offset dies away by itself (tuned)
CLEARANCE_WEIGHT = 60.0  # weight of a metre of missing clearance (tuned)
LIMIT_WEIGHT = 8.0  # weight of a radian past a joint limit (tuned)
UPRIGHT_WEIGHT = 0.4  # weight of a load's tipping, in units of its leeway (tuned)
TWO_HANDS_WEIGHT = 3.0  # weight of a second hand's leaving a load, in units of its leeway (tuned)
LONGEST_STEP = 0.05  # metres in an adult that the skin moves in the first step (tuned)
LOOKAHEAD = 0.035  # metres in an adult beyond the required clearance, within which contacts are gathered (tuned)
DEEPEST_SHORTFALL = 0.012  # metres in an adult of missing clearance that a step may cause (tuned)
CONVERGED_STEP = 0.0015  # metres in an adult; a shorter step ends the iteration (tuned)
ROTATION_LEVER = 0.1  # metres in an adult that a radian of a goal's rotation counts for (tuned)
MOST_ITERATIONS = 24  # Gauss-Newton steps (tuned)
MOST_EXCESS = 1.5  # a step that is more than this many times too long is damped and solved again (tuned)
LEAST_DAMPING = 0.3  # what is then added to the damping, for each such multiple (tuned)
DAMPING_FALL = 0.6  # factor on the damping from one step to the next (tuned)
BAND = 4  # control points of a cubic spline that bear on one moment


class SplineSettings(NamedTuple):
    """How smooth and how fine the spline of offsets is, and how boldly it is moved."""

    decay_time: float = OFFSET_DECAY_TIME  # seconds in an adult in which an offset dies away by itself
    least_spans: int = 4
    longest_step: float = LONGEST_STEP
    most_iterations: int = MOST_ITERATIONS


@dataclass(frozen=True, eq=False)
class JointGoal:
    """The frames that one joint should have at each moment of a layer, and how much each matters."""

    joint: int
    frames: Floats  # (moments, 3, 4)
    weights: Floats  # (moments,), against a metre of offset
    tip: Floats | None = None  # a point in the joint's frame; if given, only it must reach the origins of `frames`

    def misses(self, poses: Floats, size: float) -> Floats:
        """Return the weighted (moments, nudges, n) residuals of (moments, nudges, joints, 3, 4) poses."""
        own, wanted = poses[:, :, self.joint], self.frames[:, None]
        if self.tip is None:
            misses = ((own - wanted) * (ROTATION_LEVER, ROTATION_LEVER, ROTATION_LEVER, 1 / size)).reshape(
                *own.shape[:2], 12
            )
        else:
            misses = (rotations.transform(own, self.tip) - wanted[..., 3]) / size
        return misses * self.weights[:, None, None]


@dataclass(frozen=True, eq=False)
class OffsetOptimiser:
    """The least-squares problem for a spline of offsets on one layer."""

    layer: OffsetLayer
    free_ends: tuple[bool, bool]  # whether the first and last pose may change; else offsets fade in or out
    goals: Sequence[JointGoal] = ()
    clearance: ClearanceTest | None = None  # None ignores collisions
    spline: SplineSettings = field(default_factory=SplineSettings)

    def solve(self, guess: Floats | None, progress: Progress) -> Floats:
        """Return (moments, offsets), starting from a guess of that shape or from zero. The caller must verify them."""
        size, lever_arms = self.layer.motion.size, self.layer.lever_arms
        controls = np.zeros((self._basis.shape[1], len(lever_arms)))
        if guess is not None:
            controls = np.linalg.lstsq(self._basis, guess, rcond=1e-3)[0]
        near, margins = self._margins(controls)
        longest = self.spline.longest_step * (1 if self.clearance else 3)
        damping = 0.0
        for _ in range(self.spline.most_iterations):
            progress.tick()
            step, damping = self._step(controls, near, margins, damping * DAMPING_FALL, longest)
            worst = min(margins.min(initial=0), -DEEPEST_SHORTFALL * size)
            reach = float(length(self._basis @ step * lever_arms).max())
            step /= max(reach / longest, 1)
            for share in (1.0, 0.4, 0.15):
                near, margins = self._margins(controls + share * step)
                if margins.min(initial=0) >= worst:
                    break
            controls = controls + share * step
            longest = longest * (0.93 if share == 1 else 0.6)
            if min(reach, longest) < CONVERGED_STEP:
                break
        return np.asarray(self._basis @ controls)

    @cached_property
    def _spans(self) -> int:
        """Return the number of the spline's spans."""
        keys = self.layer.last - self.layer.first
        return max(round(keys / self.layer.motion.keys_in(KNOT_INTERVAL)), self.spline.least_spans)

    @cached_property
    def _basis(self) -> Floats:
        """Return the (moments, controls) cubic B-splines, without those that reach past an end that is not free."""
        places = np.linspace(0, self._spans, len(self.layer.keys))
        basis = BSpline.design_matrix(places, np.arange(-3.0, self._spans + 4), 3).toarray()[:, self._free_controls]
        return np.where(basis < 1e-12, 0, basis)

    @property
    def _free_controls(self) -> slice:
        """Return the control points that may change. The three at an end that is not free stay zero."""
        return slice(0 if self.free_ends[0] else 3, self._spans + (3 if self.free_ends[1] else 0))

    @cached_property
    def _products(self) -> Floats:
        """Return the (controls * BAND, moments) products of each B-spline with itself and with the next few."""
        splines = np.pad(self._basis.T, ((0, BAND), (0, 0)))
        later = splines[np.arange(self._basis.shape[1])[:, None] + np.arange(BAND)]
        return np.reshape(self._basis.T[:, None] * later, (-1, len(self._basis)))

    @cached_property
    def _stiffness(self) -> Floats:
        """Return the (controls, controls) quadratic cost of an offset, its speed and its acceleration.

        The three are weighed for critical damping, so an offset dies away without overshooting.
        """
        layer = self.layer
        each = np.eye(self._spans + 3)[:, self._free_controls]
        seconds = (layer.last - layer.first) * layer.motion.interval / self._spans
        scale = self.spline.decay_time * layer.motion.size**0.5 / seconds
        rows = np.vstack([each, 2**0.5 * scale * np.diff(each, axis=0), scale**2 * np.diff(each, 2, axis=0)])
        softening = min(OFFSET_DECAY_TIME / self.spline.decay_time, 1) ** 2  # a stiffer spline must not press deeper
        return rows.T @ rows * softening * len(layer.keys) / self._spans

    def _solved(self, hessians: Floats, pull: Floats) -> Floats:
        """Return the (controls, offsets) solution of the normal equations, given each moment's Hessian."""
        count, width = pull.shape
        blocks = (self._products @ hessians.reshape(len(hessians), -1)).reshape(count, BAND, width, width)
        rows = np.arange(count)[:, None]
        stiffness = np.pad(self._stiffness, ((0, 0), (0, BAND)))[rows, rows + np.arange(BAND)]
        blocks += stiffness[..., None, None] * np.diag(self.layer.lever_arms**2)
        columns = np.pad(blocks.reshape(count, -1, width), ((0, 0), (0, width), (0, 0)))
        band = columns[:, np.arange(BAND * width)[:, None] + np.arange(width), np.arange(width)]
        band = band.swapaxes(0, 1).reshape(BAND * width, -1)[: count * width]
        return np.reshape(solveh_banded(band, pull.ravel(), lower=True, check_finite=False), pull.shape)

    def _margins(self, controls: Floats) -> tuple[NearContacts | None, Floats]:
        """Return the near contacts of a spline's poses, and the metres by which each exceeds its required clearance."""
        if self.clearance is None:
            return None, np.empty(0)
        moments = np.arange(len(self.layer.keys))
        return self.clearance.margins(
            moments, self.layer.posed(moments, self._basis @ controls), LOOKAHEAD * self.layer.motion.size
        )

    def _step(
        self, controls: Floats, near: NearContacts | None, margins: Floats, damping: float, longest: float
    ) -> tuple[Floats, float]:
        """Return one Gauss-Newton step of the controls, and the damping that kept it near `longest` metres.

        It is solved up to four times, adding the barriers it breaks. Damping, unlike shortening, leaves a step free to
        iron out a kink while a slow drift is held back.
        """
        layer = self.layer
        body = layer.motion.body
        count, width = layer.angles.shape
        probes = (self._basis @ controls)[:, None] + DIFFERENCE_STEP * np.eye(width + 1, width, -1)
        # Without goals or loads, a pose only matters where it is near something.
        is_posed = np.full(count, bool(self.goals or len(body.hold_constraints)))
        is_posed[near.pose if near else []] = True
        poses = layer.posed(np.flatnonzero(is_posed)[:, None], probes[is_posed])
        hessian, gradient = np.zeros((count, width, width)), np.zeros((count, width))
        if is_posed.all():
            misses = [goal.misses(poses, layer.motion.size) for goal in self.goals]
            weights = np.where(body.hold_constraints[:, 8:9], TWO_HANDS_WEIGHT, UPRIGHT_WEIGHT)
            ties = (weights * constraint_errors(body.hold_constraints, poses)).reshape(count, width + 1, -1)
            residuals, jacobian = values_and_jacobian(np.concatenate([*misses, ties], axis=-1))
            hessian, gradient = transposed(jacobian) @ jacobian, (residuals[:, None] @ jacobian)[:, 0]
        barriers = self._barriers(probes, poses, np.cumsum(is_posed) - 1, near, margins)
        step = np.zeros_like(controls)
        for _ in range(4):
            barrier_hessian, barrier_gradient = barriers.quadratic(self._basis @ step)
            pull = self._basis.T @ (gradient + barrier_gradient) + self._stiffness @ controls * layer.lever_arms**2
            last, step = step, -self._solved(hessian + barrier_hessian + damping * np.diag(layer.lever_arms**2), pull)
            if (excess := float(length(self._basis @ step * layer.lever_arms).max()) / longest) > MOST_EXCESS:
                damping = (damping + LEAST_DAMPING) * excess
            elif length((step - last) * layer.lever_arms).max() < CONVERGED_STEP:
                break
        return step, damping

    def _barriers(
        self, probes: Floats, poses: Floats, slots: Ints, near: NearContacts | None, margins: Floats
    ) -> Barriers:
        """Return the linearised joint limits and contacts of each moment. `slots` are the moments' rows in `poses`."""
        low, high = self.layer.bounds[:, :, None]
        motion = self.layer.motion
        values, jacobian = values_and_jacobian(LIMIT_WEIGHT * np.concatenate([probes - low, high - probes], axis=-1))
        if near is None or not len(margins):
            return Barriers(values, jacobian)
        centres = motion.body.spheres.spheres[:, None, :3]
        places = rotations.transform(poses[slots[near.pose], :, near.joint], centres[near.node])
        is_self = near.other >= 0
        places[is_self] -= rotations.transform(
            poses[slots[near.pose[is_self]], :, near.other[is_self]], centres[near.other_node[is_self]]
        )
        slopes = values_and_jacobian(places @ near.normal[:, :, None])[1][:, 0]
        order = np.argsort(near.pose, kind="stable")
        rows = near.pose[order]
        columns = np.arange(len(rows)) - np.searchsorted(rows, rows)
        gaps = np.zeros((len(probes), columns.max() + 1))
        gradients = np.zeros((*gaps.shape, slopes.shape[1]))
        gaps[rows, columns] = margins[order]
        gradients[rows, columns] = slopes[order]
        weight = CLEARANCE_WEIGHT / motion.size
        return Barriers(np.hstack([values, weight * gaps]), np.hstack([jacobian, weight * gradients]))
