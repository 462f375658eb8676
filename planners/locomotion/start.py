"""Prepare a character for a walk: its collision space, the ground under it, and any prelude in which it relaxes."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from ..arrays import Floats
from ..body.crowding import with_crowded_limbs
from ..body.kinematics import UPPER_BODY
from ..body.space import BodySpace
from ..body.stance import FEET
from ..body.style import Style
from ..errors import MustStandUp, PlanError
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
from .carry_pose import with_carry_pose
from .gait import MAX_BLEND_TIME
from .initial_stance import InitialStance, read_initial_stance
from .platforms import PlatformStop, mover_underfoot, stop_underfoot, with_platforms_stopped
from .walker import Walker, measure_body

MIN_KEYS_PER_STEP = 3.5  # with fewer keys to an ordinary step, the feet go through the floor between them (tuned)
STEP_TIME = 0.54  # seconds in an adult that an ordinary step takes (tuned)
TINY_TIME_SCALE = 0.35  # the `Walker.time_scale` of a figure some 20 cm tall, below which one may be slowed (tuned)
SLOWED_TIME_SCALE = 0.8  # the `Walker.time_scale` that it then seems to have (tuned)
ARMPIT_OVERLAP = 0.02  # metres in an adult by which an upper arm may sink into the body (tuned)
IMPLIED_FLOOR_NAME = "the level of the feet"  # what messages call the floor that is added to a scene without one
FLOOR_RAYS = 300  # rays that look for a floor, in a sunflower pattern that lines up with no floorboards (tuned)
GOLDEN_ANGLE = np.pi * (3 - 5**0.5)  # radians from each of those rays to the next
NEAR_FLOOR_RADIUS = 0.35  # metres in an adult, which covers both feet (tuned)
FAR_FLOOR_RADIUS = 3.0  # metres in an adult, which reaches out of a lift's shaft (tuned)
FAR_FLOOR_SHARE = 0.15  # share of the far rays that must find a floor, which is more than a rug gets (tuned)
FLOOR_LEVEL_TOLERANCE = 0.05  # metres in an adult above or below the soles (tuned)


@dataclass(frozen=True, eq=False)
class WalkStart:
    """A character that is ready to set out on a walk."""

    planning_scene: PlanningScene
    space: BodySpace  # the space in which the walk is verified
    walker: Walker
    initial_stance: InitialStance
    prelude_frames: Floats  # (keys, joints, 3, 4) of a motion before the walk, in which the character relaxes
    has_floor: bool  # false if a floor had to be added under the feet
    # The movers that are used as ground, and stand still in `planning_scene.world`.
    platform_stops: tuple[PlatformStop, ...] = ()
    moving_world: World | None = None  # the world in which those movers do move, if there are any
    can_relax: bool = True  # false once no way to a relaxed stance has been found

    @property
    def prelude(self) -> int:
        """The number of keys before the walk itself begins."""
        return len(self.prelude_frames)

    def may_relax(self, hit: Collision) -> bool:
        """Tell whether relaxing first might avoid a collision, as for an arm that is still in a cupboard."""
        is_early = hit.time < MAX_BLEND_TIME * self.walker.time_scale and not 0 < hit.joint < UPPER_BODY
        return (
            is_early
            and self.can_relax
            and not self.prelude
            and not self.planning_scene.at_rest
            and self.initial_stance.swinging is None
        )

    @property
    def world(self) -> World:
        """The world as it really is, with the platforms moving."""
        return self.moving_world or self.planning_scene.world

    def with_platforms(self, stops: Sequence[PlatformStop]) -> "WalkStart":
        """Return this start with the movers of more stops used as ground."""
        if not stops:
            return self
        planning_scene = replace(self.planning_scene, world=with_platforms_stopped(self.planning_scene.world, stops))
        space = self.space.with_scenery(planning_scene.world.static.tree)
        return replace(
            self,
            planning_scene=planning_scene,
            space=space,
            platform_stops=(*self.platform_stops, *stops),
            moving_world=self.world,
        )

    def relaxed(self, seed: int, progress: Progress) -> "WalkStart":
        """Return this start after a prelude that brings the character to a relaxed stance."""
        frames = plan_relax(self.planning_scene, seed, progress).frames
        keys = len(frames) - 1
        seconds = (len(frames) - 1) * self.planning_scene.interval
        planning_scene = replace(
            self.planning_scene, frames=frames[-1], previous=None, world=self.planning_scene.world.after(keys)
        )
        initial_stance = replace(
            self.initial_stance, frames=frames[-1], previous=None, velocities=0 * self.initial_stance.velocities
        )
        return replace(
            self,
            planning_scene=planning_scene,
            space=walking_space(planning_scene, progress),
            initial_stance=initial_stance,
            prelude_frames=frames[:-1],
            platform_stops=tuple(
                replace(stop, begins=stop.begins - seconds, ends=stop.ends - seconds) for stop in self.platform_stops
            ),
            moving_world=self.moving_world and self.moving_world.after(keys),
        )


def slowed_if_tiny(planning_scene: PlanningScene) -> PlanningScene:
    """Return the scene in slow motion if its character is so small that a step would fall between the keys.

    A figure of a few centimetres, as a wrong unit of import makes it, then takes its steps at the pace of a child.
    """
    time_scale = np.sqrt(measure_body(planning_scene.body.bare, True).step_scale)
    if time_scale > TINY_TIME_SCALE or STEP_TIME * time_scale / planning_scene.interval >= MIN_KEYS_PER_STEP:
        return planning_scene
    share, world = float(time_scale / SLOWED_TIME_SCALE), planning_scene.world
    return replace(
        planning_scene, interval=share * planning_scene.interval, world=replace(world, interval=share * world.interval)
    )


def prepare_walk(
    planning_scene: PlanningScene, style: Style, seed: int, bends_toes: bool, progress: Progress
) -> WalkStart:
    """Return the start of a walk from the scene's pose. Refuse a pose or a frame rate that allows no walk."""
    walker = Walker.of(measure_body(planning_scene.body.bare, bends_toes), style, seed, planning_scene.manner.tempo)
    if (keys := STEP_TIME * walker.time_scale / planning_scene.interval) < MIN_KEYS_PER_STEP:
        needed_rate = np.ceil(MIN_KEYS_PER_STEP / keys / planning_scene.interval)
        raise PlanError(
            "bad_input",
            f"At {1 / planning_scene.interval:.3g} frames a second, a step has too few keys to stay out of the floor. "
            f"Raise the scene's frame rate to {needed_rate:.0f} or more.",
        )
    given = planning_scene.world
    stops = stop_underfoot(planning_scene.world, planning_scene.frames, walker.measures.size)
    planning_scene = replace(planning_scene, world=with_platforms_stopped(given, stops))
    world = with_floor(planning_scene)
    planning_scene, has_floor = replace(planning_scene, world=world), world is planning_scene.world
    space = walking_space(planning_scene, progress)
    if planning_scene.body.loads:
        walker = replace(walker, measures=with_carry_pose(walker.measures, planning_scene, progress))
    previous = None if planning_scene.previous is None else planning_scene.previous_in(space)
    initial_stance = read_initial_stance(
        world.static.tree, walker.measures, space.start_frames, previous, planning_scene.interval
    )
    before = np.empty((0, *planning_scene.frames.shape))
    return WalkStart(
        planning_scene, space, walker, initial_stance, before, has_floor, tuple(stops), given if stops else None
    )


