"""A body as one who walks: its measures, its own small habits, and the laws of its pace."""

from dataclasses import dataclass, field
from functools import cached_property, lru_cache

import numpy as np

from ..arrays import Floats, Ints
from ..body.body import Body
from ..body.foot import Foot
from ..body.roles import SIDES
from ..body.stance import FEET, whole_foot
from ..geometry import rotations
from ..navigation.bounding_volume import BoundingVolume
from .style import Style

SIGNS = np.array([1.0, -1.0])  # of the left side and the right
ADULT_LEG = 0.86  # metres, as Boulic's laws measure it
ORDINARY, RUNS_FROM = 1.33, 2.0  # m/s in an adult
BOULIC = 1.346  # a stride is this times the root of speed times leg (Boulic, Magnenat-Thalmann and Thalmann, 1990)
DUCK_LEAN, DUCK_SINK = np.radians(66), 0.23  # at the lowest; the second is a share of the leg
OVER_THE_FEET = 0.04  # metres by which an adult stands ahead of the ankles
KNEE_AHEAD = 0.29  # legs by which a knee is ahead of the ankle in a side-step
LABOURED = 0.3  # the share of its speed that a full burden takes
TOE_OUT = np.radians(6)


@dataclass(frozen=True, eq=False)
class BodyMeasures:
    """What depends on the body alone, in metres."""

    body: Body
    feet: tuple[Foot, Foot]
    carry: Floats | None = None  # the coordinates in which it stands holding its loads
    load: Floats = field(default_factory=lambda: np.empty((0, 4)))  # as in `BoundingVolume`

    @property
    def size(self) -> float:
        return self.body.skeleton.size

    @cached_property
    def leg(self) -> float:
        """From the hip to the ankle."""
        return self.body.skeleton.span("thigh.L", "shin.L") + self.body.skeleton.span("shin.L", "foot.L")

    @cached_property
    def arm(self) -> float:
        """From the shoulder to about the fingertips."""
        skeleton = self.body.skeleton
        return skeleton.span("upper_arm.R", "forearm.R") + skeleton.span("forearm.R", "hand.R") + 0.15 * self.size

    @cached_property
    def scale(self) -> float:
        """Of its steps, against an adult's. Its times scale with the root of this."""
        return (self.leg + 0.35 * float(self.feet[0].ankle[2])) / ADULT_LEG

    @cached_property
    def passing(self) -> float:
        """The least distance at which one foot goes by the other."""
        skeleton, shin = self.body.skeleton, self._skin("shin.L", "shin.L")
        calf = shin[np.abs(shin[:, 2] / skeleton.span("shin.L", "foot.L") - 0.6) < 0.25, 0]
        return max(self.feet[0].width, float(np.ptp(calf)) if len(calf) else 0.0) + 0.012 * self.size

    @cached_property
    def soles(self) -> list[Ints]:
        """For each foot, the skin samples that are lowest at some pitch or another."""
        skeleton, found = self.body.skeleton, []
        ways = rotations.from_vector(
            [(pitch, roll, 0) for pitch in np.linspace(-0.6, 1.3, 40) for roll in (-0.1, 0, 0.1)]
        )[:, 2]
        for foot in FEET:
            own = np.flatnonzero(np.isin(self.body.probe_joints, whole_foot(foot)))
            points = rotations.place(rotations.inverse(skeleton.rest[foot]), self.body.shapes.probe_points[own])
            is_low = points[:, 2] < points[:, 2].min(initial=0) + 0.012 * self.size
            found.append(
                np.union1d(own[is_low], own[(points @ ways.T).argmin(axis=0)]) if len(own) else np.zeros(1, int)
            )
        return found

    @cached_property
    def widths(self) -> tuple[float, float]:
        """From the body's middle to each ankle, while walking and while standing."""
        hips = self.body.skeleton.span("thigh.L", "thigh.R")
        walking = max(0.5 * self.passing, 0.33 * hips)
        return walking, max(walking + 0.025 * self.size, 0.56 * hips)

    @cached_property
    def middle(self) -> float:
        """How far ahead of the ankles the middle of its depth is."""
        return max(*(foot.tip for foot in self.feet), KNEE_AHEAD * self.leg) - self.volume.half_depth

    @cached_property
    def volume(self) -> BoundingVolume:
        size, trunk, head = self.size, self._skin("hips", "hips", "spine"), self._skin("hips", "head", "neck", "spine")
        back = max(float(trunk[:, 1].max()) - OVER_THE_FEET * size, self.feet[0].heel)
        front = max(
            *(foot.tip for foot in self.feet), KNEE_AHEAD * self.leg, OVER_THE_FEET * size - float(trunk[:, 1].min())
        )
        shoulders = 0.5 * self.body.skeleton.span("upper_arm.L", "upper_arm.R") + 0.075 * size
        wide = max(shoulders, *(float(np.abs(part[:, 0]).max()) for part in (trunk, head)))
        hips, lean = self.leg + float(self.feet[0].ankle[2]), 0.9 * DUCK_LEAN
        stooped = hips - DUCK_SINK * self.leg + float((head @ (0, np.sin(lean), np.cos(lean))).max())
        height = hips + float(head[:, 2].max())
        measures = (
            size,
            (front + back) / 2,
            float(np.ptp(trunk[:, 1])) / 2,
            wide,
            height,
            stooped + 0.06 * size,
            0.38 * self.leg,
            0.5 * self.leg,
            0.56 * self.leg,
        )
        return BoundingVolume(*(float(f"{value:.3g}") for value in measures)).carrying(self.load)

    def _skin(self, joint: str, *parts: str) -> Floats:
        """Samples of some parts at rest, in a joint's frame, with that frame's origin."""
        skeleton, shapes = self.body.skeleton, self.body.shapes
        own = np.isin(self.body.probe_joints, [index for part in parts for index in skeleton.named(part)])
        return np.vstack(
            [
                rotations.place(rotations.inverse(skeleton.rest[skeleton.index[joint]]), shapes.probe_points[own]),
                np.zeros(3),
            ]
        )


