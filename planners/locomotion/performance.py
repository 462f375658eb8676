"""From footprints to a verified motion of the whole body."""

from dataclasses import dataclass, replace

import numpy as np

from ..arrays import Floats
from ..between.mending import Mender
from ..body.kinematics import UPPER_BODY
from ..body.leg_ik import put_foot
from ..body.roles import SIDE_WORDS, SIDES
from ..body.space import BodySpace
from ..body.stance import FEET, whole_leg
from ..errors import PlanError
from ..geometry import queries, rotations
from ..geometry.rotations import Z, length
from ..geometry.world import Mesh, Obstacle, World
from ..manipulation.reach import plan_relax
from ..manipulation.situation import Situation, starting_space
from ..motion.motion import Motion
from ..motion.timing import minimum_jerk
from ..motion.verify import Collision, first_collision
from ..progress import Progress
from .footprints import STARTING, Footprints, with_lifts
from .gait import LONGEST_BLEND, Gait
from .outset import Outset, read_outset
from .reacting import react
from .style import Style
from .walker import Walker, build_of

MOST_MENDS = 6
FEWEST_KEYS = 3.5  # to an ordinary step; with fewer, the feet go through the floor between them
MISS, FOLDED = 0.012, np.radians(152)  # metres in an adult, and of a knee
JOLT, RUNNING_JOLT = 82.0, 260.0  # m/s²; captured walks have up to 81
ARMPIT = 0.02  # metres in an adult
BENDING = 0.7  # seconds
GROUND = "the level of the feet"


@dataclass(frozen=True, eq=False)
class Strain(Collision):
    """It stops a walk as a collision does, though nothing is hit."""

    fault: str

    @property
    def in_words(self) -> str:
        return f"the {self.part} {self.fault}"


@dataclass(frozen=True, eq=False)
class Walk:
    motion: Motion  # with any prelude
    travel: Floats  # (keys, 3, 4): a frame that goes along the ground under the body
    prints: Footprints  # whose times are from the end of the prelude
    speed: float  # that it was planned for
    start: "Start"


@dataclass(frozen=True, eq=False)
class Start:
    """A character as it sets out."""

    situation: Situation
    space: BodySpace
    walker: Walker
    outset: Outset
    before: Floats  # (keys, joints, 3, 4): a prelude, in which it relaxes
    has_floor: bool

    @property
    def prelude(self) -> int:
        return len(self.before)

    def may_relax(self, hit: Collision) -> bool:
        """Whether a collision may come from the start pose, such as an arm that is still in a cupboard."""
        is_early = hit.time < LONGEST_BLEND * self.walker.tempo and not 0 < hit.joint < UPPER_BODY
        return is_early and not self.prelude and not self.situation.at_rest and self.outset.swinging is None

    def relaxed(self, seed: int, progress: Progress) -> "Start":
        frames = plan_relax(self.situation, seed, progress).frames
        world = self.situation.world.after(len(frames) - 1)
        situation = replace(self.situation, frames=frames[-1], previous=None, world=world)
        outset = replace(self.outset, frames=frames[-1], previous=None, velocities=0 * self.outset.velocities)
        return replace(
            self, situation=situation, space=treading_space(situation, progress), outset=outset, before=frames[:-1]
        )


def begin(situation: Situation, style: Style, seed: int, bends_toes: bool, progress: Progress) -> Start:
    walker = Walker.of(build_of(situation.body, bends_toes), style, seed)
    if (keys := 0.54 * walker.tempo / situation.interval) < FEWEST_KEYS:
        raise PlanError(
            "bad_input",
            f"At {1 / situation.interval:.3g} frames a second, a step has too few keys to stay out of the floor. "
            f"Raise the scene's frame rate to {np.ceil(FEWEST_KEYS / keys / situation.interval):.0f} or more.",
        )
    world = with_floor(situation, bends_toes)
    situation, has_floor = replace(situation, world=world), world is situation.world
    space = treading_space(situation, progress)
    outset = read_outset(world.static.tree, walker.build, space.start_frames, situation.previous, situation.interval)
    return Start(situation, space, walker, outset, np.empty((0, *situation.frames.shape)), has_floor)