def with_floor(planning_scene: PlanningScene) -> World:
    """Return the world, with a level floor at the soles if the scene has no floor where the character is."""
    world = planning_scene.world
    ankles = planning_scene.frames[FEET, :, 3]
    measures = measure_body(planning_scene.body.bare, True)
    if name := mover_underfoot(world, planning_scene.frames, measures.size):
        raise PlanError(
            "start_blocked",
            f"The character stands on '{name}', which moves. It can only walk on what stands still.",
            ankles[0],
        )
    if ground_hits(world.static.tree, ankles + measures.leg * Z, ankles - 1e4 * Z, measures.size).found.any():
        return world
    heights = [ankle[2] - foot.ankle[2] for ankle, foot in zip(ankles, measures.feet, strict=True)]
    if _has_floor_around(world.at(0).tree, np.append(ankles[:, :2].mean(axis=0), min(heights)), measures.size):
        return world
    (x, y, _), (last_x, last_y, _) = (
        ankles[0] + np.outer([-1e3, 1e3], (1, 1, 0)) if world.static.region is None else world.static.region
    )
    corners = np.array([(x, y), (last_x, y), (last_x, last_y), (x, last_y)])
    floor = Mesh(np.column_stack([corners, np.full(4, round(min(heights), 4))]), np.array([(0, 1, 2), (0, 2, 3)]))
    return world.with_static([Obstacle(IMPLIED_FLOOR_NAME, floor, np.eye(4))])