@lru_cache(32)
def build_of(body: Body, bends_toes: bool) -> BodyMeasures:
    left, right = (Foot.of(body, side, bends_toes) for side in SIDES)
    return BodyMeasures(body, (left, right))


@dataclass(frozen=True, eq=False)
class Walker:
    build: BodyMeasures
    style: Style
    habits: Floats
    """Each from -1 to 1: pace, stride, toe-out, arms, one arm against the other, elbows, posture and sway."""

    @classmethod
    def of(cls, build: BodyMeasures, style: Style, seed: int) -> "Walker":
        return cls(build, style, np.random.default_rng([seed, 1]).uniform(-1, 1, 8))

    @property
    def tempo(self) -> float:
        """What an adult's times are multiplied by."""
        return float(np.sqrt(self.build.scale))

    @property
    def toe_out(self) -> float:
        return float(TOE_OUT * (1 + 0.4 * self.habits[2]))

    @property
    def speed(self) -> float:
        """When none is given."""
        burdened = 1 - LABOURED * self.build.body.burden
        return float(ORDINARY * self.tempo * self.style.pace * (1 + 0.04 * self.habits[0]) * burdened)

    def runs_at(self, speed: float) -> bool:
        return speed > RUNS_FROM * self.tempo

    def step_time(self, speeds: Floats, running: bool) -> Floats:
        """Seconds from one footfall to the next. A runner's hardly changes with speed."""
        speeds = np.asarray(speeds) / self.tempo
        stride = self.style.stride * (1 + 0.025 * self.habits[1])
        walking = 0.5 * BOULIC * np.sqrt(ADULT_LEG / speeds) * np.where(speeds > 1.6, min(stride, 1), stride)
        share = running * np.clip((speeds - 1.4) / 0.6, 0, 1)
        return self.tempo * (walking + share * (0.395 - 0.024 * (speeds - RUNS_FROM) - walking))
