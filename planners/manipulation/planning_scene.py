"""The character and its surroundings as a motion begins, and the configuration space round that start."""

from dataclasses import dataclass, field, replace

import numpy as np

from ..arrays import Floats
from ..body.body import Body
from ..body.crowding import with_stiff_arms_brushing
from ..body.limits import JointLimits
from ..body.manner import Manner
from ..body.posture_cost import PostureCost
from ..body.roles import SIDES, in_words
from ..body.space import BodySpace, build_space
from ..body.stance import FEET
from ..errors import PlanError
from ..geometry import queries, rotations
from ..geometry.rotations import length
from ..geometry.world import Scenery, World
from ..motion import timing
from ..motion.motion import Motion
from ..motion.verify import blocked_start, first_collision
from ..progress import Progress
from . import settling
from .goals import find_goals
from .path_planner import PathPlanner

ANKLE_HEIGHT = 0.08  # metres in an adult from the sole up to the ankle (tuned)
MAX_STANDING_FOOT_SPEED = 0.45  # m/s in an adult; a slower foot can stop within a frame unnoticed (tuned)


@dataclass(frozen=True, eq=False)
class PlanningScene:
    """A character and its surroundings as a motion begins, in metres and seconds."""

    body: Body
    limits: JointLimits
    frames: Floats  # the (joints, 3, 4) start pose, in the world
    previous: Floats | None  # the pose one key earlier, if the character is moving
    at_rest: bool  # whether the rig was never posed or animated, so that it may start from any pose
    world: World
    interval: float  # seconds between keys
    path_planner: PathPlanner = field(default_factory=PathPlanner)
    may_settle: bool = True  # whether the feet may be set down first; not so if a walk has just placed them
    may_cut_in: bool = False  # whether a buried foot may be out of the ground on the very first key
    brush: float = 0.0  # metres in an adult by which the body's own parts may overlap more than usual
    manner: Manner = field(default_factory=Manner)

    def eased_in(self, frames: Floats) -> Floats:
        """Return a motion's frames, led in from this pose if they begin with its feet set down on the ground."""
        if self.at_rest or (self.may_cut_in and settling.was_buried(self.frames, frames[0], self.body.skeleton.size)):
            return frames
        return settling.eased_in(frames, self.frames, self.interval)

    def momentum(self, space: BodySpace, times: Floats) -> Floats | float:
        """Return what the movement that is under way adds to the channels at some times, as it dies away."""
        if self.previous is None:
            return 0.0
        change = space.coordinates.channels(space.start) - space.stance.channels_of(self.previous_in(space))
        return np.outer(timing.carry_over(times), ((change + np.pi) % (2 * np.pi) - np.pi) / self.interval)

    def previous_in(self, space: BodySpace) -> Floats:
        """Return the pose one key earlier, moved as the start pose was in settling."""
        assert self.previous is not None
        if not settling.has_settled(self.frames, space.start_frames):
            return self.previous
        return rotations.compose(space.start_frames, rotations.compose(rotations.inverse(self.frames), self.previous))


def starting_space(planning_scene: PlanningScene, progress: Progress, may_stride: bool = False) -> BodySpace:
    """Return the configuration space round the start pose, once that stands on the ground.

    A rest pose is first relaxed. A start inside the scenery is refused, and so is one in mid-stride unless
    `may_stride`.
    """
    world = planning_scene.world
    body = planning_scene.body
    speeds = _foot_speeds(planning_scene)
    is_striding = speeds.max() > MAX_STANDING_FOOT_SPEED * body.skeleton.size**0.5
    if is_striding and not may_stride:
        raise _mid_stride(planning_scene, speeds)
    now = world.at(0)
    space = build_space(body, planning_scene.limits, planning_scene.frames, now.tree)
    if planning_scene.may_settle and not space.is_seated:
        tolerance = settling.STRIDING if is_striding else settling.AT_REST if planning_scene.at_rest else settling.POSED
        if (frames := settling.settled(body, planning_scene.frames, now.tree, tolerance)) is not planning_scene.frames:
            space = build_space(body, planning_scene.limits, frames, now.tree)
    # A rest pose's arms are about to come down, but the rest of the body must be clear as it stands.
    arms = range(body.skeleton.index["head"] + 1, len(body.skeleton.names))
    if planning_scene.at_rest and not blocked_start(space, now, arms):
        at_ease = PostureCost(space, {}, manner=planning_scene.manner)
        for attempt in range(3):
            relaxed = find_goals(at_ease, np.random.default_rng(attempt), attempt, progress)
            if len(relaxed):
                frames = space.frames(relaxed[0])
                # A heel that partly follows the shin dips as the knee unbends.
                if not space.is_seated:
                    frames = settling.settled(body, frames, now.tree, settling.AT_REST)
                space = build_space(body, planning_scene.limits, frames, now.tree)
                break
    if hit := blocked_start(space, now):
        raise PlanError(
            "start_blocked",
            f"The {hit.part} starts {100 * hit.depth:.0f} cm inside {hit.struck}. "
            "Move the character clear, or exclude that object from the obstacles.",
            hit.where,
        )
    if not space.is_seated:
        _refuse_wading(space, now)
    return space.with_scenery(world.static.tree) if world.movers else space


