"""A clip as its own skeleton plays it, in any units and axes, and the humanoid that acts in it."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace

import numpy as np

from ..arrays import Floats, Ints
from ..body.bones import Bones, with_descendants
from ..body.recognise import find_roles
from ..body.roles import ARM, LEG, SIDES
from ..body.skeleton import Skeleton, build_skeleton
from ..errors import PlanError
from ..geometry import rotations
from ..geometry.rotations import X, Y, Z, length, reject, unit

FEWEST, MOST_FRAMES = 4, 400_000  # keys
LEAP = 6.0  # times the usual acceleration: a first or last key that is reached so abruptly has been added
UPRIGHT = 0.97  # of the greatest height, from which a pose counts toward the mean standing one
CROOKED, LOPSIDED = np.radians(28), 0.2  # the most that a human rest pose has; the second is a share of the leg


class UnusableClip(PlanError):
    """A clip cannot be used. The message completes the sentence "The clip 'Walk' ..."."""

    def __init__(self, reason: str) -> None:
        super().__init__("bad_input", reason)


@dataclass(frozen=True, eq=False)
class SourceClip:
    """Parallel arrays over the bones, parents first. Frames are in the world, and may be scaled."""

    names: tuple[str, ...]
    parents: Ints
    rest: Floats  # (bones, 3, 4)
    poses: Floats  # (keys, bones, 3, 4)
    interval: float
    given: Mapping[str, str] = field(default_factory=dict)  # bones that are known, by role
    is_rate_known: bool = True


@dataclass(frozen=True, eq=False)
class CanonicalClip:
    """A recording in the canonical joints, with Z up."""

    skeleton: Skeleton
    frames: Floats  # (keys, joints, 3, 4)
    has_human_rest: bool  # else its joints' zeros are those of its mean standing pose


def acting_of(recording: SourceClip) -> CanonicalClip:
    """Raises `UnusableClip`."""
    if not np.isfinite(recording.poses).all():
        raise UnusableClip("has keys that are not numbers")
    poses = _without_added_poses(recording.poses)
    if len(poses) < FEWEST:
        raise UnusableClip(f"has only {len(poses)} frames")
    recording = replace(recording, rest=_rigid(recording.rest), poses=_rigid(poses))
    roles, is_human = _roles(recording)
    poses = rotations.chain(rotations.frame(_levelling(recording, roles, is_human), np.zeros(3)), recording.poses)
    rest = recording.rest if is_human else _mean_stance(poses, recording.parents, roles)
    skeleton = build_skeleton(_bones(recording, rest), roles)
    frames = skeleton.frames_from(rotations.chain(poses, rotations.inverse(rest)))
    frames[:, 0, :, 3] = _middle(poses, roles, "thigh")
    return CanonicalClip(skeleton, frames, is_human)


def _rigid(frames: Floats) -> Floats:
    return rotations.frame(rotations.nearest_rotation(frames), frames[..., 3])


def _without_added_poses(poses: Floats) -> Floats:
    """Such as a T-pose before the take. Resampling may have smeared it over two keys."""
    changes = length(np.diff(poses[..., 3], 2, axis=0)).mean(axis=1)
    if len(changes) < 2 * FEWEST:
        return poses
    least, kept = 0.02 * float(np.ptp(poses[len(poses) // 2, :, :, 3], axis=0).max()), []
    for ends in (changes[:12], changes[:-13:-1]):
        leaps = np.flatnonzero(ends[:3] > max(LEAP * float(np.median(ends)), least))
        kept.append(int(leaps[-1]) + 1 if len(leaps) else 0)
    return poses[kept[0] : len(poses) - kept[1]]


def _bones(recording: SourceClip, frames: Floats) -> Bones:
    return Bones(recording.names, recording.parents, frames[..., 3], np.zeros(len(frames)), frames[..., 3])


def _middle(frames: Floats, roles: Mapping[str, int], part: str) -> Floats:
    return frames[..., 3][..., [roles[f"{part}.{side}"] for side in SIDES], :].mean(axis=-2)


def _roles(recording: SourceClip) -> tuple[dict[str, int], bool]:
    """From the rest pose if that is a human one, and else from the poses in which it is longest."""
    places, refusal = recording.poses[..., 3], None
    longest = np.argsort(-np.ptp(places, axis=1).max(axis=1), kind="stable")
    for frames in (recording.rest, *recording.poses[longest[:: max(len(longest) // 6, 1)]]):
        try:
            roles = find_roles(_bones(recording, frames), Z, -Y, recording.given)
        except PlanError as error:
            refusal = refusal or error
        else:
            if frames is not recording.rest or _is_human(frames, roles):
                return roles, frames is recording.rest
    raise UnusableClip(f"shows no humanoid. {refusal or 'Name its bones in its bone map.'}".rstrip("."))


def _is_human(frames: Floats, roles: Mapping[str, int]) -> bool:
    """Whether it stands straight, with its sides alike."""
    at, pelvis = frames[..., 3], _middle(frames, roles, "thigh")
    legs, left = pelvis - _middle(frames, roles, "foot"), unit(at[roles["thigh.L"]] - at[roles["thigh.R"]])
    aside = [reject(at[roles[f"{part}.L"]] - at[roles[f"{part}.R"]], left) for part in (*ARM, *LEG)]
    hands = (_middle(frames, roles, "hand") - pelvis) @ left
    is_straight = rotations.angle_between(at[roles["head"]] - pelvis, legs) < CROOKED
    return bool(is_straight and max(length(aside).max(), abs(hands)) < LOPSIDED * length(legs))


def _levelling(recording: SourceClip, roles: Mapping[str, int], is_human: bool) -> Floats:
    """The turn that stands it up. One that lies all the time, with its feet still, is meant to."""
    poses, rest = recording.poses, recording.rest
    lines = unit(poses[:, roles["head"], :, 3] - _middle(poses, roles, "foot"))
    stride = np.ptp(poses[:, roles["foot.L"], :, 3] - poses[:, roles["foot.R"], :, 3], axis=0).max()
    up, modelled = lines.mean(axis=0), rest[roles["head"], :, 3] - _middle(rest, roles, "foot")
    if is_human and (np.abs(up).max() < 0.85 or stride < 0.15 * length(modelled)):
        up = modelled
    axis = np.abs(up).argmax()
    return rotations.arc(np.sign(up[axis]) * np.eye(3)[axis], Z)


def _mean_stance(poses: Floats, parents: Ints, roles: Mapping[str, int]) -> Floats:
    """A rest pose: the mean of its tallest poses, with the shoulders over the hips."""
    heights = poses[:, roles["head"], 2, 3] - poses[:, [roles["foot.L"], roles["foot.R"]], 2, 3].min(axis=1)
    poses = poses[heights >= heights.max() - (1 - UPRIGHT) * abs(heights.max())]
    left = sum(poses[:, roles[f"{p}.L"], :, 3] - poses[:, roles[f"{p}.R"], :, 3] for p in ("thigh", "upper_arm"))
    headings = rotations.transposed(rotations.aimed(Z, rotations.cross(Z, np.asarray(left))))
    turns = rotations.nearest_rotation((headings[:, None] @ poses[..., :3]).mean(axis=0))
    offsets = rotations.place(rotations.inverse(poses[:, parents]), poses[..., 3]).mean(axis=0)
    rest = rotations.frame(turns, np.zeros((len(turns), 3)))
    for bone in np.flatnonzero(parents >= 0):
        rest[bone, :, 3] = rotations.place(rest[parents[bone]], offsets[bone])
    pelvis = _middle(rest, roles, "thigh")
    righting = rotations.arc(reject(_middle(rest, roles, "upper_arm") - pelvis, X), Z)
    righted = rotations.chain(rotations.frame(righting, pelvis - righting @ pelvis), rest)
    righted[roles["head"], :, :3] = rest[roles["head"], :, :3]  # people keep their gaze level as they lean
    is_leg = with_descendants(np.isin(np.arange(len(rest)), [roles["thigh.L"], roles["thigh.R"]]), parents)
    return np.where(is_leg[:, None, None], rest, righted)
