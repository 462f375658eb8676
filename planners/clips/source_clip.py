"""Hold a clip as its own skeleton plays it, in any units and axes, and recognise the humanoid in it."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace

import numpy as np

from ..arrays import Floats, Ints
from ..body.bones import Bones, lineages, with_descendants
from ..body.recognise import find_roles
from ..body.roles import ARM, LEG, SIDES
from ..body.skeleton import Skeleton, build_skeleton
from ..errors import PlanError
from ..geometry import rotations
from ..geometry.rotations import X, Y, Z, length, reject, unit

FEWEST_FRAMES = 4  # that a clip must have
MOST_FRAMES = 400_000  # that a clip may have
LEAP_RATIO = 6.0  # times the usual acceleration; a first or last key that is reached so abruptly was added (tuned)
UPRIGHT_SHARE = 0.97  # share of the greatest height from which a pose counts toward the mean standing pose (tuned)
MOST_REST_BEND = np.radians(28)  # radians between trunk and legs in a human rest pose (tuned)
MOST_REST_ASYMMETRY = 0.2  # share of the leg's length by which the sides of a human rest pose may differ (tuned)


class UnusableClip(PlanError):
    """The refusal of one clip.

    Its message completes the sentence "The clip 'Walk' ...", such as "has only 3 frames".
    """

    def __init__(self, reason: str) -> None:
        super().__init__("bad_input", reason)


@dataclass(frozen=True, eq=False)
class SourceClip:
    """A clip as it was read, on its own bones. Its frames are in the world, and may be scaled."""

    names: tuple[str, ...]
    parents: Ints
    rest: Floats  # (bones, 3, 4)
    poses: Floats  # (keys, bones, 3, 4)
    interval: float  # seconds between two poses
    given: Mapping[str, str] = field(default_factory=dict)  # by role: the names of the bones that are already known
    is_rate_known: bool = True  # if not, the rate may be guessed from the steps


@dataclass(frozen=True, eq=False)
class CanonicalClip:
    """A source clip on the canonical joints of its own actor, with Z up."""

    skeleton: Skeleton
    frames: Floats  # (keys, joints, 3, 4)
    has_human_rest: bool  # if not, the joints' zeros are those of the clip's mean standing pose


def canonical_clip(source: SourceClip) -> CanonicalClip:
    """Recognise the humanoid in a source clip, and return the clip on its canonical joints. Raises `UnusableClip`."""
    if not np.isfinite(source.poses).all():
        raise UnusableClip("has keys that are not numbers")
    poses = _without_added_poses(source.poses)
    if len(poses) < FEWEST_FRAMES:
        raise UnusableClip(f"has only {len(poses)} frames")
    source = replace(source, rest=_rigid(source.rest), poses=_rigid(poses))
    roles, is_human = _roles(source)
    poses = rotations.compose(rotations.frame(_levelling(source, roles, is_human), np.zeros(3)), source.poses)
    rest = source.rest if is_human else _mean_stance(poses, source.parents, roles)
    skeleton = build_skeleton(_bones(source, rest), roles)
    frames = skeleton.frames_from(rotations.compose(poses, rotations.inverse(rest)))
    frames[:, 0, :, 3] = _middle(poses, roles, "thigh")
    return CanonicalClip(skeleton, frames, is_human)


def _rigid(frames: Floats) -> Floats:
    """Return frames without their scale."""
    return rotations.frame(rotations.nearest_rotation(frames), frames[..., 3])


def _without_added_poses(poses: Floats) -> Floats:
    """Return the poses without any that were added at either end, such as a T-pose before the take.

    Resampling may have smeared such a pose over two keys.
    """
    changes = length(np.diff(poses[..., 3], 2, axis=0)).mean(axis=1)
    if len(changes) < 2 * FEWEST_FRAMES:
        return poses
    least = 0.02 * float(np.ptp(poses[len(poses) // 2, :, :, 3], axis=0).max())
    kept = []
    for ends in (changes[:12], changes[:-13:-1]):
        leaps = np.flatnonzero(ends[:3] > max(LEAP_RATIO * float(np.median(ends)), least))
        kept.append(int(leaps[-1]) + 1 if len(leaps) else 0)
    return poses[kept[0] : len(poses) - kept[1]]


def _bones(source: SourceClip, frames: Floats) -> Bones:
    """Return the clip's bones in one pose, in the form in which a humanoid is recognised."""
    return Bones(source.names, source.parents, frames[..., 3], np.zeros(len(frames)), frames[..., 3])


