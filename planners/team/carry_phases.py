"""Plan the phases in which a team has its hands on the load: lifting, marching and lowering.

Each body first moves by itself. The load then takes the path that suits them all, and the arms' IK closes each
kinematic chain on it.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
from scipy.ndimage import gaussian_filter1d, maximum_filter1d

from ..arrays import Floats
from ..body.contacts import holding
from ..body.kinematics import UPPER_BODY
from ..body.space import BodySpace
from ..errors import PlanError
from ..geometry import rotations
from ..geometry.rotations import Z, length
from ..geometry.yaws import yaw_matrix
from ..locomotion.footprints import with_lifts
from ..locomotion.gait import Gait
from ..locomotion.given_footprints import set_down
from ..locomotion.start import prepare_walk, with_soft_armpits
from ..locomotion.upper_body_avoidance import avoid_obstacles
from ..manipulation.goals import goals_near
from ..manipulation.planning_scene import PlanningScene, starting_space
from ..motion import timing
from ..motion.contact_ik import with_contacts_met
from ..motion.motion import Motion
from ..motion.slips import Slip
from ..motion.verify import first_collision
from ..progress import Progress
from ..props.transfer import nearby, with_detached_hands
from . import lifting
from .carrier import Carrier, CarrierBlocked, CarryPhase
from .marching import marching_footprints, timed_poses
from .reduced_system import ReducedSystem

LONGEST_ARM = 0.97  # share of an arm's length beyond which the trunk leans toward the load (tuned)
MOST_LEAN = np.radians(25)  # radians that the trunk leans at most (tuned)
# Metres in an adult over the load's final place at which the lowering posture is solved, since the least turn of a
# wrist would ground a long load (tuned).
MAX_HASTE = 1.4  # the most by which a team that is short of time lifts and marches faster (tuned)
HOVER_HEIGHT = 0.012
ELBOW_FLARES = np.radians([0, 14, 28])  # radians by which the elbows are held out, tried in turn (tuned)
FLARE_TIME = 0.3  # seconds in which they go out, which must be before the knees pass the forearms (tuned)
BOB_SHARE = 0.7  # share of the carriers' rise and fall that the load follows (tuned)


@dataclass(frozen=True, eq=False)
class Team:
    """Carriers who all hold one load. Each method plans a phase, and adds it to every carrier."""

    carriers: Sequence[Carrier]
    loaded_scenes: Sequence[PlanningScene]  # for each carrier: its body with the load, and its scenery
    progress: Progress

    @property
    def planning_scenes(self) -> list[PlanningScene]:
        """Return each carrier's scene at the end of what has been planned."""
        return [
            carrier.scene_now(template) for carrier, template in zip(self.carriers, self.loaded_scenes, strict=True)
        ]

    @property
    def load(self) -> Floats:
        """Return the load's (3, 4) frame at the end of what has been planned."""
        first = self.planning_scenes[0]
        return first.body.loads[0].frame(first.body.skeleton, first.frames)

    def lift(self, height: float, rng: np.random.Generator) -> list[Floats]:
        """Lift the load by `height` metres, and return the posture from which each carrier began."""
        self.progress.enter("Lifting", 0.45)
        goal = self.load
        spaces = self._spaces()
        postures = []
        goal[2, 3] += height
        for carrier, space, planning_scene in zip(self.carriers, spaces, self.planning_scenes, strict=True):
            comfort = lifting.holding_cost(space, goal, planning_scene.manner)
            what = f"lifting '{space.body.loads[0].name}'"
            if (posture := lifting.upright_posture(comfort)) is None:
                posture = lifting.easiest_posture(
                    carrier.name, comfort, nearby(planning_scene).world.static, what, rng, self.progress
                )
            postures.append(posture)
        self._move_vertically(spaces, postures, goal)
        return [space.start for space in spaces]

    def lower(self, goal: Floats, stoops: list[Floats], rng: np.random.Generator) -> None:
        """Set the load down at the frame `goal`. `stoops` are the postures from `lift`, which are tried first."""
        self.progress.enter("Setting it down", 0.85)
        spaces, postures = [], []
        for carrier, space, planning_scene, stoop in zip(
            self.carriers, self._spaces(), self.planning_scenes, stoops, strict=True
        ):
            load = space.body.loads[0]
            scenery = nearby(planning_scene).world.static
            spaces.append(
                space.with_resting_gaps_of(
                    with_detached_hands(space.body.skeleton, space.start_frames, load.hands(goal))
                )
            )
            hovering = rotations.frame(goal[:, :3], goal[:, 3] + HOVER_HEIGHT * space.size * Z)
            comfort = lifting.holding_cost(spaces[-1], hovering, planning_scene.manner)
            if len(found := goals_near(comfort, space.coordinates.clamp(stoop[None]), self.progress)):
                postures.append(found[0])
                continue
            postures.append(
                lifting.easiest_posture(
                    carrier.name, comfort, scenery, f"the place for '{load.name}'", rng, self.progress
                )
            )
        self._move_vertically(spaces, postures, goal)

    def march(self, system: ReducedSystem, poses: Floats, pace: float) -> None:
        """Walk along the reduced system's (n, 3) poses, the first of which is where it is. `pace` scales the speed."""
        self.progress.enter("Placing the footprints", 0.6)
        interval, starts = self.loaded_scenes[0].interval, []
        for carrier, planning_scene in zip(self.carriers, self.planning_scenes, strict=True):
            start = prepare_walk(
                planning_scene,
                carrier.walk_query.style,
                carrier.walk_query.seed,
                carrier.walk_query.bends_toes,
                self.progress,
            )
            build = replace(start.walker.measures, carry_posture=start.space.start)
            starts.append(replace(start, walker=replace(start.walker, measures=build)))
        pace *= min(starts[0].walker.manner.haste, MAX_HASTE)
        poses = timed_poses(system, poses, np.array([start.walker.time_scale for start in starts]), pace, interval)
        gaits, bodies = [], []
        for carrier, start, carrier_poses in zip(
            self.carriers, starts, system.poses_of_carriers(poses).swapaxes(0, 1), strict=True
        ):
            walker = start.walker
            scenery = start.planning_scene.world.static
            given = marching_footprints(walker, carrier_poses, system.level, carrier.eagerness, interval)
            placed = set_down(scenery, walker, start.initial_stance, given, walker.speed, interval)[0]
            prints = with_lifts(placed, walker, False, interval, False)
            gaits.append(Gait(scenery.tree, walker, start.initial_stance, prints, False, interval, self.progress))
            bodies.append(avoid_obstacles(gaits[-1], start.space.without_loads(), self.progress))
        keys = np.arange(max(map(len, bodies)))
        bodies = [frames[np.minimum(keys, len(frames) - 1)] for frames in bodies]
        poses = poses[np.minimum(keys, len(poses) - 1)]
        path = self._load_path(system, poses, np.array([frames[:, 0, :, 3] for frames in bodies]))
        self.progress.enter("Checking", 0.75)
        phases = [
            replace(
                self._closed_phase(start.planning_scene, start.space, frames, path, may_end_leaning=True),
                travel=gait.travel()[np.minimum(keys, gait.keys - 1)],
            )
            for start, frames, gait in zip(starts, bodies, gaits, strict=True)
        ]
        for carrier, phase, gait in zip(self.carriers, phases, gaits, strict=True):
            carrier.prints.append((carrier.key, gait.footprints))
            carrier.phases.append(phase)

    def _load_path(self, system: ReducedSystem, poses: Floats, pelvises: Floats) -> Floats:
        """Return the load's (keys, 3, 4) frames: along the planned poses, swaying with the carriers' pelvises."""
        carrier_poses = system.poses_of_carriers(poses).swapaxes(0, 1)
        offsets = (pelvises - carrier_poses * (1, 1, 0)).mean(axis=0)
        shares = np.linspace(0, 1, len(poses))[:, None]
        offsets = (offsets - offsets[0] - shares * (offsets[-1] - offsets[0])) * (1, 1, BOB_SHARE)
        moves = rotations.frame(yaw_matrix(poses[:, 2]), poses * (1, 1, 0) + offsets)
        return rotations.compose(rotations.compose(moves, rotations.inverse(moves[0])), self.load)

    def _spaces(self) -> list[BodySpace]:
        """Return each carrier's configuration space, which starts from its present pose."""
        return [
            with_soft_armpits(starting_space(nearby(planning_scene), self.progress))
            for planning_scene in self.planning_scenes
        ]

    def _move_vertically(self, spaces: list[BodySpace], postures: list[Floats], goal: Floats) -> None:
        """Move the load straight up or down to `goal`, while each carrier goes to its posture on the spot.

        At first each carrier goes to its posture in its own time, and the load is as high as any of them would have it.
        If that fails verification, the load moves evenly and the carriers give way to it.
        """
        start = self.load
        size = spaces[0].size
        burden = max(space.body.burden for space in spaces)
        rise = abs(float(goal[2, 3] - start[2, 3]))
        manners = [scene.manner for scene in self.loaded_scenes]
        ends = list(zip(spaces, postures, self.carriers, strict=True))
        seconds = timing.natural_duration(rise, rise, size) * (1 + 0.4 * burden) * max(one.slowness for one in manners)
        seconds /= min(manners[0].haste, MAX_HASTE)
        shares = timing.minimum_jerk(np.linspace(0, 1, 1 + max(round(seconds / self.loaded_scenes[0].interval), 3)))
        is_up = bool(goal[2, 3] > start[2, 3])
        bodies = [
            space.frames(lifting.lifting_postures(space, q, len(shares), is_up, carrier.eagerness))
            for space, q, carrier in ends
        ]
        path = lifting.straight_path(start, goal, shares)
        heights = []
        for space, frames in zip(spaces, bodies, strict=True):
            own = frames[:, space.body.skeleton.named("hand"), 2, 3].mean(axis=1)
            heights.append(own - own[0] - shares * (own[-1] - own[0]))
        raised = rotations.frame(path[..., :3], path[..., 3] + np.outer(np.max(heights, axis=0).clip(min=0), Z))
        try:
            self._add_phases(spaces, bodies, raised)
        except PlanError:
            bodies = [
                space.frames(lifting.yielding_postures(space, q, (start, goal), shares, manner, self.progress))
                for (space, q, _), manner in zip(ends, manners, strict=True)
            ]
            self._add_phases(spaces, bodies, path)

    def _add_phases(self, spaces: list[BodySpace], bodies: list[Floats], path: Floats) -> None:
        """Add a phase to every carrier, or to none if one of them fails."""
        parts = zip(self.planning_scenes, spaces, bodies, strict=True)
        phases = [self._closed_phase(nearby(own), space, frames, path) for own, space, frames in parts]
        for carrier, phase in zip(self.carriers, phases, strict=True):
            carrier.phases.append(phase)

    def _closed_phase(
        self,
        planning_scene: PlanningScene,
        space: BodySpace,
        frames: Floats,
        path: Floats,
        may_end_leaning: bool = False,
    ) -> CarryPhase:
        """Return one carrier's verified phase, with its hands on the load as that follows `path`.

        Elbows that would rub against the trunk are held further out. Raises `CarrierBlocked`.
        """
        skeleton, load = space.body.skeleton, space.body.loads[0]
        name = next(
            c.name
            for c, template in zip(self.carriers, self.loaded_scenes, strict=True)
            if template.body is planning_scene.body
        )
        keys = np.arange(len(frames))
        holds = holding(skeleton, [load], path)
        frames = _with_lean(space, frames, path, planning_scene.interval, may_end_leaning)
        midway = timing.minimum_jerk(
            np.minimum(keys, keys[::-1]) / min(FLARE_TIME / planning_scene.interval, len(keys) / 3)
        )
        for flare in ELBOW_FLARES:
            closed = with_contacts_met(skeleton, frames, holds, flares=flare * midway)
            motion = Motion(closed, skeleton.parents, planning_scene.interval, space.stance_contacts + holds)
            hit = first_collision(space.ending_in(closed[-1]), planning_scene.world, motion, self.progress)
            if isinstance(hit, Slip) and hit.contact in holds:
                short = hit.contact.misses(closed, keys).max()
                text = f"'{name}' cannot keep its hands on '{load.name}': its arms are {100 * short:.0f} cm"
                text += " short. Choose carriers of more alike sizes."
                raise CarrierBlocked(name, "out_of_reach", text, hit.where)
            if hit is None:
                return CarryPhase(planning_scene, closed)
            if hit.obstacle is not None or hit.joint not in [*skeleton.named("upper_arm"), *skeleton.named("forearm")]:
                break
        assert hit is not None
        text = f"As '{name}' carries, {hit.in_words}. {'Move that away' if hit.obstacle else 'Use a smaller load'}."
        raise CarrierBlocked(name, "no_route", text, hit.where)


