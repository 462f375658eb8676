"""The bodies of instanced agents. Their poses are baked, so they cannot yield, but their overlaps are listed."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy.spatial import cKDTree

from ..arrays import Bools, Floats, Ints
from ..body.sphere_tree import SphereTree
from ..geometry import rotations
from ..geometry.yaws import yaw_matrix
from ..progress import Progress
from .body_contacts import find_contacts
from .body_separation import REPORTED_DEPTH, CrowdBody
from .cycles import BAKED_PHASES
from .faults import CrowdFault
from .tracks import TICK, Tracks

NEAR = 0.8  # metres in an adult between two agents' hips, within which their limbs can meet; tuned
BATCH = 20_000  # pairs of poses that are tested at once; tuned


@dataclass(frozen=True, eq=False)
class BakedPoses:
    """The poses that are baked for a character's instanced agents."""

    spheres: SphereTree
    size: float  # over an adult's
    poses: Floats  # (POSES, joints, 3, 4), as `WalkCycles.shown` gives them


@dataclass(frozen=True, eq=False)
class InstancedWalkers:
    """The instanced agents of a crowd, as arrays with one entry or column for each agent."""

    tracks: Tracks
    phases: Floats  # (ticks, n), as `WalkCycles.timing` gives them
    speed_levels: Floats  # (ticks, n), as `WalkCycles.timing` gives them
    type_indices: Ints  # the index of each agent's character
    scales: Floats  # each agent's size over that of its character
    baked_poses: Sequence[BakedPoses | None]  # for each character; None if no agent here uses it

    def crowd_body(self, index: int, keys: range, interval: float) -> CrowdBody:
        """Return one agent's body on some keys, as the geometry nodes show it."""
        times = np.array(keys) * interval
        own = self.tracks.only(np.array([index]))
        places, yaws = own.held()
        ticks = ((times - own.start) / TICK + 1e-3).astype(np.int64)
        signals = *places[:, 0].T, yaws[:, 0], self.phases[:, index]
        *place, yaw, phase = (np.interp(times, own.times, signal) for signal in signals)
        baked = self._scaled[self.type_indices[index], self.scales[index]]
        poses = baked.poses[_baked_index(phase, self.speed_levels[ticks, index])]
        frames = rotations.compose(rotations.frame(yaw_matrix(yaw), np.column_stack(place))[:, None], poses)
        frames[~own.is_present[ticks, 0]] = np.nan
        return CrowdBody(baked.spheres, baked.size, keys.start, frames)

    def overlaps(self, ticks: Ints, is_planned: Bools, progress: Progress) -> list[CrowdFault]:
        """Return the deepest overlap of each two agents on some ticks, where at least one of the two `is_planned`.

        The fault's `agent` is one that is planned.
        """
        near = self._near_pairs(ticks, is_planned, progress)
        builds = np.column_stack([self.type_indices, self.scales])
        classes = np.unique(builds, axis=0, return_inverse=True)[1].ravel().astype(np.int64)
        codes = classes[near[:, 1]] * len(classes) + classes[near[:, 2]]
        found = []
        for code in np.unique(codes).tolist():
            for batch in np.array_split(own := near[codes == code], 1 + len(own) // BATCH):
                progress.tick()
                found.append(self._overlap_rows(batch))
        rows = np.vstack([np.empty((0, 8)), *found])
        rows = rows[np.lexsort(rows[:, [0, 2, 1]].T)]
        faults = []
        times = self.tracks.times
        for own in np.split(rows, np.flatnonzero(np.diff(rows[:, 1:3], axis=0).any(axis=1)) + 1) if len(rows) else ():
            worst = own[own[:, 4].argmax()]
            tick, agent, other, joint = map(int, worst[:4])
            first, last = times[own[[0, -1], 0].astype(np.int64)]
            faults.append(CrowdFault(agent, other, first, last, times[tick], float(worst[4]), worst[5:], joint))
        return faults

    @cached_property
    def _scaled(self) -> dict[tuple[int, float], BakedPoses]:
        """Return the baked poses for each character and scale that is in use."""
        found = {}
        for type_index, scale in {*zip(self.type_indices.tolist(), self.scales.tolist(), strict=True)}:
            baked = self.baked_poses[type_index]
            assert baked
            spheres = baked.spheres._replace(spheres=scale * baked.spheres.spheres)
            found[type_index, scale] = BakedPoses(spheres, scale * baked.size, baked.poses * (1, 1, 1, scale))
        return found

    def _near_pairs(self, ticks: Ints, is_planned: Bools, progress: Progress) -> Ints:
        """Return (n, 3) rows of a tick, an agent that is planned, and another agent that is near it then."""
        found = [np.empty((0, 3), np.int64)]
        reach = NEAR * max((o.size for o in self._scaled.values()), default=0)
        for tick in ticks.tolist():
            progress.tick()
            there = np.flatnonzero(self.tracks.is_present[tick])
            pairs = there[cKDTree(self.tracks.places[tick, there]).query_pairs(reach, output_type="ndarray")]
            pairs = np.where(is_planned[pairs[:, :1]], pairs, pairs[:, ::-1])[is_planned[pairs].any(axis=1)]
            found.append(np.column_stack([np.full(len(pairs), tick), pairs]))
        return np.vstack(found)

    def _overlap_rows(self, near: Ints) -> Floats:
        """Return the rows of `_near_pairs` whose bodies overlap, each followed by the joint, the depth and the point.

        In all the given rows, the first agents must share one character and scale, and so must the second.
        """
        ticks, pairs = near[:, :1], near[:, 1:]
        ours, theirs = (self._scaled[self.type_indices[one], self.scales[one]] for one in pairs[0])
        spots = rotations.frame(yaw_matrix(self.tracks.yaws[ticks, pairs]), self.tracks.places[ticks, pairs])
        moves = rotations.compose(rotations.inverse(spots[:, 0]), spots[:, 1])
        poses = _baked_index(self.phases[ticks, pairs], self.speed_levels[ticks, pairs])
        whole = np.zeros(ours.poses.shape[1], np.int64)
        bodies = (ours.spheres, theirs.spheres), (ours.poses, theirs.poses)
        contacts = find_contacts(*bodies, poses, whole, -REPORTED_DEPTH * ours.size, moves)
        joints = ours.spheres.links[contacts.node, 0]
        frames = rotations.compose(spots[contacts.row, 0], ours.poses[poses[contacts.row, 0], joints])
        places = rotations.transform(frames, ours.spheres.spheres[contacts.node, :3])
        return np.column_stack([near[contacts.row], joints, -contacts.gap, places])


def _baked_index(phases: Floats, speed_levels: Floats) -> Ints:
    """Return the index of the baked pose that the geometry nodes pick for each phase and speed level."""
    poses = np.floor(speed_levels + 0.5) * BAKED_PHASES + np.floor(phases % 1 * BAKED_PHASES).clip(max=BAKED_PHASES - 1)
    return np.maximum(poses - (BAKED_PHASES - 1), 0).astype(np.int64)
