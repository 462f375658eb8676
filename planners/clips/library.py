"""Lay a character's clips and their mirror images end to end, so that one number names any frame of any clip."""

from dataclasses import asdict, dataclass, replace
from functools import cached_property

import numpy as np
from scipy.ndimage import maximum_filter1d

from ..arrays import Bools, Floats, Ints, runs
from ..body.skeleton import Skeleton
from ..locomotion.synthesis import accelerations
from .choices import BEHAVIOURS
from .contacts import GroundedClip
from .distance import HALF_WINDOW, POINTS, PointCloudWindows, cloud_of
from .ground_path import GroundPath
from .retargeted_clip import RetargetedClip, blended, ground_points
from .source_clip import UnusableClip

INTERVAL = 1 / 30  # seconds between two library frames, whatever the rate of the clips or of the scene
BLEND_FRAMES = round(HALF_WINDOW / INTERVAL)  # frames at each end of a clip that only serve for blending
# The behaviours, as indices into `BEHAVIOURS`.
WALK = 0
JOG = 1
DUCK = 2
JUMP = 3
WAIT = 4

SHORTEST_CLIP = 0.45  # seconds (tuned)
LOOPED_LENGTH = 4.0  # seconds to which a shorter cycle is repeated (tuned)
SHORTEST_STRIDE = 0.4  # metres in an adult that a cycle must travel to count as a stride (tuned)
SEAM_DISTANCE = 0.01  # metres in an adult within which a cycle's ends meet (tuned)
SEAM_KEYS = 1.8  # the ends also meet if they are no further apart than this many keys' motion (tuned)
WAITING_SPEED = 0.15  # m/s in an adult under which a frame shows waiting (tuned)
JOGGING_SPEED = 1.7  # m/s in an adult above which a frame near a flight phase shows jogging (tuned)
HABITUAL_SHARE = 0.9  # share of a clip; jumps that fill more of it are just how the actor walks (tuned)
DUCKING_SHARE = 0.86  # share of its standing height under which the head is ducking (tuned)
JUMP_HEIGHT = 0.42  # metres in an adult above which an ankle shows a jump (tuned)
JUMP_TIME = 0.28  # seconds with both feet in the air that show a jump (tuned)


@dataclass(frozen=True, eq=False)
class LibraryClip:
    """One retargeted clip at the library's frame rate, with its point clouds."""

    name: str
    tags: frozenset[str]
    is_mirrored: bool
    clip: RetargetedClip
    cloud: Floats  # (keys, points, 3)

    @classmethod
    def of(cls, name: str, tags: frozenset[str], grounded: GroundedClip, skeleton: Skeleton) -> "LibraryClip":
        """Return a grounded clip, looped if it is a short cycle, and resampled. Raises `UnusableClip`."""
        clip = grounded.clip
        if not clip.stands.any():
            raise UnusableClip("never has a foot standing on the ground")
        if not grounded.is_level:
            raise UnusableClip("climbs or descends, and a walk only uses level clips")
        if (seconds := (len(clip) - 1) * clip.interval) < SHORTEST_CLIP:
            raise UnusableClip(f"lasts only {seconds:.2f} s")
        clip = _looped(clip, skeleton).resampled(INTERVAL)
        if len(clip) < 4 * BLEND_FRAMES:
            raise UnusableClip(f"lasts only {seconds:.2f} s, and is no cycle")
        cloud = cloud_of(skeleton, clip.frames(skeleton)).astype(np.float32)
        return cls(name, tags, False, replace(clip, turns=clip.turns.astype(np.float32)), cloud)

    def mirrored(self, skeleton: Skeleton) -> "LibraryClip":
        """Return the clip's mirror image."""
        others = [POINTS.index(name.translate(str.maketrans("LR", "RL"))) for name in POINTS]
        clip = self.clip.mirrored(skeleton)
        clip = replace(clip, turns=clip.turns.astype(np.float32))
        return LibraryClip(self.name, self.tags, True, clip, self.cloud[:, others] * np.array([-1, 1, 1], np.float32))


def _looped(clip: RetargetedClip, skeleton: Skeleton) -> RetargetedClip:
    """Return a short cycle repeated to at least `LOOPED_LENGTH`, and any other clip as it is.

    A cycle's last key may be its first again, or the one before that.
    """
    if len(clip) * clip.interval >= LOOPED_LENGTH:
        return clip
    cloud = cloud_of(skeleton, clip.frames(skeleton))
    poses = cloud - cloud[:, :1] * (1, 1, 0)
    way = ground_points(cloud[:, 0])
    moves = np.diff(poses, axis=0)
    gap = np.abs(poses[-1] - poses[0]).mean()
    usual = np.abs(moves).mean()
    # Hand-keyed strides may ease in and out at their seam. Anything else must go on as it went.
    is_stride = abs(way[-1] - way[0]) > SHORTEST_STRIDE * skeleton.size
    if gap > max(SEAM_KEYS * usual, SEAM_DISTANCE * skeleton.size) or not (
        is_stride or (moves[0] * moves[-1]).sum() >= 0
    ):
        return clip
    period = len(clip) - int(gap < 0.6 * usual)
    step = (way[-1] - way[0]) * period / (len(clip) - 1)
    times = int(LOOPED_LENGTH / (period * clip.interval)) + 2
    parts = [(clip.moved(1, n * step), n * period, (n + 1) * period) for n in range(times)]
    return blended(parts, [n * period for n in range(1, times)], times * period, 0)