def _has_floor_around(tree: TriangleTree, position: Floats, size: float) -> bool:
    """Tell whether rays from the knees find a floor that is level with `position`.

    Any floor close by counts, and so does much of one further off. The position is then over a gap in that floor, and
    not in a scene that has none.
    """
    numbers = np.arange(1, FLOOR_RAYS + 1)
    shares = []
    for radius in (NEAR_FLOOR_RADIUS, FAR_FLOOR_RADIUS):
        spread = radius * np.sqrt(numbers / FLOOR_RAYS)[:, None] * ahead_of(numbers * GOLDEN_ANGLE)
        hits = queries.first_crossing(
            tree, position + 0.5 * size * Z, position + size * (spread - FLOOR_LEVEL_TOLERANCE * Z)
        )
        is_flat = np.abs(queries.normals(tree.triangles[hits.triangle[hits.found]])[:, 2]) > 0.9
        shares.append(
            (is_flat & (hits.point[hits.found, 2] < position[2] + FLOOR_LEVEL_TOLERANCE * size)).sum() / FLOOR_RAYS
        )
    return bool(shares[0] > 0 or shares[1] > FAR_FLOOR_SHARE)


def walking_space(planning_scene: PlanningScene, progress: Progress) -> BodySpace:
    """Return the space in which a walk is verified, where no joint is planted. Refuse a sitting or lying start."""
    space = starting_space(planning_scene, progress, may_stride=True)
    if space.is_seated:
        raise MustStandUp("start_blocked", "The character is sitting or lying.", planning_scene.frames[0, :, 3])
    return unplanted(space, planning_scene.brush)


def unplanted(space: BodySpace, brush: float) -> BodySpace:
    """Return a space for a body whose feet come and go, and whose parts may overlap by a scene's `brush`."""
    space = with_soft_armpits(with_crowded_limbs(space))
    if brush:
        space = space.with_pair_gaps(space.allowed_contacts.pair_gaps.clip(max=0) - brush * space.size)
    return space.with_contacts(())


def with_soft_armpits(space: BodySpace) -> BodySpace:
    """Return a space in which the upper arms may brush the side of the chest, as they do in swinging or carrying.

    Where an upper arm already touches at the start, as on a cartoon's head, that pair is not checked. The forearm still
    is.
    """
    _, links, pairs = space.body.spheres
    gaps = space.allowed_contacts.pair_gaps
    is_upper_arm = np.isin(links[pairs[:, 0], 0], space.body.skeleton.named("upper_arm"))
    gaps = np.where(is_upper_arm, np.where(gaps < 0, -space.size, -ARMPIT_OVERLAP * space.size), gaps)
    return space.with_pair_gaps(gaps)
