"""A character's clips and their mirror images, laid end to end so that one number names any frame of any."""

from dataclasses import asdict, dataclass, replace
from functools import cached_property

import numpy as np
from scipy.ndimage import maximum_filter1d

from ..arrays import Bools, Floats, Ints
from ..body.skeleton import Skeleton
from ..editing.motion_in_scene import runs
from ..locomotion.synthesis import jolts
from .choices import BEHAVIOURS
from .contacts import GroundedClip
from .distance import HALF, POINTS, PointCloudWindows, cloud_of
from .ground_path import GroundPath
from .retargeted_clip import RetargetedClip, blended, flat
from .source_clip import UnusableClip

INTERVAL = 1 / 30  # whatever the rate of the clips or of the scene
EDGE = round(HALF / INTERVAL)  # frames at each end of a clip that only serve for blending
WALK, JOG, DUCK, JUMP, WAIT = range(len(BEHAVIOURS))
# In an adult's metres and seconds.
SHORTEST, LOOPED, STRIDE = 0.45, 4.0, 0.4  # a cycle is repeated to that length
SEAMLESS, SEAM = 0.01, 1.8  # its ends are so near, or as near as so many keys' motion
STANDING, JOGGING = 0.15, 1.7  # m/s
HABITUAL = 0.9  # the share of a clip
STOOPED, HURDLING, LEAPING = 0.86, 0.42, 0.28  # the head's share of its height; an ankle's height; time in the air


@dataclass(frozen=True, eq=False)
class LibraryClip:
    name: str
    tags: frozenset[str]
    is_mirrored: bool
    reel: RetargetedClip
    cloud: Floats  # (keys, points, 3)

    @classmethod
    def of(cls, name: str, tags: frozenset[str], grounding: GroundedClip, skeleton: Skeleton) -> "LibraryClip":
        """Raises `UnusableClip`."""
        reel = grounding.reel
        if not reel.stands.any():
            raise UnusableClip("never has a foot standing on the ground")
        if not grounding.is_level:
            raise UnusableClip("climbs or descends, and a walk only uses level clips")
        if (seconds := (len(reel) - 1) * reel.interval) < SHORTEST:
            raise UnusableClip(f"lasts only {seconds:.2f} s")
        reel = _looped(reel, skeleton).every(INTERVAL)
        if len(reel) < 4 * EDGE:
            raise UnusableClip(f"lasts only {seconds:.2f} s, and is no cycle")
        cloud = cloud_of(skeleton, reel.frames(skeleton)).astype(np.float32)
        return cls(name, tags, False, replace(reel, turns=reel.turns.astype(np.float32)), cloud)

    def mirrored(self, skeleton: Skeleton) -> "LibraryClip":
        others = [POINTS.index(name.translate(str.maketrans("LR", "RL"))) for name in POINTS]
        reel = self.reel.mirrored(skeleton)
        reel = replace(reel, turns=reel.turns.astype(np.float32))
        return LibraryClip(self.name, self.tags, True, reel, self.cloud[:, others] * np.array([-1, 1, 1], np.float32))


def _looped(reel: RetargetedClip, skeleton: Skeleton) -> RetargetedClip:
    """A cycle's last key is its first again, or the one before that."""
    if len(reel) * reel.interval >= LOOPED:
        return reel
    cloud = cloud_of(skeleton, reel.frames(skeleton))
    poses, way = cloud - cloud[:, :1] * (1, 1, 0), flat(cloud[:, 0])
    moves = np.diff(poses, axis=0)
    gap, usual = np.abs(poses[-1] - poses[0]).mean(), np.abs(moves).mean()
    # Hand-keyed strides may ease in and out at their seam. Anything else must go on as it went.
    is_stride = abs(way[-1] - way[0]) > STRIDE * skeleton.size
    if gap > max(SEAM * usual, SEAMLESS * skeleton.size) or not (is_stride or (moves[0] * moves[-1]).sum() >= 0):
        return reel
    period = len(reel) - int(gap < 0.6 * usual)
    step, times = (way[-1] - way[0]) * period / (len(reel) - 1), int(LOOPED / (period * reel.interval)) + 2
    parts = [(reel.moved(1, n * step), n * period, (n + 1) * period) for n in range(times)]
    return blended(parts, [n * period for n in range(1, times)], times * period, 0)


