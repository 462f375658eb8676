"""Find where an arm can rest or push: on a thigh, an arm rest, a table, the seat or the belly, or else in the air.

Each function here gives its options lazily and best first, for one pose of the trunk and the legs. Lengths are in
metres in an adult, and were tuned by eye.
"""

from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, replace
from itertools import chain

import numpy as np

from ..arrays import Bools, Floats
from ..body.arm_ik import Arm
from ..body.bones import with_descendants
from ..body.coordinates import ARM_IK, indices
from ..body.roles import SIDES
from ..body.sampling import PALM_DISTANCE
from ..body.skeleton import MIRRORS
from ..geometry import rotations
from ..geometry.rotations import X, Y, Z, compose, cross, inverse, length, reject, unit
from ..geometry.yaws import yaw_matrix
from ..repeatable import arctan2
from .task_space import JOINTS, TaskSpace, last_free

WORLD, LEVEL = -1, -2  # anchors that are no joint: the scenery, and a level frame that goes with the shoulders
HEIGHTS = np.arange(0.15, -0.012, -0.006)  # of the wrist over what it rests on, which are tried from the top down
SWIVELS = np.radians([12, 35, -12, 62])  # of the elbow, best first
SWIVEL_COST = 0.012  # of height, for each step down that list
RESTING_GAP = 0.002  # between the spheres of a resting arm and what bears it
MAX_MISS = 0.012  # by which a wrist may fall short of where it should rest
DROPS = np.arange(0.9, -0.9, -0.03)  # the upward parts that are added to the direction of a bone that sinks
FLAT_HAND = 0.5  # the share of the relaxed fingers' curl that is left in a hand that lies on something
ARM_REST_RISES = 0.1, 0.38  # of an arm rest above its seat
TABLE_RISES = 0.14, 0.45  # of a table above the seat


@dataclass(frozen=True, eq=False)
class ArmRest:
    """A way to hold one arm, or both on one prop: by fixed angles, or with the hands kept in places on an anchor."""

    angles: Floats  # (joints, 3) in the pose that it was found in
    hands: Mapping[str, Floats]  # by side: the hand's frame on the anchor; empty if the angles are fixed
    anchor: int = WORLD
    swivel: float = 0.0
    offsets: Floats | float = 0.0  # what those angles have that IK does not give
    holds_chair: bool = False  # the hand goes with a chair that is being moved, and must not leave it

    def solved(self, task: TaskSpace, frames: Floats, shifts: Floats | float = 0.0) -> Floats:
        """Return the (n, joints, 3) angles for the trunks of some frames. A chair has moved by (n, 3) `shifts`."""
        angles = np.tile(self.angles, (len(frames), 1, 1))
        for side, hand in self.hands.items():
            goals = compose(_anchors(task, frames, self.anchor), hand)
            goals[..., 3] += shifts * self.holds_chair
            angles = _with_hand(task, frames, angles, side, goals, np.full(len(frames), self.swivel), self.holds_chair)
        return angles + self.offsets

    def misses(self, task: TaskSpace, frames: Floats, shifts: Floats) -> Floats:
        """Return the (hands, n) metres by which the wrists are off their places in some frames."""
        anchors, index = _anchors(task, frames, self.anchor), task.skeleton.index
        places = {side: compose(anchors, hand)[..., 3] + shifts * self.holds_chair for side, hand in self.hands.items()}
        return np.array([length(frames[:, index[f"hand.{side}"], :, 3] - place) for side, place in places.items()])

    @classmethod
    def as_posed(cls, task: TaskSpace, frames: Floats, angles: Floats, sides: list[str], anchor: int) -> "ArmRest":
        """Return the rest that keeps some hands where one pose has them on an anchor, and gives that pose exactly."""
        index, to_anchor = task.skeleton.index, inverse(_anchors(task, frames[None], anchor)[0])
        hands = {side: compose(to_anchor, frames[index[f"hand.{side}"]]) for side in sides}
        elbow, wrist = (frames[index[f"{part}.{sides[0]}"], :, 3] for part in ("forearm", "hand"))
        swivel = float(Arm.on(task.skeleton, task.linkage, frames, sides[0]).swivel_of(elbow, wrist))
        rest = cls(angles, hands, anchor, swivel)
        return replace(rest, offsets=angles - rest.solved(task, frames[None])[0])


