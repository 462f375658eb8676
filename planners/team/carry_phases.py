"""The stages in which a team has its hands on the load: lifting, marching and lowering.

Each body first moves by itself. The load then takes the path that suits them all, and each chain is closed on it by
the arms' IK.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
from scipy.ndimage import gaussian_filter1d, maximum_filter1d

from ..arrays import Floats
from ..body.arm_ik import put_hand
from ..body.kinematics import UPPER_BODY
from ..body.space import BodySpace
from ..errors import PlanError
from ..geometry import rotations
from ..geometry.rotations import Z, length
from ..geometry.yaws import turned
from ..locomotion.footprints import with_lifts
from ..locomotion.gait import Gait
from ..locomotion.given_footprints import set_down
from ..locomotion.start import begin, with_soft_armpits
from ..locomotion.upper_body_avoidance import react
from ..manipulation.goals import goals_near
from ..manipulation.planning_scene import PlanningScene, starting_space
from ..motion import timing
from ..motion.motion import Motion
from ..motion.verify import first_collision
from ..progress import Progress
from ..props.transfer import nearby, with_hands
from . import lifting
from .carrier import Carrier, CarrierBlocked, CarryPhase
from .marching import footprints, timed
from .reduced_system import ReducedSystem

SLIP = 0.002  # metres in an adult
LONGEST_ARM, MOST_LEAN = 0.97, np.radians(25)
HOVER = 0.012  # over its place, at which a stoop is fitted: the least turn of a wrist would ground a long load
FLARES = np.radians([0, 14, 28])  # by which the elbows are held out, tried in turn
BOB = 0.7  # the share of the carriers' rise and fall that the load takes up


@dataclass(frozen=True, eq=False)
class Team:
    carriers: Sequence[Carrier]
    laden: Sequence[PlanningScene]  # of each, for its body and its scenery
    progress: Progress

    @property
    def planning_scenes(self) -> list[PlanningScene]:
        return [carrier.now(like) for carrier, like in zip(self.carriers, self.laden, strict=True)]

    @property
    def load(self) -> Floats:
        """Its frame."""
        first = self.planning_scenes[0]
        return first.body.loads[0].frame(first.body.skeleton, first.frames)

    def lift(self, height: float, rng: np.random.Generator) -> list[Floats]:
        """Gives the postures from which they lifted it."""
        self.progress.enter("Lifting", 0.45)
        goal, spaces, postures = self.load, self._spaces(), []
        goal[2, 3] += height
        for carrier, space, planning_scene in zip(self.carriers, spaces, self.planning_scenes, strict=True):
            comfort, what = lifting.holding(space, goal), f"lifting '{space.body.loads[0].name}'"
            if (posture := lifting.upright(comfort)) is None:
                posture = lifting.easiest(
                    carrier.name, comfort, nearby(planning_scene).world.static, what, rng, self.progress
                )
            postures.append(posture)
        self._shift(spaces, postures, goal)
        return [space.start for space in spaces]

    def lower(self, goal: Floats, stoops: list[Floats], rng: np.random.Generator) -> None:
        """`stoops` are postures that may do for it again."""
        self.progress.enter("Setting it down", 0.85)
        spaces, postures = [], []
        for carrier, space, planning_scene, stoop in zip(
            self.carriers, self._spaces(), self.planning_scenes, stoops, strict=True
        ):
            load, scenery = space.body.loads[0], nearby(planning_scene).world.static
            spaces.append(space.nestling(with_hands(space.body.skeleton, space.start_frames, load.hands(goal))))
            comfort = lifting.holding(spaces[-1], rotations.frame(goal[:, :3], goal[:, 3] + HOVER * space.size * Z))
            if len(found := goals_near(comfort, space.coordinates.clamp(stoop[None]), self.progress)):
                postures.append(found[0])
                continue
            postures.append(
                lifting.easiest(carrier.name, comfort, scenery, f"the place for '{load.name}'", rng, self.progress)
            )
        self._shift(spaces, postures, goal)

    def march(self, figure: ReducedSystem, places: Floats, pace: float) -> None:
        """Along the places of the figure, of which the first is where it is."""
        self.progress.enter("Placing the footprints", 0.6)
        interval, starts = self.laden[0].interval, []
        for carrier, planning_scene in zip(self.carriers, self.planning_scenes, strict=True):
            start = begin(
                planning_scene,
                carrier.walk_query.style,
                carrier.walk_query.seed,
                carrier.walk_query.bends_toes,
                self.progress,
            )
            build = replace(start.walker.build, carry=start.space.start)
            starts.append(replace(start, walker=replace(start.walker, build=build)))
        places = timed(figure, places, np.array([start.walker.tempo for start in starts]), pace, interval)
        gaits, bodies = [], []
        for start, stations in zip(starts, figure.carriers(places).swapaxes(0, 1), strict=True):
            walker, scenery = start.walker, start.planning_scene.world.static
            given = footprints(walker, stations, figure.level, interval)
            prints = with_lifts(
                set_down(scenery, walker, start.initial_stance, given, walker.speed, interval)[0],
                walker,
                False,
                interval,
                False,
            )
            gaits.append(Gait(scenery.tree, walker, start.initial_stance, prints, False, interval, self.progress))
            bodies.append(react(gaits[-1], start.space.unladen(), self.progress))
        keys = np.arange(max(map(len, bodies)))
        bodies, places = (
            [frames[np.minimum(keys, len(frames) - 1)] for frames in bodies],
            places[np.minimum(keys, len(places) - 1)],
        )
        path = self._borne(figure, places, np.array([frames[:, 0, :, 3] for frames in bodies]))
        self.progress.enter("Checking", 0.75)
        stages = [
            replace(
                self._closed(start.planning_scene, start.space, frames, path),
                travel=gait.travel()[np.minimum(keys, gait.keys - 1)],
            )
            for start, frames, gait in zip(starts, bodies, gaits, strict=True)
        ]
        for carrier, stage, gait in zip(self.carriers, stages, gaits, strict=True):
            carrier.prints.append((carrier.key, gait.prints))
            carrier.stages.append(stage)

    def _borne(self, figure: ReducedSystem, places: Floats, pelvises: Floats) -> Floats:
        """The load's frames: on its course, but swaying as its carriers do on the whole."""
        stations = figure.carriers(places).swapaxes(0, 1)
        offsets = (pelvises - stations * (1, 1, 0)).mean(axis=0)
        shares = np.linspace(0, 1, len(places))[:, None]
        offsets = (offsets - offsets[0] - shares * (offsets[-1] - offsets[0])) * (1, 1, BOB)
        moves = rotations.frame(turned(places[:, 2]), places * (1, 1, 0) + offsets)
        return rotations.chain(rotations.chain(moves, rotations.inverse(moves[0])), self.load)

    def _spaces(self) -> list[BodySpace]:
        return [
            with_soft_armpits(starting_space(nearby(planning_scene), self.progress))
            for planning_scene in self.planning_scenes
        ]

    def _shift(self, spaces: list[BodySpace], postures: list[Floats], goal: Floats) -> None:
        """Straight up or down, on the spot.

        At first each goes straight to its posture, and the load is as high as any of them would have it. If that is
        not sound, it is the load that goes evenly, and they give way to it.
        """
        start, size, burden = self.load, spaces[0].size, max(space.body.burden for space in spaces)
        rise, ends = abs(float(goal[2, 3] - start[2, 3])), list(zip(spaces, postures, strict=True))
        seconds = timing.natural_duration(rise, rise, size) * (1 + 0.4 * burden)
        shares = timing.minimum_jerk(np.linspace(0, 1, 1 + max(round(seconds / self.laden[0].interval), 3)))
        bodies = [space.frames(space.start + np.outer(shares, q - space.start)) for space, q in ends]
        path, heights = lifting.straight(start, goal, shares), []
        for space, frames in zip(spaces, bodies, strict=True):
            own = frames[:, space.body.skeleton.named("hand"), 2, 3].mean(axis=1)
            heights.append(own - own[0] - shares * (own[-1] - own[0]))
        raised = rotations.frame(path[..., :3], path[..., 3] + np.outer(np.max(heights, axis=0).clip(min=0), Z))
        try:
            self._add(spaces, bodies, raised)
        except PlanError:
            bodies = [space.frames(lifting.yielding(space, q, start, goal, shares, self.progress)) for space, q in ends]
            self._add(spaces, bodies, path)

    def _add(self, spaces: list[BodySpace], bodies: list[Floats], path: Floats) -> None:
        parts = zip(self.planning_scenes, spaces, bodies, strict=True)
        stages = [self._closed(nearby(own), space, frames, path) for own, space, frames in parts]
        for carrier, stage in zip(self.carriers, stages, strict=True):
            carrier.stages.append(stage)

    def _closed(self, planning_scene: PlanningScene, space: BodySpace, frames: Floats, path: Floats) -> CarryPhase:
        """With the hands on the load, and verified. Elbows that would rub against the trunk are held further out."""
        skeleton, load = space.body.skeleton, space.body.loads[0]
        name = next(
            c.name for c, like in zip(self.carriers, self.laden, strict=True) if like.body is planning_scene.body
        )
        keys, hands = np.arange(len(frames)), load.hands(path)
        frames = _leaning(space, frames, path, planning_scene.interval)
        midway = timing.minimum_jerk(np.minimum(keys, keys[::-1]) / min(0.5 / planning_scene.interval, len(keys) / 3))
        for flare in FLARES:
            closed = frames
            for side, hand in hands.items():
                closed = put_hand(skeleton, closed, side, hand, flare * midway)
                slips = length(closed[:, skeleton.index[f"hand.{side}"], :, 3] - hand[..., 3])
                if slips.max() > SLIP * space.size:
                    text = f"'{name}' cannot keep its hands on '{load.name}': its arms are {100 * slips.max():.0f} cm"
                    text += " short. Choose carriers of more alike sizes."
                    raise CarrierBlocked(name, "out_of_reach", text, hand[slips.argmax(), :, 3])
            motion = Motion(closed, skeleton.parents, planning_scene.interval)
            hit = first_collision(space.ending_in(closed[-1]), planning_scene.world, motion, self.progress)
            if hit is None:
                return CarryPhase(planning_scene, closed)
            if hit.obstacle is not None or hit.joint not in [*skeleton.named("upper_arm"), *skeleton.named("forearm")]:
                break
        assert hit is not None
        text = f"As '{name}' carries, {hit.in_words}. {'Move that away' if hit.obstacle else 'Use a smaller load'}."
        raise CarrierBlocked(name, "no_route", text, hit.where)


