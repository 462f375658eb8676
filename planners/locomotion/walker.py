"""Describe a body as a walker: its measures, its own small variations, and the laws of its pace."""

from dataclasses import dataclass, field
from functools import cached_property, lru_cache

import numpy as np

from ..arrays import Floats, Ints
from ..body.body import Body
from ..body.foot import Foot
from ..body.manner import Manner
from ..body.roles import SIDES
from ..body.stance import FEET, whole_foot
from ..body.style import FASTEST, Style
from ..geometry import rotations
from ..navigation.bounding_volume import BoundingVolume

SIDE_SIGNS = np.array([1.0, -1.0])  # the direction of the left side and of the right, along the body's left
ADULT_LEG = 0.86  # metres, as Boulic's laws measure a leg
ORDINARY_SPEED = 1.33  # m/s in an adult (tuned)
STROLLING_SPEED = 0.6  # m/s in an adult; with time to go slower than this, a walker rather waits (tuned)
MAX_HURRY = 1.4  # which doubles the acceleration, to a little more than a runner's (tuned)
BRISKEST_SPEED = 1.95  # m/s in an adult who is short of time but still walks (tuned)
RUNNING_TEMPO = 1.9  # from which such a walker has hurried in every other way, and so runs (tuned)
RUNNING_SPEED = 2.0  # m/s in an adult above which a walk becomes a run (tuned)
# A stride is this times the root of speed times leg length (Boulic, Magnenat-Thalmann and Thalmann, 1990).
STRIDE_FACTOR = 1.346
DUCK_LEAN = np.radians(66)  # radians by which the trunk leans in a full duck (tuned)
DUCK_SINK = 0.23  # leg lengths by which the pelvis sinks in a full duck (tuned)
PELVIS_AHEAD = 0.04  # metres in an adult by which a standing body is ahead of its ankles (tuned)
KNEE_AHEAD = 0.29  # leg lengths by which a knee is ahead of the ankle in a side-step (tuned)
SHUFFLE_TIME_SHARES = 0.73, 0.89  # the range of `Walker.shuffle_share` (tuned)
BURDEN_SLOWDOWN = 0.3  # share of its speed that a walker loses under a full burden (tuned)
MAX_STEP_HEIGHT = 0.38  # leg lengths that are stepped up or down (tuned)
MAX_HURDLE_HEIGHT = 0.5  # leg lengths of a thin obstacle that is stepped over (tuned)
MAX_GAP_WIDTH = 0.56  # leg lengths of a hole that is stepped across (tuned)
ANKLE_GIVE = 0.004  # metres in an adult by which the ankles may pass each other closer than the calves (tuned)
LONG_FOOT = 0.6  # leg lengths; rolling over a longer foot, as a cartoon's is, lengthens the step (tuned)
LONG_FOOT_GAIN = 0.3  # metres of leg that each further metre of foot is worth (tuned)
MAX_LEG_GAIN = 1.45  # times its length that a leg is worth at most, with its ankle and its foot (tuned)
MAX_ROLLED_FOOT = 0.7  # leg lengths from the ankle to the tip; a longer foot rolls less far (tuned)
SKIRT_HEMS = (0.55, 0.9)  # shares of the way to the ankles, over which a skirt comes to shorten the steps (tuned)
SKIRTED_STEP = 0.65  # share of its length that a step has in a skirt down to the ankles (tuned)
BROAD_FOOT = 0.13  # metres in an adult; a wider foot has corners that catch the other foot in a turn (tuned)
BOOT_CORNERS = 0.15  # metres of spacing that each further metre of its width needs (tuned)
MAX_INWARD = 0.1  # leg lengths by which a foot is set down inside its hip, at most (tuned)
SHORT_LEGS = (0.78, 0.9)  # steps against an adult's of that size, under which a skirt no longer shortens them (tuned)
TOE_OUT = np.radians(6)  # radians by which each foot points outward (tuned)


