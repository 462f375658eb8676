"""A character of which people are copies, in each of their sizes, and the small movements of one who stands."""

from dataclasses import dataclass, field, replace

import numpy as np
from scipy.ndimage import gaussian_filter1d

from ..arrays import Floats
from ..body.body import Body
from ..body.bones import with_descendants
from ..body.kinematics import UPPER_BODY
from ..body.skeleton import Skeleton
from ..body.space import BodySpace
from ..geometry import rotations
from ..geometry.world import Scenery, World
from ..geometry.yaws import ahead_of, turned
from ..locomotion.following import TrackFollower
from ..locomotion.footprints import Footprints
from ..locomotion.gait import Gait
from ..locomotion.start import WalkStart, begin
from ..locomotion.style import SLIDERS, Style
from ..locomotion.upper_body_avoidance import react
from ..locomotion.walker import ORDINARY, build_of
from ..manipulation.planning_scene import PlanningScene
from ..motion.timing import minimum_jerk
from ..progress import Progress
from .agents import AgentType

QUIRKS = {"stride": 0.05, "bounce": 0.25, "sway": 0.25, "arms": 0.3, "slump": 0.3}  # standard deviations
GLANCE, BETWEEN_GLANCES, GLANCING = np.radians(24), 2.6, 0.28  # a standard deviation, and seconds
BREATH, BREATHING = np.radians(0.6), 4.0
LEANING = 0.04  # metres in an adult that a trunk easily gives way by
TUCKING = 0.085  # likewise with an arm; these two leave an ordinary adult the radius that its shoulders give


@dataclass(frozen=True, eq=False)
class CrowdCharacter:
    planning_scene: PlanningScene  # in which it stands relaxed on the origin, and faces -Y
    home: Floats  # (3, 4): where that origin was, as it was captured
    bends_toes: bool
    _bodies: dict[float, Body] = field(default_factory=dict)
    _spaces: dict[float, BodySpace] = field(default_factory=dict)

    @classmethod
    def of(cls, captured: PlanningScene, bends_toes: bool, progress: Progress) -> "CrowdCharacter":
        """From a character in its rest pose, with nothing round it."""
        start = begin(captured, Style(), 0, bends_toes, progress)
        home = rotations.frame(turned(start.initial_stance.yaw), start.initial_stance.place)
        # It takes a few steps, so that it stands as it does after a walk and not with its feet where it was modelled.
        _, frames, end = stroll(start, 0.6 * start.walker.tempo, 2.5, progress)
        frames = rotations.chain(rotations.inverse(rotations.frame(home[:, :3], end)), frames[-1])
        return cls(replace(captured, frames=frames, at_rest=False), home, bends_toes)

    @property
    def kind(self) -> AgentType:
        build = build_of(self.planning_scene.body, self.bends_toes)
        return AgentType(build.volume, ORDINARY * float(np.sqrt(build.scale)), self._girth())

    def _girth(self) -> float:
        """Return a radius at which two such bodies need only give way to keep heads apart, and arms out of trunks."""
        body, frames = self.planning_scene.body, self.planning_scene.frames
        reaches = rotations.length((body.sphere_centres(frames) - frames[0, :, 3])[:, :2]) + body.shapes.spheres[:, 3]
        joints, size = body.shapes.joints, body.skeleton.size
        is_trunk = (joints == 0) | ((joints >= UPPER_BODY) & (joints <= body.skeleton.index["head"]))
        trunk, whole = reaches[is_trunk].max(initial=0), reaches[is_trunk | (joints >= UPPER_BODY)].max(initial=0)
        return float(max(trunk - LEANING * size, (trunk + whole) / 2 - TUCKING * size))

    def body(self, scale: float) -> Body:
        if scale not in self._bodies:
            self._bodies[scale] = self.planning_scene.body.scaled(scale)
        return self._bodies[scale]

    def space(self, scenery: Scenery, scale: float, progress: Progress) -> BodySpace:
        """Return a space in which to look for contacts, wherever in some scenery the body is."""
        if scale not in self._spaces:
            self._spaces[scale] = self.start(Scenery([]), scale, np.eye(4)[:3], Style(), 0, progress).space
        return replace(self._spaces[scale], tree=scenery.tree)

    def start(
        self, scenery: Scenery, scale: float, spot: Floats, style: Style, seed: int, progress: Progress
    ) -> WalkStart:
        """Standing on a (3, 4) frame of the ground."""
        frames = rotations.chain(spot, self.planning_scene.frames * (1, 1, 1, scale))
        world = World(scenery, interval=self.planning_scene.interval)
        planning_scene = replace(self.planning_scene, body=self.body(scale), frames=frames, world=world)
        return begin(planning_scene, style, seed, self.bends_toes, progress)


