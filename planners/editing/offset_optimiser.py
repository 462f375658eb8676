"""Find the least and smoothest offsets that keep a layer clear and bring it to some goals, by Gauss-Newton.

The offsets are a spline, so the clip keeps its timing and its fine detail (Gleicher, 1998). Steps are short and never
go deep into anything, so the limbs stay on the side of each obstacle on which they began.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy import sparse
from scipy.interpolate import BSpline
from scipy.sparse.linalg import spsolve

from ..arrays import Floats
from ..body.linearise import NUDGE, Barriers, split
from ..body.load import straying
from ..geometry import rotations
from ..geometry.rotations import length, transposed
from ..progress import Progress
from .offset_layer import OffsetLayer
from .proximity_query import NearContacts
from .required_clearance import RequiredClearance

KNOTS, BLENDING = 0.1, 0.15  # seconds in an adult between two knots, and in which an offset dies away by itself
HARD, LIMIT = 60.0, 8.0  # the weights of a metre's room, and of a radian past a limit
UPRIGHT, TIED = 0.4, 3.0  # and of a load's leeway: to tip, and between two hands
# Metres in an adult.
LONGEST_STEP, AHEAD, DEEPEST, SETTLED = 0.05, 0.035, 0.012, 0.0015
TURNING = 0.1  # by which a goal's rotation counts

ROUNDS = 24


@dataclass(frozen=True, eq=False)
class JointGoal:
    """For a joint, at each of a layer's moments."""

    joint: int
    frames: Floats  # (moments, 3, 4)
    weights: Floats  # (moments,), against a metre of offset
    tip: Floats | None = None  # a point of its frame. If given, it is all that must get there, to those origins

    def misses(self, poses: Floats, size: float) -> Floats:
        """(moments, nudges, n) for poses with those two axes."""
        own, wanted = poses[:, :, self.joint], self.frames[:, None]
        if self.tip is None:
            misses = ((own - wanted) * (TURNING, TURNING, TURNING, 1 / size)).reshape(*own.shape[:2], 12)
        else:
            misses = (rotations.place(own, self.tip) - wanted[..., 3]) / size
        return misses * self.weights[:, None, None]