def _middle(frames: Floats, roles: Mapping[str, int], part: str) -> Floats:
    """Return the point midway between the left and the right bone of a part."""
    return frames[..., 3][..., [roles[f"{part}.{side}"] for side in SIDES], :].mean(axis=-2)


def _roles(source: SourceClip) -> tuple[dict[str, int], bool]:
    """Return each role's bone, and whether the rest pose is a human one.

    Roles are found in the rest pose if it is human, and else in poses of the clip, the most extended first.
    """
    places, refusal = source.poses[..., 3], None
    longest = np.argsort(-np.ptp(places, axis=1).max(axis=1), kind="stable")
    for frames in (source.rest, *source.poses[longest[:: max(len(longest) // 6, 1)]]):
        try:
            roles = find_roles(_bones(source, frames), Z, -Y, source.given)
        except PlanError as error:
            refusal = refusal or error
        else:
            if frames is not source.rest or _is_human(frames, roles):
                return roles, frames is source.rest
    raise UnusableClip(f"shows no humanoid. {refusal or 'Name its bones in its bone map.'}".rstrip("."))


def _is_human(frames: Floats, roles: Mapping[str, int]) -> bool:
    """Tell whether a pose stands straight, with its two sides alike."""
    at = frames[..., 3]
    pelvis = _middle(frames, roles, "thigh")
    legs = pelvis - _middle(frames, roles, "foot")
    left = unit(at[roles["thigh.L"]] - at[roles["thigh.R"]])
    aside = [reject(at[roles[f"{part}.L"]] - at[roles[f"{part}.R"]], left) for part in (*ARM, *LEG)]
    hands = (_middle(frames, roles, "hand") - pelvis) @ left
    is_straight = rotations.angle_between(at[roles["head"]] - pelvis, legs) < MOST_REST_BEND
    return bool(is_straight and max(length(aside).max(), abs(hands)) < MOST_REST_ASYMMETRY * length(legs))


def _levelling(source: SourceClip, roles: Mapping[str, int], is_human: bool) -> Floats:
    """Return the rotation that brings the clip's up axis to Z. An actor who lies still throughout is left lying."""
    poses, rest = source.poses, source.rest
    lines = unit(poses[:, roles["head"], :, 3] - _middle(poses, roles, "foot"))
    stride = np.ptp(poses[:, roles["foot.L"], :, 3] - poses[:, roles["foot.R"], :, 3], axis=0).max()
    up = lines.mean(axis=0)
    modelled = rest[roles["head"], :, 3] - _middle(rest, roles, "foot")
    if is_human and (np.abs(up).max() < 0.85 or stride < 0.15 * length(modelled)):
        up = modelled
    axis = np.abs(up).argmax()
    return rotations.shortest_arc(np.sign(up[axis]) * np.eye(3)[axis], Z)


def _mean_stance(poses: Floats, parents: Ints, roles: Mapping[str, int]) -> Floats:
    """Return a rest pose that is the mean of the clip's tallest poses, with the shoulders over the hips."""
    heights = poses[:, roles["head"], 2, 3] - poses[:, [roles["foot.L"], roles["foot.R"]], 2, 3].min(axis=1)
    poses = poses[heights >= heights.max() - (1 - UPRIGHT_SHARE) * abs(heights.max())]
    left = sum(poses[:, roles[f"{p}.L"], :, 3] - poses[:, roles[f"{p}.R"], :, 3] for p in ("thigh", "upper_arm"))
    headings = rotations.transposed(rotations.from_axes(Z, rotations.cross(Z, np.asarray(left))))
    turns = rotations.nearest_rotation((headings[:, None] @ poses[..., :3]).mean(axis=0))
    offsets = rotations.transform(rotations.inverse(poses[:, parents]), poses[..., 3]).mean(axis=0)
    rest = rotations.frame(turns, np.zeros((len(turns), 3)))
    for *_, parent, bone in sorted((line for line in lineages(parents) if len(line) > 1), key=len):
        rest[bone, :, 3] = rotations.transform(rest[parent], offsets[bone])
    pelvis = _middle(rest, roles, "thigh")
    righting = rotations.shortest_arc(reject(_middle(rest, roles, "upper_arm") - pelvis, X), Z)
    righted = rotations.compose(rotations.frame(righting, pelvis - righting @ pelvis), rest)
    righted[roles["head"], :, :3] = rest[roles["head"], :, :3]  # people keep their gaze level as they lean
    is_leg = with_descendants(np.isin(np.arange(len(rest)), [roles["thigh.L"], roles["thigh.R"]]), parents)
    return np.where(is_leg[:, None, None], rest, righted)