def stroll(start: WalkStart, speed: float, seconds: float, progress: Progress) -> tuple[Footprints, Floats, Floats]:
    """Straight ahead until about some of an adult's seconds: the footprints, the poses, and where it ends."""
    tree, interval, initial_stance = (
        start.planning_scene.world.static.tree,
        start.planning_scene.interval,
        start.initial_stance,
    )
    times = np.arange(0, seconds + 2, interval / start.walker.tempo)
    gone = (np.interp(times, (0.7, 1.7, seconds, seconds + 1), (0, speed, speed, 0)) * interval).cumsum()
    places, yaws = (
        initial_stance.place + np.outer(gone, ahead_of(initial_stance.yaw)),
        np.full(len(times), initial_stance.yaw),
    )
    prints = TrackFollower(tree, start.walker, initial_stance, places, yaws, interval, []).footprints(progress)
    gait = Gait(tree, start.walker, initial_stance, prints, False, interval, progress)
    return prints, react(gait, start.space, progress), places[-1]


def style_of(rng: np.random.Generator) -> Style:
    own = {name: rng.normal(getattr(Style(), name), spread) for name, spread in QUIRKS.items()}
    return Style(**{name: float(np.clip(value, *SLIDERS[name].metadata["range"])) for name, value in own.items()})


def enlivened(frames: Floats, skeleton: Skeleton, interval: float, rng: np.random.Generator) -> Floats:
    """(keys, joints, 3, 4) poses that breathe, and look about while they stand. The first is kept."""
    times, joints = np.arange(len(frames)) * interval, np.arange(len(skeleton.names))
    speeds = rotations.length(np.gradient(frames[:, 0, :2, 3], interval, axis=0)) / np.sqrt(skeleton.size)
    idle = gaussian_filter1d(np.interp(speeds, (0.1, 0.5), (1, 0.2)), 0.5 / interval, mode="nearest") * minimum_jerk(
        times
    )
    changes = rng.gamma(3, BETWEEN_GLANCES / 3, len(times)).cumsum()
    looks = (rng.normal(0, GLANCE, len(times) + 1).clip(-1.6 * GLANCE, 1.6 * GLANCE))[np.searchsorted(changes, times)]
    looks = idle * gaussian_filter1d(looks, GLANCING / interval, mode="nearest")
    breaths = idle * BREATH * np.sin(2 * np.pi * (times / (BREATHING * rng.uniform(0.85, 1.15)) + rng.random()))
    frames, neck = frames.copy(), [*skeleton.named("neck")[:1], skeleton.index["head"]]
    turns = [(joint, 2, looks / len(neck)) for joint in neck] + [(j, 0, breaths) for j in skeleton.named("spine")[-1:]]
    for joint, axis, angles in turns:
        own, pivot = with_descendants(joints == joint, skeleton.parents), frames[:, joint, :, 3]
        turn = rotations.from_vector(angles[:, None] * frames[:, joint, :, axis])
        move = rotations.frame(turn, pivot - rotations.rotate(turn, pivot))
        frames[:, own] = rotations.chain(move[:, None], frames[:, own])
    return frames
