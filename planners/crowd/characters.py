"""The characters of which agents are copies, at each of their scales."""

from dataclasses import dataclass, field, replace

import numpy as np

from ..arrays import Floats
from ..body.body import Body
from ..body.kinematics import UPPER_BODY
from ..body.space import BodySpace
from ..body.style import SLIDERS, Style
from ..geometry import rotations
from ..geometry.world import Scenery, World
from ..geometry.yaws import ahead_of, yaw_matrix
from ..locomotion.footprints import Footprints
from ..locomotion.gait import Gait
from ..locomotion.start import WalkStart, prepare_walk
from ..locomotion.track_following import TrackFollower
from ..locomotion.upper_body_avoidance import avoid_obstacles
from ..locomotion.walker import ORDINARY_SPEED, BodyMeasures, measure_body
from ..manipulation.planning_scene import PlanningScene
from ..progress import Progress
from .agents import AgentType

# The standard deviation of each slider of `Style` among agents; tuned.
STYLE_SPREADS = {"stride": 0.05, "bounce": 0.25, "sway": 0.25, "arms": 0.3, "slump": 0.3}
SETTLING_SPEED = 0.6  # m/s in an adult, of the few steps after which a character stands at rest; tuned
SETTLING_TIME = 2.5  # seconds in an adult for those steps; tuned
# These two are tuned so that an ordinary adult keeps the radius that its shoulders give.
TRUNK_GIVE = 0.04  # metres in an adult by which a trunk easily yields
ARM_GIVE = 0.085  # metres in an adult by which an arm easily yields


@dataclass(frozen=True, eq=False)
class CrowdCharacter:
    """A character of which some of a crowd's agents are copies."""

    planning_scene: PlanningScene  # in which the character stands relaxed on the origin, and faces -Y
    home: Floats  # (3, 4): the ground frame under the character when it was captured
    bends_toes: bool
    _bodies: dict[float, Body] = field(default_factory=dict)
    _spaces: dict[float, BodySpace] = field(default_factory=dict)

    @classmethod
    def of(cls, captured: PlanningScene, bends_toes: bool, progress: Progress) -> "CrowdCharacter":
        """Prepare a character that was captured in its rest pose, with nothing round it."""
        start = prepare_walk(captured, Style(), 0, bends_toes, progress)
        home = rotations.frame(yaw_matrix(start.initial_stance.yaw), start.initial_stance.position)
        # The character takes a few steps, so that it stands as it does after a walk, and not as it was modelled.
        _, frames, end = walk_straight(start, SETTLING_SPEED * start.walker.time_scale, SETTLING_TIME, progress)
        frames = rotations.compose(rotations.inverse(rotations.frame(home[:, :3], end)), frames[-1])
        return cls(replace(captured, frames=frames, at_rest=False), home, bends_toes)

    @property
    def measures(self) -> BodyMeasures:
        """Return the measures of the character's body at its own size."""
        return measure_body(self.planning_scene.body, self.bends_toes)

    @property
    def agent_type(self) -> AgentType:
        """Return the measures from which the discs of this character's agents are made."""
        build = self.measures
        return AgentType(build.volume, ORDINARY_SPEED * float(np.sqrt(build.step_scale)), self._gear_radius())

    def _gear_radius(self) -> float:
        """Return the disc radius at which two such bodies can keep heads apart, and arms out of trunks, by yielding."""
        body, frames = self.planning_scene.body, self.planning_scene.frames
        reaches = rotations.length((body.sphere_centres(frames) - frames[0, :, 3])[:, :2]) + body.shapes.spheres[:, 3]
        joints, size = body.shapes.joints, body.skeleton.size
        is_trunk = (joints == 0) | ((joints >= UPPER_BODY) & (joints <= body.skeleton.index["head"]))
        trunk = reaches[is_trunk].max(initial=0)
        whole = reaches[is_trunk | (joints >= UPPER_BODY)].max(initial=0)
        return float(max(trunk - TRUNK_GIVE * size, (trunk + whole) / 2 - ARM_GIVE * size))

    def body(self, scale: float) -> Body:
        """Return the character's body at some scale."""
        if scale not in self._bodies:
            self._bodies[scale] = self.planning_scene.body.scaled(scale)
        return self._bodies[scale]

    def space(self, scenery: Scenery, scale: float, progress: Progress) -> BodySpace:
        """Return the configuration space of the body at some scale, for finding contacts anywhere in a scenery."""
        if scale not in self._spaces:
            self._spaces[scale] = self.start(Scenery([]), scale, np.eye(4)[:3], Style(), 0, progress).space
        return replace(self._spaces[scale], tree=scenery.tree)

    def start(
        self, scenery: Scenery, scale: float, spot: Floats, style: Style, seed: int, progress: Progress
    ) -> WalkStart:
        """Return the start of a walk for the character at some scale, standing on a (3, 4) frame of the ground."""
        frames = rotations.compose(spot, self.planning_scene.frames * (1, 1, 1, scale))
        world = World(scenery, interval=self.planning_scene.interval)
        planning_scene = replace(self.planning_scene, body=self.body(scale), frames=frames, world=world)
        return prepare_walk(planning_scene, style, seed, self.bends_toes, progress)


def walk_straight(
    start: WalkStart, speed: float, seconds: float, progress: Progress
) -> tuple[Footprints, Floats, Floats]:
    """Plan a straight walk at some m/s, which begins to stop after `seconds` of an adult's time.

    Return its footprints, its (keys, joints, 3, 4) poses, and the point of the ground at which it ends.
    """
    tree = start.planning_scene.world.static.tree
    interval = start.planning_scene.interval
    initial_stance = start.initial_stance
    times = np.arange(0, seconds + 2, interval / start.walker.time_scale)
    gone = (np.interp(times, (0.7, 1.7, seconds, seconds + 1), (0, speed, speed, 0)) * interval).cumsum()
    places = initial_stance.position + np.outer(gone, ahead_of(initial_stance.yaw))
    yaws = np.full(len(times), initial_stance.yaw)
    prints = TrackFollower(tree, start.walker, initial_stance, places, yaws, interval, []).footprints(progress)
    gait = Gait(tree, start.walker, initial_stance, prints, False, interval, progress)
    return prints, avoid_obstacles(gait, start.space, progress), places[-1]


def random_style(rng: np.random.Generator) -> Style:
    """Return a walking style that differs a little from the default, at random."""
    own = {name: rng.normal(getattr(Style(), name), spread) for name, spread in STYLE_SPREADS.items()}
    return Style(**{name: float(np.clip(value, *SLIDERS[name].metadata["range"])) for name, value in own.items()})