ArmOptions = Callable[[TaskSpace, Floats, str], Iterator[ArmRest]]
"""Gives the rests for the arm of one side, in the (joints, 3, 4) frames of one pose."""


def arm_joints(task: TaskSpace, *sides: str) -> Bools:
    """Return a mask of the joints of some arms, from the clavicle outward."""
    skeleton = task.skeleton
    roots = [
        joint for side in sides for part in ("clavicle", "upper_arm") for joint in skeleton.named(f"{part}.{side}")
    ]
    return with_descendants(np.isin(np.arange(len(skeleton.names)), roots), skeleton.parents)


def any_of(*options: ArmOptions) -> ArmOptions:
    """Return the options of several kinds in turn."""
    return lambda task, frames, side: chain.from_iterable(own(task, frames, side) for own in options)


def _anchors(task: TaskSpace, frames: Floats, anchor: int) -> Floats:
    if anchor == WORLD:
        return np.tile(np.eye(4)[:3], (len(frames), 1, 1))
    if anchor == LEVEL:
        shoulders = frames[..., 3][:, task.skeleton.named("upper_arm")].mean(axis=1)
        return rotations.frame(yaw_matrix(arctan2(frames[:, 0, 1, 0], frames[:, 0, 0, 0])), shoulders)
    return frames[:, anchor]


def _with_hand(
    task: TaskSpace, frames: Floats, angles: Floats, side: str, goals: Floats, swivels: Floats, is_exact: bool = False
) -> Floats:
    """Return some angles with one arm solved for (n, 3, 4) goals, within its limits unless it must be exact."""
    own, coordinates = indices(ARM_IK, side), task.space.coordinates
    postures = np.tile(coordinates.start, (len(frames), 1))
    postures[:, own] = Arm.on(task.skeleton, task.linkage, frames, side).solve(goals, swivels)
    postures = postures if is_exact else coordinates.clamp(postures)
    joints = [task.skeleton.index[f"{part}.{side}"] for part in ("upper_arm", "forearm", "wrist", "hand")]
    angles = angles.copy()
    angles[:, joints] = np.tensordot(postures[:, own], task.couplings[own][:, joints], 1)
    return angles


def _hand_at(side: str, wrist: Floats, along: Floats, normal: Floats) -> Floats:
    """Return the frame of a hand whose wrist is at a point, with its fingers along a surface that has some normal."""
    along = unit(reject(along, normal))
    return rotations.frame(rotations.from_axes(along, MIRRORS[side] * cross(normal, along)), wrist)


def lowered(
    task: TaskSpace,
    frames: Floats,
    side: str,
    palm: Floats,
    along: Floats,
    normal: Floats,
    anchor: int,
    curl: float = FLAT_HAND,
) -> Iterator[ArmRest]:
    """Yield the rest in which a flat hand has come down toward a point until it or its forearm touches, if it can."""
    skeleton, size, joints = task.skeleton, task.size, arm_joints(task, side)
    angles = task.angles_of(frames)
    angles[joints] = task.relaxed[JOINTS:][joints]
    angles[skeleton.hand_joints(side)[1:]] *= curl
    hand = _hand_at(side, palm, along, normal)
    goals = np.tile(hand, (len(SWIVELS) * len(HEIGHTS), 1, 1))
    goals[..., 3] += size * (np.outer(np.tile(HEIGHTS, len(SWIVELS)), normal) - PALM_DISTANCE * hand[:, 2])
    trunks = np.broadcast_to(task.with_angles(frames[None], angles[None]), (len(goals), *frames.shape))
    tried = _with_hand(task, trunks, np.tile(angles, (len(goals), 1, 1)), side, goals, SWIVELS.repeat(len(HEIGHTS)))
    posed = task.with_angles(trunks, tried)
    reaches = length((posed[:, skeleton.index[f"hand.{side}"]] - goals)[..., 3]) < MAX_MISS * size
    is_blocked = (task.overlaps(posed, joints, RESTING_GAP).depths > 0).reshape(len(SWIVELS), -1)
    # A high hand may be blocked from above, as under a table, so the way down begins where it is first free.
    is_stopped = is_blocked & np.logical_or.accumulate(~is_blocked, axis=1)
    lasts = is_stopped.argmax(axis=1) - 1
    rows = np.arange(len(SWIVELS)) * len(HEIGHTS) + lasts
    costs = np.where((lasts >= 0) & reaches[rows], HEIGHTS[lasts] + SWIVEL_COST * np.arange(len(SWIVELS)), np.inf)
    if np.isfinite(costs.min()):
        best = rows[costs.argmin()]
        yield ArmRest.as_posed(task, posed[best], tried[best], [side], anchor)