def _refuse_wading(space: BodySpace, scenery: Scenery) -> None:
    """Refuse legs that pass right through a surface. The skin test misses that, as the legs cross it squarely."""
    places = space.start_frames[:, :, 3]
    joints = np.array([[foot - 2, foot - 1, foot] for foot in FEET])
    hits = queries.first_crossing(scenery.tree, places[joints[:, :-1]], places[joints[:, 1:]])
    if hits.found.reshape(2, 2).any(axis=1).all():
        first = int(hits.found.argmax())
        depth = hits.point[first, 2] - places[FEET, 2].min() + ANKLE_HEIGHT * space.size
        raise PlanError(
            "start_blocked",
            f"The character stands {depth:.1f} m deep in "
            f"'{scenery.name_of(hits.triangle[first])}'. Raise the character onto it, or mark that object as soft.",
            hits.point[first],
        )


def _foot_speeds(planning_scene: PlanningScene) -> Floats:
    """Return the speed of each ankle at the start, in m/s."""
    before = planning_scene.frames if planning_scene.previous is None else planning_scene.previous
    return length((planning_scene.frames - before)[FEET, :, 3]) / planning_scene.interval


def _mid_stride(planning_scene: PlanningScene, speeds: Floats) -> PlanError:
    """Return the refusal for a start in mid-stride, where planting the feet would stop one dead in the air."""
    return PlanError(
        "start_blocked",
        f"The {in_words('foot.' + SIDES[speeds.argmax()])} is moving at {speeds.max():.1f} m/s, "
        "and this motion keeps both feet planted. Start on a frame where the character stands, or lay it over "
        "the animation with In Passing.",
        planning_scene.frames[FEET[speeds.argmax()], :, 3],
    )


def verify_as_played(planning_scene: PlanningScene, planned: Floats, played: Floats, advice: str) -> None:
    """Refuse a motion whose (keys, joints, 3, 4) frames collide as the rig plays them.

    What the last `planned` pose touches counts as resting contact. `advice` ends the message.
    """
    for scene, frames in as_keyed(planning_scene, planned, played):
        space = starting_space(replace(scene, frames=frames[0], at_rest=False), Progress())
        verify_in(space.ending_in(planned[-1]), scene, frames, advice)


def as_keyed(planning_scene: PlanningScene, planned: Floats, played: Floats) -> list[tuple[PlanningScene, Floats]]:
    """Return the scenes and the frames in which to verify a motion that a rig plays.

    A prop in a hand that has no bone is keyed from the plan, and does not tilt with the forearm. The body is then
    verified without it, and once more with it and the forearm that holds it as they were planned.
    """
    body, skeleton = planning_scene.body, planning_scene.body.skeleton
    hands = {skeleton.index[f"hand.{side}"] for load in body.loads for side in load.sides}
    if not (stiff := sorted(hands.intersection(skeleton.stiff_joints))):
        return [(planning_scene, played)]
    forearms = np.flatnonzero(np.isin(skeleton.source_bones, skeleton.source_bones[stiff]))
    with_props = played.copy()
    with_props[:, forearms] = planned[:, forearms]
    return [(replace(planning_scene, body=body.bare), played), (planning_scene, with_props)]


def verify_in(space: BodySpace, planning_scene: PlanningScene, played: Floats, advice: str) -> None:
    """Refuse (keys, joints, 3, 4) frames that collide in a space, as the rig plays them. `advice` ends the message."""
    played = settling.with_feet_settled(played, space.start_frames, planning_scene.interval)
    motion = Motion(played, planning_scene.body.skeleton.parents, planning_scene.interval)
    if hit := first_collision(with_stiff_arms_brushing(space), planning_scene.world, motion, Progress()):
        raise PlanError(
            "no_route",
            f"As the rig plays the keys, the {hit.part} hits {hit.struck}. {advice}",
            hit.where,
        )