def _leaning(space: BodySpace, frames: Floats, path: Floats, interval: float) -> Floats:
    """Poses in which the trunk leans toward the load wherever an arm would be too short. The ends stay as they are."""
    skeleton, lack = space.body.skeleton, np.zeros(len(frames))
    arm, waist = skeleton.span("upper_arm.R", "forearm.R") + skeleton.span("forearm.R", "hand.R"), UPPER_BODY
    for side, hand in space.body.loads[0].hands(path).items():
        shoulder = frames[:, skeleton.index[f"upper_arm.{side}"], :, 3]
        way = hand[..., 3] - shoulder
        gain = (rotations.cross(frames[:, 0, :, 0], shoulder - frames[:, waist, :, 3]) * rotations.unit(way)).sum(
            axis=1
        )
        lack = np.maximum(lack, (length(way) - LONGEST_ARM * arm) / np.maximum(gain, 0.15 * space.size))
    span, keys = min(0.3 / interval, len(frames) / 14), np.arange(len(frames))
    lean = gaussian_filter1d(maximum_filter1d(np.minimum(lack, MOST_LEAN), 1 + 2 * round(2 * span)), span)
    lean *= timing.minimum_jerk(np.minimum(keys, keys[::-1]) / (1.3 * span)) * bool(skeleton.named("spine"))
    turn, pivot = rotations.from_vector(lean[:, None] * frames[:, 0, :, 0]), frames[:, waist, :, 3]
    move = rotations.frame(turn, pivot - rotations.rotate(turn, pivot))
    return np.concatenate([frames[:, :waist], rotations.chain(move[:, None], frames[:, waist:])], axis=1)
