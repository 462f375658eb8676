"""How far each joint may turn. Imports no numpy, because Blender builds its settings from this at start-up."""

import math
from dataclasses import dataclass, field, fields
from typing import Any

from ..errors import PlanError

Range = tuple[float, float]


def _degrees(low: float, high: float, tip: str) -> Any:
    """Return a dataclass field whose default is a range given in degrees, with a tooltip."""
    return field(default=(math.radians(low), math.radians(high)), metadata={"tip": tip})


@dataclass(frozen=True)
class JointLimits:
    """The range of each coordinate in radians, the same on both sides of the body.

    The defaults lie a little inside the clinical ranges of motion. Two swing ranges of one joint are the axes of an
    ellipse (see `ELLIPSES`), so both cannot be used up at once. The shoulder's zero is the middle of its range: the
    arm 35 degrees forward of sideways and 15 down.
    """

    knee: Range = _degrees(0, 140, "Bending the knees to crouch")
    knee_out: Range = _degrees(-12, 32, "Turning a knee inward and outward over its foot")
    heel: Range = _degrees(0, 70, "Lifting a heel while the toes stay on the ground")
    hip_lean: Range = _degrees(-8, 70, "Tilting the pelvis back and forward")
    hip_tilt: Range = _degrees(-12, 12, "Tilting the pelvis right and left")
    hip_turn: Range = _degrees(-30, 30, "Turning the pelvis over the feet, right and left")
    spine_lean: Range = _degrees(-20, 60, "Curving the spine back and forward")
    spine_bend: Range = _degrees(-32, 32, "Curving the spine right and left")
    spine_turn: Range = _degrees(-45, 45, "Twisting the spine right and left")
    head_nod: Range = _degrees(-50, 45, "Looking up and down")
    head_tilt: Range = _degrees(-25, 25, "Tilting the head right and left")
    head_turn: Range = _degrees(-55, 55, "Looking right and left")
    clavicle_forward: Range = _degrees(-18, 24, "Drawing the shoulder back and forward")
    clavicle_down: Range = _degrees(-32, 14, "Raising and dropping the shoulder")
    shoulder_forward: Range = _degrees(-88, 98, "Swinging the arm back and across the chest")
    shoulder_down: Range = _degrees(-112, 112, "Swinging the arm up and down")
    shoulder_twist: Range = _degrees(-115, 70, "Rolling the upper arm outward and inward")
    elbow: Range = _degrees(3, 145, "Bending the elbow")
    forearm_twist: Range = _degrees(-80, 90, "Turning the palm up and down")
    wrist_side: Range = _degrees(-32, 22, "Bending the wrist toward the little finger and the thumb")
    wrist_bend: Range = _degrees(-62, 62, "Bending the wrist back and toward the palm")

    def __post_init__(self) -> None:
        for name in RANGES:
            low, high = getattr(self, name)
            if not -math.pi <= low <= high <= math.pi + 1e-6:
                raise PlanError(
                    "bad_input",
                    f"The joint limit {title(name)} runs from {math.degrees(low):.0f}° to "
                    f"{math.degrees(high):.0f}°. Give the lower end first, and stay within 180°.",
                )


RANGES = {item.name: item for item in fields(JointLimits)}  # the fields of `JointLimits`, by name
# The pairs of ranges that are the two axes of one elliptical limit.
ELLIPSES = (
    ("spine_lean", "spine_bend"),
    ("clavicle_forward", "clavicle_down"),
    ("shoulder_forward", "shoulder_down"),
    ("wrist_side", "wrist_bend"),
)


def title(name: str) -> str:
    """Return a limit's name as the interface shows it: "hip_lean" is "Hip Lean"."""
    return name.replace("_", " ").title()