def on_thigh(share: float, inward: float = 0.3) -> ArmOptions:
    """Return the options with the palm about a share of the way down the thigh, and the fingers turned inward."""

    def options(task: TaskSpace, frames: Floats, side: str) -> Iterator[ArmRest]:
        joint, mirror = task.skeleton.index[f"thigh.{side}"], MIRRORS[side]
        along, out = unit(frames[joint + 1, :, 3] - frames[joint, :, 3]), mirror * frames[0, :, 0]
        front = unit(mirror * cross(out, -along))
        for nearer in (0.0, 0.16, 0.32):
            palm = frames[joint, :, 3] + (share - nearer) * task.thigh * along + 0.055 * task.size * front
            normal = unit(front + 0.3 * out)
            yield from lowered(task, frames, side, palm + 0.012 * task.size * out, along - inward * out, normal, joint)

    return options


def between_knees(task: TaskSpace, frames: Floats, side: str) -> Iterator[ArmRest]:
    """Yield the rests in which a forearm lies on its thigh, and the hand hangs past the inside of the knee."""
    joint, out = task.skeleton.index[f"thigh.{side}"], MIRRORS[side] * task.frame[:, 0]
    ahead = -task.frame[:, 1]
    for past, inward in ((0.1, 0.07), (0.05, 0.03)):
        palm = frames[joint + 1, :, 3] + task.size * (past * ahead - inward * out + 0.03 * Z)
        yield from lowered(task, frames, side, palm, ahead - 0.5 * out - 0.25 * Z, unit(Z + 0.9 * out), joint)


def _on_surfaces(
    task: TaskSpace, frames: Floats, side: str, spots: Floats, rises: tuple[float, float], along: Floats
) -> Iterator[ArmRest]:
    """Yield the rests on the first two of (n, 2) spots that have a surface at some height above the place.

    The spots and `along` are for the left arm, in the place's axes. The spots count from the pelvis.
    """
    size, mirror = task.size, (MIRRORS[side], 1, 1)
    points = task.local(frames[0, :, 3]) * (1, 1, 0) + size * np.insert(spots, 2, rises[1], axis=1) * mirror
    ends = points[:, None] + size * 0.03 * np.array([0 * X, Y, -Y, X / 2, -X / 2])
    levels = task.level_under(ends.reshape(-1, 3), size * (rises[1] - rises[0])).reshape(len(points), -1)
    for number in np.flatnonzero(np.ptp(levels, axis=1) < 0.03 * size)[:2]:
        palm = rotations.transform(task.frame, np.append(points[number, :2], levels[number].max()))
        yield from lowered(task, frames, side, palm, task.frame[:, :3] @ (along * mirror), Z, WORLD)


def on_arm_rest(task: TaskSpace, frames: Floats, side: str) -> Iterator[ArmRest]:
    """Yield the rests on an arm of the seat."""
    spots = np.array([(x, -y) for y in (0.24, 0.16, 0.08) for x in np.arange(0.2, 0.45, 0.02)])
    return _on_surfaces(task, frames, side, spots, ARM_REST_RISES, -Y - 0.1 * X)


def on_table(task: TaskSpace, frames: Floats, side: str) -> Iterator[ArmRest]:
    """Yield the rests on a table in front. One hand is a little further in than the other."""
    further = 0.04 * MIRRORS[side] * np.sign(task.scene.manner.habit("upper hand"))
    spots = np.array([(x, -y - further) for x, y in ((0.11, 0.5), (0.14, 0.43), (0.16, 0.58), (0.2, 0.36))])
    return _on_surfaces(task, frames, side, spots, TABLE_RISES, -Y - 0.55 * X)