@dataclass(frozen=True, eq=False)
class ClipLibrary:
    """Its arrays are over all the frames."""

    skeleton: Skeleton
    items: tuple[LibraryClip, ...]

    def __len__(self) -> int:
        return int(self.starts[-1])

    @cached_property
    def starts(self) -> Ints:
        """Of each item, and then the end."""
        return np.cumsum([0, *(len(item.reel) for item in self.items)])

    @cached_property
    def owners(self) -> Ints:
        return np.repeat(np.arange(len(self.items)), np.diff(self.starts))

    @cached_property
    def left(self) -> Ints:
        """How many more frames can be played after each."""
        return self.starts[self.owners + 1] - 1 - EDGE - np.arange(len(self))

    @cached_property
    def is_inner(self) -> Bools:
        """Whether there is room to blend on both sides."""
        return (self.left >= 0) & (np.arange(len(self)) - self.starts[self.owners] >= EDGE)

    @cached_property
    def is_mirrored(self) -> Bools:
        return np.array([item.is_mirrored for item in self.items])[self.owners]

    @cached_property
    def images(self) -> Ints:
        """Each frame's mirror image, or -1. That of an item follows it."""
        images, mirrored = np.full(len(self), -1), np.flatnonzero(self.is_mirrored)
        images[mirrored] = mirrored - np.diff(self.starts)[self.owners[mirrored]]
        images[images[mirrored]] = mirrored
        return images

    @cached_property
    def cloud(self) -> Floats:
        return np.concatenate([item.cloud for item in self.items])

    @cached_property
    def windows(self) -> PointCloudWindows:
        size = self.skeleton.size
        return PointCloudWindows.joined(
            [PointCloudWindows.of(item.cloud, item.reel.stands, size, INTERVAL) for item in self.items]
        )

    @cached_property
    def trail(self) -> GroundPath:
        """Only differences within one item mean anything."""
        hips = (replace(item.reel, turns=item.reel.turns[:, :1]).frames(self.skeleton)[:, 0] for item in self.items)
        trails = [asdict(GroundPath.of(own, self.skeleton.size, INTERVAL)) for own in hips]
        return GroundPath(**{name: np.concatenate([trail[name] for trail in trails]) for name in trails[0]})

    @cached_property
    def jolts(self) -> Floats:
        """The greatest acceleration of any point."""
        return np.concatenate([jolts(item.cloud, INTERVAL).max(axis=1) for item in self.items])

    @cached_property
    def behaviours(self) -> Ints:
        """What each frame shows. A clip shows throughout a behaviour that it is tagged with, if none is seen."""
        speeds = np.split(self.trail.speeds, self.starts[1:-1])
        return np.concatenate([self._behaviours(item, own) for item, own in zip(self.items, speeds, strict=True)])

    def _behaviours(self, item: LibraryClip, speeds: Floats) -> Ints:
        size, rest, heights = self.skeleton.size, self.skeleton.rest, item.cloud[..., 2]
        flies, ankles = item.reel.stands.max(axis=1) < 0.5, heights[:, [POINTS.index(f"foot.{s}") for s in "LR"]]
        found = np.where(speeds < STANDING * size**0.5, WAIT, WALK)
        found[maximum_filter1d(flies, 6 * EDGE) & (speeds > JOGGING * size**0.5)] = JOG
        jumps = (ankles.max(axis=1) > HURDLING * size) & (found != JOG)
        for first, last in runs(flies):
            jumps[first : last + 1] |= (last - first) * INTERVAL > LEAPING
        jumps &= maximum_filter1d(jumps, 6 * EDGE).mean() < HABITUAL  # else it is how this actor walks
        found[maximum_filter1d(jumps, 3 * EDGE)] = JUMP
        standing = (rest[self.skeleton.index["head"], :, 3] - rest[self.skeleton.index["foot.L"], :, 3]) @ rest[0, :, 2]
        found[heights[:, POINTS.index("head")] - np.quantile(ankles, 0.1) < STOOPED * standing] = DUCK
        for behaviour in (number for number, name in enumerate(BEHAVIOURS) if name in item.tags):
            found[:] = found if (found == behaviour).any() else behaviour
        return found

    def tagged(self, tag: str) -> Bools:
        """The frames of the clips that have a tag or a name, or for a behaviour those that show it."""
        if tag in BEHAVIOURS:
            return self.behaviours == BEHAVIOURS.index(tag)
        return np.array([tag in (*item.tags, item.name.casefold()) for item in self.items])[self.owners]

    def reel_from(self, frame: int, count: int) -> RetargetedClip:
        """Which is shorter if the clip ends."""
        key = frame - self.starts[self.owners[frame]]
        return self.items[self.owners[frame]].reel[key : key + count]