@dataclass(frozen=True, eq=False)
class BodyMeasures:
    """The dimensions of a body that matter for walking, in metres."""

    body: Body
    feet: tuple[Foot, Foot]
    carry_posture: Floats | None = None  # the coordinates in which the body stands holding its props
    # (n, 4) spheres round those props; see `BoundingVolume`.
    load_spheres: Floats = field(default_factory=lambda: np.empty((0, 4)))
    widening: float = 0.0  # metres that are added to the spacing of the feet, after the legs have caught each other
    step_share: float = 1.0  # the factor on the steps' length and the feet's roll, after ordinary ones have failed
    is_braced: bool = False  # whether the trunk, the head and the loaded arms keep the `carry_posture` exactly
    has_bulk: bool = False  # whether `load_spheres` also cover the gear and the parts that stick out of the body

    @property
    def size(self) -> float:
        """The body's size relative to an adult."""
        return self.body.skeleton.size

    @cached_property
    def leg(self) -> float:
        """The length of a leg, from the hip to the ankle."""
        return self.body.skeleton.span("thigh.L", "shin.L") + self.body.skeleton.span("shin.L", "foot.L")

    @cached_property
    def arm(self) -> float:
        """The length of an arm, from the shoulder to about the fingertips."""
        skeleton = self.body.skeleton
        return skeleton.span("upper_arm.R", "forearm.R") + skeleton.span("forearm.R", "hand.R") + 0.15 * self.size

    @cached_property
    def shoulder_height(self) -> float:
        """About how high the shoulders are. Under a huge head that is far less than the usual share of the height."""
        skeleton = self.body.skeleton
        rise = rotations.transform(
            rotations.inverse(skeleton.rest[0]), skeleton.rest[skeleton.index["upper_arm.R"], :, 3]
        )
        return min(0.8 * self.volume.height, self.leg + float(self.feet[0].ankle[2] + rise[2]) + 0.1 * self.size)

    @cached_property
    def step_scale(self) -> float:
        """The length of this body's steps relative to an adult's."""
        return self._stride_share * self._free_step_scale

    @cached_property
    def _free_step_scale(self) -> float:
        """The `step_scale` that the legs and the feet would give, if nothing held them back."""
        foot = self.feet[0]
        roll = LONG_FOOT_GAIN * max(foot.tip + foot.heel - LONG_FOOT * self.leg, 0)
        return min(self.leg + 0.35 * float(foot.ankle[2]) + roll, MAX_LEG_GAIN * self.leg) / ADULT_LEG

    @property
    def _stride_share(self) -> float:
        """The share of its natural step that the body takes, which is less in a long skirt."""
        skirted = np.interp(self._free_step_scale / self.size, SHORT_LEGS, (1, SKIRTED_STEP))
        return min(self.step_share, float(np.interp(self.body.shapes.hem, SKIRT_HEMS, (1, skirted))))

    @cached_property
    def roll_share(self) -> float:
        """The share of an adult's pitch by which the feet roll, since a long foot would lift its ankle to the hip."""
        return self._stride_share * min(MAX_ROLLED_FOOT * self.leg / max(self.feet[0].tip, 1e-9), 1.0)

    @cached_property
    def foot_spacing(self) -> float:
        """The least distance between the middles of the feet at which one passes the other."""
        skeleton = self.body.skeleton
        shin = self._skin("shin.L", "shin.L")
        shares = shin[:, 2] / skeleton.span("shin.L", "foot.L")
        calf, ankle = (
            float(np.ptp(shin[part, 0])) if part.any() else 0.0 for part in (np.abs(shares - 0.6) < 0.25, shares > 0.85)
        )
        widest = max(self.feet[0].width, calf, ankle - ANKLE_GIVE * self.size)
        corners = BOOT_CORNERS * max(self.feet[0].width - BROAD_FOOT * self.size, 0)
        return widest + corners + 0.012 * self.size + self.widening

    @cached_property
    def sole_samples(self) -> list[Ints]:
        """For each foot, the indices of the skin samples that are lowest at some pitch or roll."""
        skeleton = self.body.skeleton
        found = []
        tilts = [(pitch, roll, 0) for pitch in np.linspace(-0.6, 1.3, 40) for roll in (-0.1, 0, 0.1)]
        normals = rotations.from_vector(tilts)[:, 2]
        for foot in FEET:
            own = np.flatnonzero(np.isin(self.body.probe_joints, whole_foot(foot)))
            points = rotations.transform(rotations.inverse(skeleton.rest[foot]), self.body.shapes.probe_points[own])
            is_low = points[:, 2] < points[:, 2].min(initial=0) + 0.012 * self.size
            found.append(
                np.union1d(own[is_low], own[(points @ normals.T).argmin(axis=0)]) if len(own) else np.zeros(1, int)
            )
        return found

    @cached_property
    def ankle_offsets(self) -> tuple[float, float]:
        """The sideways distance from the body's middle to each ankle: first while walking, then while standing."""
        hips = self.body.skeleton.span("thigh.L", "thigh.R")
        walking = max(0.5 * self.foot_spacing, 0.33 * hips, 0.5 * hips - MAX_INWARD * self.leg)
        return walking, max(walking + 0.025 * self.size, 0.56 * hips)

    @cached_property
    def centre_ahead(self) -> float:
        """The distance by which the centre of the bounding volume is ahead of the ankles."""
        return max(*(foot.tip for foot in self.feet), KNEE_AHEAD * self.leg) - self.volume.half_depth

    @cached_property
    def volume(self) -> BoundingVolume:
        """The bounding volume for navigation, with its dimensions rounded to three significant digits."""
        size = self.size
        trunk = self._skin("hips", "hips", "spine")
        head = self._skin("hips", "head", "neck", "spine")
        back = max(float(trunk[:, 1].max()) - PELVIS_AHEAD * size, self.feet[0].heel)
        front = max(
            *(foot.tip for foot in self.feet), KNEE_AHEAD * self.leg, PELVIS_AHEAD * size - float(trunk[:, 1].min())
        )
        shoulders = 0.5 * self.body.skeleton.span("upper_arm.L", "upper_arm.R") + 0.075 * size
        wide = max(shoulders, *(float(np.abs(part[:, 0]).max()) for part in (trunk, head)))
        hips = self.leg + float(self.feet[0].ankle[2])
        lean = 0.9 * DUCK_LEAN
        ducked = hips - DUCK_SINK * self.leg + float((head @ (0, np.sin(lean), np.cos(lean))).max())
        height = hips + float(head[:, 2].max())
        dimensions = (
            size,
            min((front + back) / 2, wide),  # a body that is deeper than it is wide passes a gap straight on
            float(np.ptp(trunk[:, 1])) / 2,
            wide,
            height,
            ducked + 0.06 * size,
            MAX_STEP_HEIGHT * self.leg,
            MAX_HURDLE_HEIGHT * self.leg,
            MAX_GAP_WIDTH * self.leg,
        )
        return BoundingVolume(*(float(f"{value:.3g}") for value in dimensions)).carrying(self.load_spheres)

    def _skin(self, joint: str, *parts: str) -> Floats:
        """Return the skin samples of some parts at rest in a joint's frame, followed by that frame's origin."""
        skeleton = self.body.skeleton
        shapes = self.body.shapes
        own = np.isin(self.body.probe_joints, [index for part in parts for index in skeleton.named(part)])
        return np.vstack(
            [
                rotations.transform(rotations.inverse(skeleton.rest[skeleton.index[joint]]), shapes.probe_points[own]),
                np.zeros(3),
            ]
        )