def on_seat(behind: float) -> ArmOptions:
    """Return the options with the hand on the seat beside the hips, about so far behind them."""

    def options(task: TaskSpace, frames: Floats, side: str) -> Iterator[ArmRest]:
        spots = np.array([(0.3, behind), (0.27, behind - 0.08), (0.24, behind - 0.14)])
        return _on_surfaces(task, frames, side, spots, (-0.07, 0.1), -Y + 0.7 * X)

    return options


def draped(upper: tuple[float, float, float], lower: tuple[float, float, float], drops: bool = True) -> ArmOptions:
    """Return the option for someone who lies, with the arm's bones pointing outward, ahead and up from the chest.

    If it `drops`, the upper arm and then the forearm sink from above those directions until they touch something.
    """

    def options(task: TaskSpace, frames: Floats, side: str) -> Iterator[ArmRest]:
        skeleton, joints = task.skeleton, arm_joints(task, side)
        angles, chest = task.angles_of(frames), frames[(skeleton.named("spine") or [0])[-1], :, :3]
        angles[joints] = task.relaxed[JOINTS:][joints]
        angles[skeleton.hand_joints(side)[1:]] *= FLAT_HAND
        trunk = task.with_angles(frames[None], angles[None])[0]
        arm = Arm.on(skeleton, task.linkage, trunk, side)
        bones = unit(np.array([upper, lower]) * (MIRRORS[side], -1, 1)) @ chest.T

        def posed(rises: Floats) -> tuple[Floats, Floats]:
            uppers, lowers = unit(bones + rises[..., None] * Z).swapaxes(0, 1)
            elbows = arm.shoulder[:, 3] + arm.upper * uppers
            wrists, back = elbows + arm.lower * lowers, unit(Z + 0.3 * MIRRORS[side] * chest[:, 0])
            goals = rotations.frame(
                rotations.from_axes(lowers, MIRRORS[side] * cross(back + 0 * lowers, lowers)), wrists
            )
            trunks, start = np.broadcast_to(trunk, (len(goals), *trunk.shape)), np.tile(angles, (len(goals), 1, 1))
            tried = _with_hand(task, trunks, start, side, goals, arm.swivel_of(elbows, wrists))
            return tried, task.with_angles(trunks, tried)

        rises = np.full((len(DROPS), 2), DROPS[0] * drops)
        is_upper = np.arange(len(joints)) == skeleton.index[f"upper_arm.{side}"]
        for bone in range(2 * drops):
            rises[:, bone] = DROPS
            tried = posed(rises)[1]
            above, below = (task.overlaps(tried, own, RESTING_GAP).depths for own in (is_upper, joints & ~is_upper))
            # A shoulder that is lain on touches the bed however its arm points.
            is_blocked = (below > 0) | (above > (above.min() > 0) * (above.min() + RESTING_GAP * task.size))
            # The elbow is left a little high, since it goes down further as the forearm does.
            rises[:] = rises[max(last_free(is_blocked) - 2 * (1 - bone), 0)]
        yield ArmRest(posed(rises[:1])[0][0], {})

    return options


def on_bed(out: float, ahead: float, up: float) -> ArmOptions:
    """Return the options with a hand on whatever lies under a point, which is given from the hips in their axes."""

    def options(task: TaskSpace, frames: Floats, side: str) -> Iterator[ArmRest]:
        shoulder = frames[task.skeleton.index[f"upper_arm.{side}"], :, 3]
        point = rotations.transform(frames[0], task.size * np.array([MIRRORS[side] * out, -ahead, up]))
        (level,) = task.level_under(task.local(point)[None] * (1, 1, 0) + 0.25 * task.size * Z, 0.35 * task.size)
        if not np.isnan(level):
            palm = np.append(point[:2], task.frame[2, 3] + level)
            along = unit(palm - shoulder) - 0.5 * frames[0, :, 2]
            yield from lowered(task, frames, side, palm, along, Z, WORLD)

    return options


