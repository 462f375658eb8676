"""Say how a walk ends: how the feet come to stand, how soon the body is at rest, and what the eyes are on."""

from dataclasses import dataclass, fields, replace
from typing import NamedTuple

import numpy as np

from ..arrays import Floats
from ..body.manner import Manner
from ..geometry.rotations import length
from ..geometry.yaws import ahead_of, left_of, wrapped
from .footprints import INITIAL_FOOTPRINTS, Footprints
from .walker import SIDE_SIGNS, Walker

SETTLING_TIME = 0.55  # seconds in an adult from the last landing until the body is at rest (tuned)
EASY_STAGGERS = 0.04, 0.13  # metres in an adult between the feet, fore and aft, of someone who just stops (tuned)
EASY_WIDENINGS = 0.01, 0.05  # metres in an adult by which they then stand wider than at attention (tuned)
EASY_SPLAYS = np.radians((1, 6))  # radians by which each foot then points further out than in the walk (tuned)
SLACK_TURN = np.radians(32)  # radians by which a foot may point amiss, if the ending has slack (tuned)


@dataclass(frozen=True, eq=False)
class WalkEnding:
    """The way in which a walk ends. `WalkEnding()` has the feet side by side, and the eyes ahead."""

    stagger: float = 0.0  # metres in an adult by which the left foot should be ahead of the right
    widening: float = 0.0  # metres in an adult that are added between the feet
    splay: float = 0.0  # radians that are added to each foot's toe-out
    swap_cost: float = 0.0  # the energy of ending with the other foot ahead; an ordinary step takes 2
    slack: float = 0.0  # metres in an adult by which the last foot may miss its place, if that saves a step
    settling_time: float = SETTLING_TIME
    focus: Floats | None = None  # the point that the eyes go to before the arrival
    focus_time: float = 0.0  # seconds in an adult before the last landing at which they have found it
    stooping: float = 0.0  # from 0 to 1: how far the body gets ready for something low, during the last steps
    busy_sign: float = 0.0  # the hand that comes forward for it: 1 for the left, -1 for the right, and 0 for both

    @classmethod
    def at_ease(cls, manner: Manner) -> "WalkEnding":
        """Return the ending of someone who has nothing to do on arrival. Either foot may be ahead."""
        return cls(
            manner.drawn("stagger", EASY_STAGGERS),
            manner.drawn("stance width", EASY_WIDENINGS),
            manner.drawn("splay", EASY_SPLAYS),
        )

    def scaled(self, share: float) -> "WalkEnding":
        """Return this ending with a stance that differs from the square one by only a share as much."""
        return replace(
            self,
            stagger=share * self.stagger,
            widening=share * self.widening,
            splay=share * self.splay,
            slack=share * self.slack,
            stooping=share * self.stooping,
        )

    def settling_keys(self, walker: Walker, interval: float) -> int:
        """Return the number of keys from the last landing to the end of the walk."""
        return max(round(self.settling_time * walker.time_scale / interval), 2)

    def without_needless_step(self, walker: Walker, footprints: Footprints) -> Footprints:
        """Return a walk's footprints without the last, if that foot stands well enough and the other has moved."""
        last = len(footprints) - 1
        if last <= INITIAL_FOOTPRINTS or not self.slack:
            return footprints
        own = footprints.before(last, footprints.sides[last])
        is_near = length(footprints.points[last] - footprints.points[own]) < self.slack * walker.measures.step_scale
        if not is_near or abs(wrapped(footprints.yaws[last] - footprints.yaws[own])) > SLACK_TURN:
            return footprints
        return Footprints(*(getattr(footprints, column.name)[:last] for column in fields(footprints)))

    def stances(self, walker: Walker, yaws: Floats) -> "FinalStances":
        """Return the stances that face each of some yaws, with either foot ahead."""
        leads = np.repeat([1, -1] if self.stagger else [1], len(yaws))
        measures = walker.measures
        scale = min(measures.step_scale, measures.size)
        return FinalStances(
            np.resize(yaws, len(leads)),
            leads * self.stagger * scale / 2,
            np.full(len(leads), measures.ankle_offsets[1] + self.widening * scale / 2),
            np.full(len(leads), walker.toe_out + self.splay),
            self.swap_cost * (leads < 0),
        )


class FinalStances(NamedTuple):
    """The stances in which a walk may end at its goal, as parallel arrays."""

    yaws: Floats  # radians
    leads: Floats  # metres by which the left foot is ahead of the goal, and the right foot behind it
    widths: Floats  # metres from the goal to each side
    toe_outs: Floats  # radians
    costs: Floats  # the extra energy of ending so

    def feet(self, points: Floats) -> tuple[Floats, Floats]:
        """Return the (2, n, 3) footprints and their (2, n) yaws, left first, for stances at some ground points."""
        to_left_foot = self.leads[:, None] * ahead_of(self.yaws) + self.widths[:, None] * left_of(self.yaws)
        return points + SIDE_SIGNS[:, None, None] * to_left_foot, self.yaws + np.outer(SIDE_SIGNS, self.toe_outs)
