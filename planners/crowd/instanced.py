"""The bodies of instanced walkers. Their poses are baked, so they cannot give way, but what they touch is listed."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy.spatial import cKDTree

from ..arrays import Bools, Floats, Ints
from ..body.sphere_tree import SphereTree
from ..geometry import rotations
from ..geometry.yaws import turned
from ..progress import Progress
from .body_contacts import find_touches
from .body_separation import REPORTED, CrowdBody
from .cycles import SHOWN_PHASES
from .faults import CrowdFault
from .tracks import TICK, Tracks

ARMS_LENGTH = 0.8  # an adult's metres between hips, within which two strides can meet
BATCH = 20_000  # pairs that are tested at once


@dataclass(frozen=True, eq=False)
class BakedPoses:
    """A character's baked poses, at its own size."""

    spheres: SphereTree
    size: float
    poses: Floats  # (POSES, joints, 3, 4)


@dataclass(frozen=True, eq=False)
class InstancedWalkers:
    """Parallel arrays over some instanced walkers."""

    tracks: Tracks
    phases: Floats  # (ticks, n), as is the next
    speed_levels: Floats
    kinds: Ints  # each one's look
    scales: Floats
    looks: Sequence[BakedPoses | None]  # by kind, for those that are used

    def occupant(self, index: int, keys: range, interval: float) -> CrowdBody:
        """Return one's body on some keys, as the geometry nodes show it."""
        times, own = np.array(keys) * interval, self.tracks.only(np.array([index]))
        (places, yaws), ticks = own.held(), ((times - own.start) / TICK + 1e-3).astype(np.int64)
        signals = *places[:, 0].T, yaws[:, 0], self.phases[:, index]
        *place, yaw, phase = (np.interp(times, own.times, signal) for signal in signals)
        look = self._scaled[self.kinds[index], self.scales[index]]
        poses = look.poses[_pose_of(phase, self.speed_levels[ticks, index])]
        frames = rotations.chain(rotations.frame(turned(yaw), np.column_stack(place))[:, None], poses)
        frames[~own.is_present[ticks, 0]] = np.nan
        return CrowdBody(look.spheres, look.size, keys.start, frames)

    def overlaps(self, ticks: Ints, is_planned: Bools, progress: Progress) -> list[CrowdFault]:
        """Return the deepest overlap on some ticks between each two walkers, of whom the first is being planned."""
        near = self._near(ticks, is_planned, progress)
        classes = (
            np.unique(np.column_stack([self.kinds, self.scales]), axis=0, return_inverse=True)[1]
            .ravel()
            .astype(np.int64)
        )
        codes, found = classes[near[:, 1]] * len(classes) + classes[near[:, 2]], []
        for code in np.unique(codes).tolist():
            for batch in np.array_split(own := near[codes == code], 1 + len(own) // BATCH):
                progress.tick()
                found.append(self._touching(batch))
        rows = np.vstack([np.empty((0, 8)), *found])
        rows = rows[np.lexsort(rows[:, [0, 2, 1]].T)]
        faults, times = [], self.tracks.times
        for own in np.split(rows, np.flatnonzero(np.diff(rows[:, 1:3], axis=0).any(axis=1)) + 1) if len(rows) else ():
            worst = own[own[:, 4].argmax()]
            (tick, agent, other, joint), (first, last) = map(int, worst[:4]), times[own[[0, -1], 0].astype(np.int64)]
            faults.append(CrowdFault(agent, other, first, last, times[tick], float(worst[4]), worst[5:], joint))
        return faults

    @cached_property
    def _scaled(self) -> dict[tuple[int, float], BakedPoses]:
        found = {}
        for type_index, scale in {*zip(self.kinds.tolist(), self.scales.tolist(), strict=True)}:
            look = self.looks[type_index]
            assert look
            spheres = look.spheres._replace(spheres=scale * look.spheres.spheres)
            found[type_index, scale] = BakedPoses(spheres, scale * look.size, look.poses * (1, 1, 1, scale))
        return found

    def _near(self, ticks: Ints, is_planned: Bools, progress: Progress) -> Ints:
        """Return (n, 3) rows of a tick, a walker who is being planned, and another within arm's length of it."""
        found, reach = (
            [np.empty((0, 3), np.int64)],
            ARMS_LENGTH * max((o.size for o in self._scaled.values()), default=0),
        )
        for tick in ticks.tolist():
            progress.tick()
            there = np.flatnonzero(self.tracks.is_present[tick])
            pairs = there[cKDTree(self.tracks.places[tick, there]).query_pairs(reach, output_type="ndarray")]
            pairs = np.where(is_planned[pairs[:, :1]], pairs, pairs[:, ::-1])[is_planned[pairs].any(axis=1)]
            found.append(np.column_stack([np.full(len(pairs), tick), pairs]))
        return np.vstack(found)

    def _touching(self, near: Ints) -> Floats:
        """Return such rows as overlap, with the joint, the depth and the place. All are of the same two looks."""
        ticks, pairs = near[:, :1], near[:, 1:]
        ours, theirs = (self._scaled[self.kinds[one], self.scales[one]] for one in pairs[0])
        spots = rotations.frame(turned(self.tracks.yaws[ticks, pairs]), self.tracks.places[ticks, pairs])
        moves = rotations.chain(rotations.inverse(spots[:, 0]), spots[:, 1])
        poses, whole = (
            _pose_of(self.phases[ticks, pairs], self.speed_levels[ticks, pairs]),
            np.zeros(ours.poses.shape[1], np.int64),
        )
        bodies = (ours.spheres, theirs.spheres), (ours.poses, theirs.poses)
        contacts = find_touches(*bodies, poses, whole, -REPORTED * ours.size, moves)
        joints = ours.spheres.links[contacts.node, 0]
        frames = rotations.chain(spots[contacts.row, 0], ours.poses[poses[contacts.row, 0], joints])
        places = rotations.place(frames, ours.spheres.spheres[contacts.node, :3])
        return np.column_stack([near[contacts.row], joints, -contacts.gap, places])


def _pose_of(phases: Floats, speed_levels: Floats) -> Ints:
    """Return the index among `Cycles.shown` that the geometry nodes pick."""
    poses = np.floor(speed_levels + 0.5) * SHOWN_PHASES + np.floor(phases % 1 * SHOWN_PHASES).clip(max=SHOWN_PHASES - 1)
    return np.maximum(poses - (SHOWN_PHASES - 1), 0).astype(np.int64)