def in_the_air(*wrists: tuple[float, float, float]) -> ArmOptions:
    """Return the options with the wrist outward, ahead and down from between the shoulders, in arm's lengths."""

    def options(task: TaskSpace, frames: Floats, side: str) -> Iterator[ArmRest]:
        index, mirror, level = task.skeleton.index, MIRRORS[side], _anchors(task, frames[None], LEVEL)[0]
        arm = task.skeleton.span(f"upper_arm.{side}", f"forearm.{side}")
        arm += task.skeleton.span(f"forearm.{side}", f"hand.{side}")
        angles, joints = task.angles_of(frames), arm_joints(task, side)
        angles[joints] = task.relaxed[JOINTS:][joints]
        trunk = task.with_angles(frames[None], angles[None])
        for out, ahead, down in wrists:
            line = level[:, :3] @ (mirror * out, -ahead, -down)
            along = unit(line) - 0.8 * level[:, 1] * ahead
            goal = _hand_at(
                side,
                trunk[0, index[f"upper_arm.{side}"], :, 3] + arm * line,
                along,
                unit(mirror * level[:, 0] + ahead * Z),
            )
            solved = _with_hand(task, trunk, angles[None], side, goal[None], SWIVELS[:1])
            yield ArmRest.as_posed(task, task.with_angles(trunk, solved)[0], solved[0], [side], LEVEL)

    return options


BALANCING = in_the_air((0.06, 0.5, 0.64), (0.12, 0.55, 0.45), (0.3, 0.3, 0.75), (-0.05, 0.5, 0.2), (0.6, 0.5, 0.2))


def hanging(task: TaskSpace, frames: Floats, side: str) -> Iterator[ArmRest]:
    """Yield the arm as it hangs at ease, and then ever further out from the body."""
    for degrees in (0, 5, 11, 20, 32, 48):
        yield ArmRest(task.bent(task.relaxed, **{f"shoulder_down.{side}": -np.radians(degrees)})[JOINTS:], {})


def carrying(task: TaskSpace, frames: Floats, side: str) -> Iterator[ArmRest]:
    """Yield the ways for a hand to keep a prop or gear level: where it has it, and then higher and further out."""
    load = task.body.load_in(side)
    sides = list(load.sides) if load else [side]
    held = ArmRest.as_posed(task, task.scene.frames, task.given[JOINTS:], sides, LEVEL)
    out = MIRRORS[side] * (len(sides) == 1)
    lowest = min(hand[2, 3] for hand in held.hands.values()) / task.size
    to_lap = max(-0.3 - lowest, 0.0)  # a prop that hangs at the side must come up over the thighs
    for outward, ahead, up in (
        (0, 0, 0),
        (-0.03, 0.8 * to_lap + 0.03, to_lap + 0.02),
        (0.1, 0.06, 0.06),
        (0, 0.2, 0.3),
    ):
        shift = np.pad(task.size * np.array([[out * outward], [-ahead], [up]]), ((0, 0), (3, 0)))
        yield replace(held, hands={own: hand + shift for own, hand in held.hands.items()})
    if load is None:  # gear may tilt, and so keep clear of a large head
        yield from as_given(task, frames, side)


def as_given(task: TaskSpace, frames: Floats, side: str) -> Iterator[ArmRest]:
    """Yield the arm as the scene's pose has it. A hand that is near its thigh stays on that."""
    given, thigh = task.scene.frames, task.skeleton.index[f"thigh.{side}"]
    along = unit(given[thigh + 1, :, 3] - given[thigh, :, 3])
    offset = given[task.skeleton.index[f"hand.{side}"], :, 3] - given[thigh, :, 3]
    is_sitting = along[2] > -0.8 and given[0, 2, 2] > 0.5
    if not task.body.is_free(side):
        yield next(carrying(task, frames, side))
    elif is_sitting:
        anchor = thigh if length(reject(offset, along)) < 0.15 * task.size else WORLD
        yield ArmRest.as_posed(task, given, task.given[JOINTS:], [side], anchor)
    else:
        yield ArmRest(task.given[JOINTS:], {})


def in_place(task: TaskSpace, frames: Floats, side: str) -> Iterator[ArmRest]:
    """Yield the arm with its hand staying where the scene's pose has it in the world."""
    yield ArmRest.as_posed(task, task.scene.frames, task.given[JOINTS:], [side], WORLD)


def sides_together(task: TaskSpace) -> list[tuple[str, ...]]:
    """Return the arms that are placed at once: each by itself, or both if they share a prop."""
    return [SIDES] if any(len(load.sides) > 1 for load in task.body.loads) else [(side,) for side in SIDES]