def with_floor(situation: Situation, bends_toes: bool = True) -> World:
    """The world, with a level floor at the soles if there is nothing at all under the character."""
    world, ankles, build = situation.world, situation.frames[FEET, :, 3], build_of(situation.body, bends_toes)
    if (
        world.movers
        and queries.first_crossing(
            carrier := world.moving_at(0).tree, ankles, ankles - 0.2 * build.size * Z
        ).found.all()
    ):
        name = world.moving_at(0).obstacles[carrier.owners[queries.nearest(carrier, ankles[0], 1e9).triangle[0]]].name
        raise PlanError(
            "start_blocked",
            f"The character stands on '{name}', which moves. It can only walk on what stands still.",
            ankles[0],
        )
    if queries.first_crossing(world.static.tree, ankles + build.leg * Z, ankles - 1e4 * Z).found.any():
        return world
    heights = [ankle[2] - foot.ankle[2] for ankle, foot in zip(ankles, build.feet, strict=True)]
    (x, y, _), (last_x, last_y, _) = (
        ankles[0] + np.outer([-1e3, 1e3], (1, 1, 0)) if world.static.region is None else world.static.region
    )
    corners = np.array([(x, y), (last_x, y), (last_x, last_y), (x, last_y)])
    floor = Mesh(np.column_stack([corners, np.full(4, round(min(heights), 4))]), np.array([(0, 1, 2), (0, 2, 3)]))
    return world.frozen([Obstacle(GROUND, floor, np.eye(4))])


def treading_space(situation: Situation, progress: Progress) -> BodySpace:
    """The space in which a walk is verified. Nothing in it is planted."""
    space = starting_space(replace(situation, previous=None), progress)
    if space.eases.planted[0]:
        raise PlanError(
            "start_blocked",
            "The character is sitting or lying. Key it standing first, and start there.",
            situation.frames[0, :, 3],
        )
    # An upper arm that swings brushes the side of the chest, which is soft. One that touches it even as it hangs,
    # or a cartoon's head, is left to the forearm to keep out.
    (_, links, pairs), gaps = space.body.spheres, space.eases.pair_gaps
    is_upper_arm = np.isin(links[pairs[:, 0], 0], space.body.skeleton.named("upper_arm"))
    gaps = np.where(is_upper_arm, np.where(gaps < 0, -space.size, -ARMPIT * space.size), gaps)
    eases = space.eases._replace(planted=np.zeros_like(space.eases.planted), pair_gaps=gaps)
    return replace(space, eases=eases, treads=True)


def perform(
    start: Start, prints: Footprints, speed: float, keys: int | None, insists: bool, progress: Progress
) -> Walk | Collision:
    """The walk on some footprints, or a collision that is left. It lasts `keys`, if it has no steps to time it.

    What the second stage leaves of an arm's or the trunk's collisions is searched for in the body's space, and if
    it `insists`, a leg's too.
    """
    progress.enter("Making the body", 0.7)
    situation, walker, space = start.situation, start.walker, start.space
    runs = walker.runs_at(max(speed, start.outset.speed))
    prints = with_lifts(prints, walker, runs, situation.interval, start.outset.swinging is not None)
    gait = Gait(situation.world.static.tree, walker, start.outset, prints, runs, situation.interval, progress)
    frames, travel = react(gait, space, progress), gait.travel()
    held = np.minimum(np.arange((keys or 0) + 1 if keys else len(frames)), len(frames) - 1)
    motion = Motion(frames[held], situation.body.skeleton.parents, situation.interval)

    progress.enter("Checking", 0.8)
    if strain := _strain(gait, frames):
        return strain
    rng, mends = np.random.default_rng(len(prints)), MOST_MENDS
    while hit := first_collision(space, situation.world, motion, progress):
        is_leg, moves = 0 < hit.joint < UPPER_BODY, any(mover.name == hit.obstacle for mover in situation.world.movers)
        if moves or not mends or start.may_relax(hit) or (is_leg and not insists):
            return hit
        progress.enter(f"Finding a way for the {hit.part}", 0.8)
        key = hit.time / situation.interval
        swings = {
            FEET[prints.sides[i]]: (prints.lifts[i], prints.lands[i])
            for i in range(STARTING, len(prints))
            if prints.lifts[i] <= key <= prints.lands[i]
        }
        if (
            mended := Mender(space, situation.world.static, swings, situation.router, rng, progress).mend(
                motion, hit, 3 if insists else 1
            )
        ) is None:
            return hit
        motion, mends = mended, mends - 1
    travel = travel[np.concatenate([np.zeros(start.prelude, int), held])]
    return Walk(replace(motion, frames=np.concatenate([start.before, motion.frames])), travel, prints, speed, start)