def _with_lean(space: BodySpace, frames: Floats, path: Floats, interval: float, may_end_leaning: bool) -> Floats:
    """Return the frames with the trunk leaning toward the load wherever an arm would be too short.

    The first pose stays as it is, and so does the last unless the motion `may_end_leaning`.
    """
    skeleton = space.body.skeleton
    needed = np.zeros(len(frames))
    arm = skeleton.span("upper_arm.R", "forearm.R") + skeleton.span("forearm.R", "hand.R")
    waist = UPPER_BODY
    for side, hand in space.body.loads[0].hands(path).items():
        shoulder = frames[:, skeleton.index[f"upper_arm.{side}"], :, 3]
        way = hand[..., 3] - shoulder
        per_radian = rotations.cross(frames[:, 0, :, 0], shoulder - frames[:, waist, :, 3])
        gain = (per_radian * rotations.unit(way)).sum(axis=1)
        needed = np.maximum(needed, (length(way) - LONGEST_ARM * arm) / np.maximum(gain, 0.15 * space.size))
    span = min(0.3 / interval, len(frames) / 14)
    keys = np.arange(len(frames))
    lean = gaussian_filter1d(maximum_filter1d(np.minimum(needed, MOST_LEAN), 1 + 2 * round(2 * span)), span)
    from_fixed = keys if may_end_leaning else np.minimum(keys, keys[::-1])
    lean *= timing.minimum_jerk(from_fixed / (1.3 * span)) * bool(skeleton.named("spine"))
    turn = rotations.from_vector(lean[:, None] * frames[:, 0, :, 0])
    pivot = frames[:, waist, :, 3]
    move = rotations.about(turn, pivot)
    return np.concatenate([frames[:, :waist], rotations.compose(move[:, None], frames[:, waist:])], axis=1)
