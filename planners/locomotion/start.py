"""A character as it sets out on a walk: its space, the ground under it, and any prelude."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from ..arrays import Floats
from ..body.kinematics import UPPER_BODY
from ..body.space import BodySpace
from ..body.stance import FEET
from ..errors import PlanError
from ..geometry import queries
from ..geometry.floors import ground_hits
from ..geometry.rotations import Z
from ..geometry.tree import TriangleTree
from ..geometry.world import Mesh, Obstacle, World
from ..geometry.yaws import ahead_of
from ..manipulation.planning_scene import PlanningScene, starting_space
from ..manipulation.reach import plan_relax
from ..motion.verify import Collision
from ..progress import Progress
from .carry_pose import laden_build
from .gait import LONGEST_BLEND
from .initial_stance import InitialStance, read_outset
from .platforms import PlatformStop, halt_underfoot, halted, mover_underfoot
from .style import Style
from .walker import Walker, build_of

FEWEST_KEYS = 3.5  # to an ordinary step; with fewer, the feet go through the floor between them
ARMPIT = 0.02  # metres in an adult
GROUND = "the level of the feet"
LOOKS = 300  # rays by which a floor is looked for, in a sunflower's pattern that lines up with no boards
GOLDEN_ANGLE = np.pi * (3 - 5**0.5)  # radians from each of those to the next
CLOSE_BY = 0.35  # metres in an adult, which covers both feet
FURTHER_OFF = 3.0  # metres in an adult, which reaches out of a lift's shaft
MUCH = 0.15  # of the rays, which is more than a rug gets
ON_THE_LEVEL = 0.05  # metres in an adult above or below the soles


@dataclass(frozen=True, eq=False)
class WalkStart:
    """A character as it sets out."""

    planning_scene: PlanningScene
    space: BodySpace
    walker: Walker
    initial_stance: InitialStance
    before: Floats  # (keys, joints, 3, 4): a prelude, in which it relaxes
    has_floor: bool
    halts: tuple[
        PlatformStop, ...
    ] = ()  # of the movers that are taken for ground, and stand still in the situation's world
    moving: World | None = None  # the world as it really is, if there are any such

    @property
    def prelude(self) -> int:
        return len(self.before)

    def may_relax(self, hit: Collision) -> bool:
        """Whether a collision may come from the start pose, such as an arm that is still in a cupboard."""
        is_early = hit.time < LONGEST_BLEND * self.walker.tempo and not 0 < hit.joint < UPPER_BODY
        return (
            is_early and not self.prelude and not self.planning_scene.at_rest and self.initial_stance.swinging is None
        )

    @property
    def world(self) -> World:
        """The world as it really is."""
        return self.moving or self.planning_scene.world

    def aboard(self, halts: Sequence[PlatformStop]) -> "WalkStart":
        """Return this start with more movers taken for ground."""
        if not halts:
            return self
        planning_scene = replace(self.planning_scene, world=halted(self.planning_scene.world, halts))
        space = self.space.among(planning_scene.world.static.tree)
        return replace(self, planning_scene=planning_scene, space=space, halts=(*self.halts, *halts), moving=self.world)

    def relaxed(self, seed: int, progress: Progress) -> "WalkStart":
        frames = plan_relax(self.planning_scene, seed, progress).frames
        keys, seconds = len(frames) - 1, (len(frames) - 1) * self.planning_scene.interval
        planning_scene = replace(
            self.planning_scene, frames=frames[-1], previous=None, world=self.planning_scene.world.after(keys)
        )
        initial_stance = replace(
            self.initial_stance, frames=frames[-1], previous=None, velocities=0 * self.initial_stance.velocities
        )
        return replace(
            self,
            planning_scene=planning_scene,
            space=treading_space(planning_scene, progress),
            initial_stance=initial_stance,
            before=frames[:-1],
            halts=tuple(replace(halt, begins=halt.begins - seconds, ends=halt.ends - seconds) for halt in self.halts),
            moving=self.moving and self.moving.after(keys),
        )


def begin(planning_scene: PlanningScene, style: Style, seed: int, bends_toes: bool, progress: Progress) -> WalkStart:
    walker = Walker.of(build_of(planning_scene.body.bare, bends_toes), style, seed)
    if (keys := 0.54 * walker.tempo / planning_scene.interval) < FEWEST_KEYS:
        raise PlanError(
            "bad_input",
            f"At {1 / planning_scene.interval:.3g} frames a second, a step has too few keys to stay out of the floor. "
            f"Raise the scene's frame rate to {np.ceil(FEWEST_KEYS / keys / planning_scene.interval):.0f} or more.",
        )
    given, halts = planning_scene.world, halt_underfoot(planning_scene.world, planning_scene.frames, walker.build.size)
    planning_scene = replace(planning_scene, world=halted(given, halts))
    world = with_floor(planning_scene)
    planning_scene, has_floor = replace(planning_scene, world=world), world is planning_scene.world
    space = treading_space(planning_scene, progress)
    if planning_scene.body.loads:
        walker = replace(walker, build=laden_build(walker.build, planning_scene, progress))
    previous = None if planning_scene.previous is None else planning_scene.previous_in(space)
    initial_stance = read_outset(world.static.tree, walker.build, space.start_frames, previous, planning_scene.interval)
    before = np.empty((0, *planning_scene.frames.shape))
    return WalkStart(
        planning_scene, space, walker, initial_stance, before, has_floor, tuple(halts), given if halts else None
    )


def with_floor(planning_scene: PlanningScene) -> World:
    """Return the world, with a level floor at the soles if the scene has no floor where the character is."""
    world, ankles, build = (
        planning_scene.world,
        planning_scene.frames[FEET, :, 3],
        build_of(planning_scene.body.bare, True),
    )
    if name := mover_underfoot(world, planning_scene.frames, build.size):
        raise PlanError(
            "start_blocked",
            f"The character stands on '{name}', which moves. It can only walk on what stands still.",
            ankles[0],
        )
    if ground_hits(world.static.tree, ankles + build.leg * Z, ankles - 1e4 * Z, build.size).found.any():
        return world
    heights = [ankle[2] - foot.ankle[2] for ankle, foot in zip(ankles, build.feet, strict=True)]
    if _has_floor_around(world.at(0).tree, np.append(ankles[:, :2].mean(axis=0), min(heights)), build.size):
        return world
    (x, y, _), (last_x, last_y, _) = (
        ankles[0] + np.outer([-1e3, 1e3], (1, 1, 0)) if world.static.region is None else world.static.region
    )
    corners = np.array([(x, y), (last_x, y), (last_x, last_y), (x, last_y)])
    floor = Mesh(np.column_stack([corners, np.full(4, round(min(heights), 4))]), np.array([(0, 1, 2), (0, 2, 3)]))
    return world.frozen([Obstacle(GROUND, floor, np.eye(4))])


def _has_floor_around(tree: TriangleTree, place: Floats, size: float) -> bool:
    """Tell whether the knees see a floor on the level of a place: any close by, or much of one further off.

    The place is then over a gap in that floor, and not in a scene that has none.
    """
    numbers, shares = np.arange(1, LOOKS + 1), []
    for radius in (CLOSE_BY, FURTHER_OFF):
        spread = radius * np.sqrt(numbers / LOOKS)[:, None] * ahead_of(numbers * GOLDEN_ANGLE)
        hits = queries.first_crossing(tree, place + 0.5 * size * Z, place + size * (spread - ON_THE_LEVEL * Z))
        is_flat = np.abs(queries.normals(tree.triangles[hits.triangle[hits.found]])[:, 2]) > 0.9
        shares.append((is_flat & (hits.point[hits.found, 2] < place[2] + ON_THE_LEVEL * size)).sum() / LOOKS)
    return bool(shares[0] > 0 or shares[1] > MUCH)


def treading_space(planning_scene: PlanningScene, progress: Progress) -> BodySpace:
    """The space in which a walk is verified. Nothing in it is planted."""
    space = starting_space(planning_scene, progress, may_stride=True)
    if space.allowed_contacts.planted[0]:
        raise PlanError(
            "start_blocked",
            "The character is sitting or lying. Key it standing first, and start there.",
            planning_scene.frames[0, :, 3],
        )
    allowed_contacts = with_soft_armpits(space).allowed_contacts._replace(
        planted=np.zeros_like(space.allowed_contacts.planted)
    )
    return replace(space, allowed_contacts=allowed_contacts, treads=True)


def with_soft_armpits(space: BodySpace) -> BodySpace:
    """An upper arm that swings or carries brushes the side of the chest, which is soft.

    One that touches it even as it hangs, or a cartoon's head, is left to the forearm to keep out.
    """
    (_, links, pairs), gaps = space.body.spheres, space.allowed_contacts.pair_gaps
    is_upper_arm = np.isin(links[pairs[:, 0], 0], space.body.skeleton.named("upper_arm"))
    gaps = np.where(is_upper_arm, np.where(gaps < 0, -space.size, -ARMPIT * space.size), gaps)
    return replace(space, allowed_contacts=space.allowed_contacts._replace(pair_gaps=gaps))
