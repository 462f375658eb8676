"""A character as it sets out on a walk: its space, the ground under it, and any prelude."""

from dataclasses import dataclass, replace

import numpy as np

from ..arrays import Floats
from ..body.kinematics import UPPER_BODY
from ..body.space import BodySpace
from ..body.stance import FEET
from ..errors import PlanError
from ..geometry import queries
from ..geometry.rotations import Z
from ..geometry.world import Mesh, Obstacle, World
from ..manipulation.reach import plan_relax
from ..manipulation.situation import Situation, starting_space
from ..motion.verify import Collision
from ..progress import Progress
from .gait import LONGEST_BLEND
from .laden import laden_build
from .outset import Outset, read_outset
from .style import Style
from .walker import Walker, build_of

FEWEST_KEYS = 3.5  # to an ordinary step; with fewer, the feet go through the floor between them
ARMPIT = 0.02  # metres in an adult
GROUND = "the level of the feet"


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
    walker = Walker.of(build_of(situation.body.bare, bends_toes), style, seed)
    if (keys := 0.54 * walker.tempo / situation.interval) < FEWEST_KEYS:
        raise PlanError(
            "bad_input",
            f"At {1 / situation.interval:.3g} frames a second, a step has too few keys to stay out of the floor. "
            f"Raise the scene's frame rate to {np.ceil(FEWEST_KEYS / keys / situation.interval):.0f} or more.",
        )
    world = with_floor(situation)
    situation, has_floor = replace(situation, world=world), world is situation.world
    space = treading_space(situation, progress)
    if situation.body.loads:
        walker = replace(walker, build=laden_build(walker.build, situation, progress))
    outset = read_outset(world.static.tree, walker.build, space.start_frames, situation.previous, situation.interval)
    return Start(situation, space, walker, outset, np.empty((0, *situation.frames.shape)), has_floor)


def with_floor(situation: Situation) -> World:
    """The world, with a level floor at the soles if there is nothing at all under the character."""
    world, ankles, build = situation.world, situation.frames[FEET, :, 3], build_of(situation.body.bare, True)
    moving = world.moving_at(0)
    if (under := queries.first_crossing(moving.tree, ankles, ankles - 0.2 * build.size * Z)).found.all():
        name = moving.name_of(under.triangle[0])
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
    eases = with_soft_armpits(space).eases._replace(planted=np.zeros_like(space.eases.planted))
    return replace(space, eases=eases, treads=True)


def with_soft_armpits(space: BodySpace) -> BodySpace:
    """An upper arm that swings or carries brushes the side of the chest, which is soft.

    One that touches it even as it hangs, or a cartoon's head, is left to the forearm to keep out.
    """
    (_, links, pairs), gaps = space.body.spheres, space.eases.pair_gaps
    is_upper_arm = np.isin(links[pairs[:, 0], 0], space.body.skeleton.named("upper_arm"))
    gaps = np.where(is_upper_arm, np.where(gaps < 0, -space.size, -ARMPIT * space.size), gaps)
    return replace(space, eases=space.eases._replace(pair_gaps=gaps))