@dataclass(frozen=True, eq=False)
class ClipLibrary:
    """All of a character's clips, end to end. Unless it says otherwise, each array has one row for each frame."""

    skeleton: Skeleton
    items: tuple[LibraryClip, ...]

    def __len__(self) -> int:
        return int(self.starts[-1])

    @cached_property
    def starts(self) -> Ints:
        """Return the first frame of each item, and then the number of all frames."""
        return np.cumsum([0, *(len(item.clip) for item in self.items)])

    @cached_property
    def owners(self) -> Ints:
        """Return the index of each frame's item."""
        return np.repeat(np.arange(len(self.items)), np.diff(self.starts))

    @cached_property
    def frames_left(self) -> Ints:
        """Return how many more frames of its clip can be played after each frame, with room left for a blend."""
        return self.starts[self.owners + 1] - 1 - BLEND_FRAMES - np.arange(len(self))

    @cached_property
    def is_inner(self) -> Bools:
        """Tell for each frame whether its clip has room for a blend on both sides of it."""
        return (self.frames_left >= 0) & (np.arange(len(self)) - self.starts[self.owners] >= BLEND_FRAMES)

    @cached_property
    def is_mirrored(self) -> Bools:
        """Tell for each frame whether it belongs to a mirror image."""
        return np.array([item.is_mirrored for item in self.items])[self.owners]

    @cached_property
    def mirror_frames(self) -> Ints:
        """Return the number of each frame's mirror image, or -1. An item's mirror image is the item after it."""
        mirror_frames = np.full(len(self), -1)
        mirrored = np.flatnonzero(self.is_mirrored)
        mirror_frames[mirrored] = mirrored - np.diff(self.starts)[self.owners[mirrored]]
        mirror_frames[mirror_frames[mirrored]] = mirrored
        return mirror_frames

    @cached_property
    def cloud(self) -> Floats:
        """Return the (frames, points, 3) point clouds."""
        return np.concatenate([item.cloud for item in self.items])

    @cached_property
    def windows(self) -> PointCloudWindows:
        """Return the window of point clouds round each frame."""
        size = self.skeleton.size
        return PointCloudWindows.joined(
            [PointCloudWindows.of(item.cloud, item.clip.stands, size, INTERVAL) for item in self.items]
        )

    @cached_property
    def ground_path(self) -> GroundPath:
        """Return the clips' ground paths, end to end. Only differences within one item mean anything."""
        hips = (replace(item.clip, turns=item.clip.turns[:, :1]).frames(self.skeleton)[:, 0] for item in self.items)
        ground_paths = [asdict(GroundPath.of(own, self.skeleton.size, INTERVAL)) for own in hips]
        return GroundPath(
            **{name: np.concatenate([ground_path[name] for ground_path in ground_paths]) for name in ground_paths[0]}
        )

    @cached_property
    def jolts(self) -> Floats:
        """Return for each frame the greatest acceleration of any point of its cloud."""
        return np.concatenate([accelerations(item.cloud, INTERVAL).max(axis=1) for item in self.items])

    @cached_property
    def behaviours(self) -> Ints:
        """Return the behaviour that each frame shows.

        A clip that is tagged with a behaviour which none of its frames is seen to have shows it throughout.
        """
        speeds = np.split(self.ground_path.speeds, self.starts[1:-1])
        return np.concatenate([self._classify(item, own) for item, own in zip(self.items, speeds, strict=True)])

    def _classify(self, item: LibraryClip, speeds: Floats) -> Ints:
        """Return the behaviour of each frame of one clip, from its speed, its flight phases and its heights."""
        size = self.skeleton.size
        rest = self.skeleton.rest
        heights = item.cloud[..., 2]
        flies = item.clip.stands.max(axis=1) < 0.5
        ankles = heights[:, [POINTS.index(f"foot.{s}") for s in "LR"]]
        found = np.where(speeds < WAITING_SPEED * size**0.5, WAIT, WALK)
        found[maximum_filter1d(flies, 6 * BLEND_FRAMES) & (speeds > JOGGING_SPEED * size**0.5)] = JOG
        jumps = (ankles.max(axis=1) > JUMP_HEIGHT * size) & (found != JOG)
        for first, last in runs(flies):
            jumps[first : last + 1] |= (last - first) * INTERVAL > JUMP_TIME
        jumps &= maximum_filter1d(jumps, 6 * BLEND_FRAMES).mean() < HABITUAL_SHARE  # else it is how this actor walks
        found[maximum_filter1d(jumps, 3 * BLEND_FRAMES)] = JUMP
        standing = (rest[self.skeleton.index["head"], :, 3] - rest[self.skeleton.index["foot.L"], :, 3]) @ rest[0, :, 2]
        found[heights[:, POINTS.index("head")] - np.quantile(ankles, 0.1) < DUCKING_SHARE * standing] = DUCK
        for behaviour in (number for number, name in enumerate(BEHAVIOURS) if name in item.tags):
            found[:] = found if (found == behaviour).any() else behaviour
        return found

    def tagged(self, tag: str) -> Bools:
        """Tell for each frame whether its clip has a tag or that name.

        For a behaviour, tell whether the frame shows it.
        """
        if tag in BEHAVIOURS:
            return self.behaviours == BEHAVIOURS.index(tag)
        return np.array([tag in (*item.tags, item.name.casefold()) for item in self.items])[self.owners]

    def clip_from(self, frame: int, count: int) -> RetargetedClip:
        """Return `count` frames of the library from `frame` on, or fewer if that frame's clip ends."""
        key = frame - self.starts[self.owners[frame]]
        return self.items[self.owners[frame]].clip[key : key + count]