def _strain(gait: Gait, frames: Floats) -> Collision | None:
    """The first key on which a leg cannot do what its footprints ask: reach them, fold so far, or move so sharply."""
    size, places = gait.walker.build.size, frames[..., 3]
    hips, knees, ankles = (places[:, np.subtract(FEET, above)] for above in (2, 1, 0))
    span = max(round(1 / 30 / gait.interval), 1)  # as in a capture, whatever the scene's rate
    padded = np.pad(
        np.stack([knees, ankles]), ((0, 0), (span, span), (0, 0), (0, 0)), mode="reflect", reflect_type="odd"
    )
    jolts = length(padded[:, 2 * span :] - 2 * padded[:, span:-span] + padded[:, : -2 * span]).max(axis=0)
    faults = {
        "cannot reach its footprint": length(ankles - gait.ankles) > MISS * size,
        "would have to fold too far": rotations.angle_between(knees - hips, ankles - knees) > FOLDED,
        "would have to move too sharply": jolts > (RUNNING_JOLT if gait.runs else JOLT) * (span * gait.interval) ** 2,
    }
    is_faulty = np.array(list(faults.values())).swapaxes(0, 1)
    if not is_faulty.any():
        return None
    key, fault, side = np.argwhere(is_faulty)[0].tolist()
    leg = f"{SIDE_WORDS[SIDES[side]]} leg"
    return Strain(key * gait.interval, FEET[side], leg, None, 0.0, ankles[key, side], list(faults)[fault])


def bent_into(walk: Walk, key: int, pose: Floats) -> Walk:
    """A walk that ends on a key in a pose which is nearly its own, with the same feet. Raises if it then collides."""
    frames = walk.motion.frames[np.minimum(np.arange(key + 1), len(walk.motion.frames) - 1)]
    ours, theirs = (replace(walk.motion, frames=some).local() for some in (frames, pose[None]))
    weights = minimum_jerk(1 - np.arange(key, -1, -1) / min(BENDING / walk.motion.interval, key))[:, None, None]
    turns = rotations.to_vector(rotations.transposed(ours[-1, ..., :3]) @ theirs[0, ..., :3])
    ours = rotations.frame(
        ours[..., :3] @ rotations.from_vector(weights * turns), ours[..., 3] + weights * (theirs[0] - ours[-1])[..., 3]
    )
    bent = Motion.from_local(ours, walk.motion.parents, walk.motion.interval)
    for foot in FEET:
        bent.frames[:-1, whole_leg(foot)] = put_foot(bent.frames[:-1, whole_leg(foot)], frames[:-1, foot])
    verify_as_walked(walk.start.situation, bent.frames[walk.start.prelude :], "")
    return replace(walk, motion=bent, travel=walk.travel[np.minimum(np.arange(key + 1), len(walk.travel) - 1)])


def verify_as_walked(situation: Situation, played: Floats, advice: str) -> None:
    """Refuse (keys, joints, 3, 4) frames that collide, though the plan that they stand for does not."""
    situation, progress = replace(situation, frames=played[0], at_rest=False), Progress()
    situation = replace(situation, world=with_floor(situation))
    motion = Motion(played, situation.body.skeleton.parents, situation.interval)
    if hit := first_collision(treading_space(situation, progress), situation.world, motion, progress):
        raise PlanError("no_route", f"As the rig plays the keys, the {hit.part} hits {hit.struck}. {advice}", hit.where)