@dataclass(frozen=True, eq=False)
class OffsetOptimiser:
    layer: OffsetLayer
    free_ends: tuple[bool, bool]  # at any other, the offsets begin or end unseen
    goals: Sequence[JointGoal] = ()
    room: RequiredClearance | None = None

    def solve(self, guess: Floats | None, progress: Progress) -> Floats:
        """(moments, offsets), to be verified."""
        size, levers = self.layer.clip.size, self.layer.levers
        controls = np.zeros((self._basis.shape[1], len(levers)))
        if guess is not None:
            controls = np.linalg.lstsq(self._basis.toarray(), guess, rcond=1e-3)[0]
        near, spare = self._spare(controls)
        longest = LONGEST_STEP * (1 if self.room else 3)
        for _ in range(ROUNDS):
            progress.tick()
            step, worst = self._step(controls, near, spare), min(spare.min(initial=0), -DEEPEST * size)
            reach = float(length(self._basis @ step * levers).max())
            step /= max(reach / longest, 1)
            for share in (1.0, 0.4, 0.15):
                near, spare = self._spare(controls + share * step)
                if spare.min(initial=0) >= worst:
                    break
            controls, longest = controls + share * step, longest * (0.93 if share == 1 else 0.6)
            if min(reach, longest) < SETTLED:
                break
        return np.asarray(self._basis @ controls)

    @cached_property
    def _spans(self) -> int:
        return max(round((self.layer.last - self.layer.first) / self.layer.clip.keys_in(KNOTS)), 4)

    @cached_property
    def _basis(self) -> sparse.csr_array:
        """(moments, controls): cubic B-splines, without those that reach past an end that is not free."""
        places = np.linspace(0, self._spans, len(self.layer.keys))
        basis = BSpline.design_matrix(places, np.arange(-3.0, self._spans + 4), 3)[:, self._kept]
        basis.data[basis.data < 1e-12] = 0
        return basis

    @property
    def _kept(self) -> slice:
        return slice(0 if self.free_ends[0] else 3, self._spans + (3 if self.free_ends[1] else 0))

    @cached_property
    def _spread(self) -> sparse.csr_array:
        return sparse.kron(self._basis, sparse.identity(len(self.layer.levers)), "csr")

    @cached_property
    def _stiffness(self) -> sparse.csr_array:
        """Of the offsets, their speed and their acceleration, weighed so that one dies away without overshooting."""
        layer, each = self.layer, np.eye(self._spans + 3)[:, self._kept]
        seconds = (layer.last - layer.first) * layer.clip.interval / self._spans
        scale = BLENDING * layer.clip.size**0.5 / seconds
        rows = np.vstack([each, 2**0.5 * scale * np.diff(each, axis=0), scale**2 * np.diff(each, 2, axis=0)])
        form = sparse.csr_array(rows.T @ rows * len(layer.keys) / self._spans)
        return sparse.kron(form, sparse.diags(layer.levers**2), "csr")

    def _spare(self, controls: Floats) -> tuple[NearContacts | None, Floats]:
        if self.room is None:
            return None, np.empty(0)
        moments = np.arange(len(self.layer.keys))
        return self.room.spare(moments, self.layer.posed(moments, self._basis @ controls), AHEAD * self.layer.clip.size)

    def _step(self, controls: Floats, near: NearContacts | None, spare: Floats) -> Floats:
        """Barriers join as the step breaks them."""
        layer, body, (count, width) = self.layer, self.layer.clip.body, self.layer.angles.shape
        probes = (self._basis @ controls)[:, None] + NUDGE * np.eye(width + 1, width, -1)
        poses = layer.posed(np.arange(count)[:, None], probes)
        misses = [goal.misses(poses, layer.clip.size) for goal in self.goals]
        ties = (np.where(body.ties[:, 8:9], TIED, UPRIGHT) * straying(body.ties, poses)).reshape(count, width + 1, -1)
        residuals, jacobian = split(np.concatenate([*misses, ties], axis=-1))
        hessian, gradient = transposed(jacobian) @ jacobian, (residuals[:, None] @ jacobian)[:, 0]
        walls, step = self._barriers(probes, poses, near, spare), np.zeros_like(controls)
        for _ in range(4):
            wall_hessian, wall_gradient = walls.quadratic(self._basis @ step)
            blocks = sparse.bsr_array((hessian + wall_hessian, np.arange(count), np.arange(count + 1)))
            system = self._spread.T @ blocks.tocsr() @ self._spread + self._stiffness
            pull = self._spread.T @ (gradient + wall_gradient).ravel() + self._stiffness @ controls.ravel()
            last, step = step, -spsolve(system.tocsc(), pull, "NATURAL").reshape(controls.shape)
            if length((step - last) * layer.levers).max() < SETTLED:
                break
        return step

    def _barriers(self, probes: Floats, poses: Floats, near: NearContacts | None, spare: Floats) -> Barriers:
        (low, high), clip = self.layer.bounds[:, :, None], self.layer.clip
        values, jacobian = split(LIMIT * np.concatenate([probes - low, high - probes], axis=-1))
        if near is None or not len(spare):
            return Barriers(values, jacobian)
        centres = clip.body.spheres.spheres[:, None, :3]
        places = rotations.place(poses[near.pose, :, near.joint], centres[near.node])
        own = near.other >= 0
        places[own] -= rotations.place(poses[near.pose[own], :, near.other[own]], centres[near.other_node[own]])
        slopes = split(places @ near.normal[:, :, None])[1][:, 0]
        order = np.argsort(near.pose, kind="stable")
        rows = near.pose[order]
        columns = np.arange(len(rows)) - np.searchsorted(rows, rows)
        gaps = np.zeros((len(probes), columns.max() + 1))
        gradients = np.zeros((*gaps.shape, slopes.shape[1]))
        gaps[rows, columns], gradients[rows, columns] = spare[order], slopes[order]
        weight = HARD / clip.size
        return Barriers(np.hstack([values, weight * gaps]), np.hstack([jacobian, weight * gradients]))