@lru_cache(32)
def measure_body(body: Body, bends_toes: bool) -> BodyMeasures:
    """Return the measures of a body. They are cached, since many are costly to compute."""
    left, right = (Foot.of(body, side, bends_toes) for side in SIDES)
    return BodyMeasures(body, (left, right))


@dataclass(frozen=True, eq=False)
class Walker:
    """One individual's way of walking: a body, a style, and small random variations."""

    measures: BodyMeasures
    style: Style
    # Eight values from -1 to 1, which vary the pace, stride, toe-out, arm swing, arm asymmetry, elbows, posture and
    # sway.
    variations: Floats
    manner: Manner

    @classmethod
    def of(cls, measures: BodyMeasures, style: Style, seed: int, tempo: float = 1.0) -> "Walker":
        """Return a walker whose variations are drawn from `seed`."""
        return cls(measures, style, np.random.default_rng([seed, 1]).uniform(-1, 1, 8), Manner(style, seed, tempo))

    @property
    def time_scale(self) -> float:
        """The factor on an adult's times and speeds, which is the square root of the step scale."""
        return float(np.sqrt(self.measures.step_scale))

    @property
    def toe_out(self) -> float:
        """The angle in radians by which each foot points outward."""
        return float(TOE_OUT * (1 + 0.6 * self.variations[2]))

    @cached_property
    def shuffle_share(self) -> float:
        """The share of the natural time of a step that one on the spot takes."""
        return self.manner.drawn("shuffle", SHUFFLE_TIME_SHARES) / self.hurry

    @property
    def speed(self) -> float:
        """The speed in m/s at which this walker goes when none is given."""
        burdened = 1 - BURDEN_SLOWDOWN * self.measures.body.burden
        usual = ORDINARY_SPEED * self.time_scale * self.style.pace * (1 + 0.04 * self.variations[0]) * burdened
        tempo, slowest = self.manner.tempo, min(usual, STROLLING_SPEED * self.time_scale)
        briskest = max(usual, BRISKEST_SPEED * self.time_scale) * max(tempo / RUNNING_TEMPO, 1)
        return float(np.clip(usual * tempo, slowest, min(briskest, FASTEST * self.time_scale)))

    @property
    def hurry(self) -> float:
        """The factor by which a walker who is short of time gets going and comes to a stop more quickly."""
        return min(max(self.manner.haste, 1.0), MAX_HURRY)

    def runs_at(self, speed: float) -> bool:
        """Tell whether this walker runs at a speed in m/s."""
        return speed > RUNNING_SPEED * self.time_scale

    def step_time(self, speeds: Floats, running: bool) -> Floats:
        """Return the seconds from one landing to the next at some speeds. A runner's hardly change with speed."""
        speeds = np.asarray(speeds) / self.time_scale
        stride = self.style.stride * (1 + 0.025 * self.variations[1])
        walking = 0.5 * STRIDE_FACTOR * np.sqrt(ADULT_LEG / speeds) * np.where(speeds > 1.6, min(stride, 1), stride)
        share = running * np.clip((speeds - 1.4) / 0.6, 0, 1)
        return self.time_scale * (walking + share * (0.395 - 0.024 * (speeds - RUNNING_SPEED) - walking))
