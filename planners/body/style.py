"""The style in which a character moves, and its presets.

This module imports no numpy, because Blender builds its settings from it at start-up.
"""

from dataclasses import dataclass, field, fields
from numbers import Real
from typing import Any

from ..errors import PlanError

SLOWEST = 0.3  # the lowest speed that may be asked for, in m/s (tuned)
FASTEST = 6.0  # the highest speed that may be asked for, in m/s (tuned)


def _slider(default: float, least: float, most: float, tip: str) -> Any:
    """Return a dataclass field that carries the range and the tooltip of its slider."""
    return field(default=default, metadata={"range": (least, most), "tip": tip})


@dataclass(frozen=True)
class Style:
    """The sliders of a gait, which also colour every other movement. `Style()` is the neutral one."""

    pace: float = _slider(1.0, 0.5, 1.4, "The speed when none is given, against an ordinary one")
    stride: float = _slider(1.0, 0.7, 1.15, "Short quick steps or long slow ones, at the same speed")
    bounce: float = _slider(1.0, 0.3, 2.0, "How much the body rises and falls")
    sway: float = _slider(1.0, 0.3, 2.0, "How much the hips and shoulders move")
    arms: float = _slider(1.0, 0.0, 2.0, "How far the arms swing")
    slump: float = _slider(0.0, -1.0, 1.0, "From chest out and chin up to stooped with a hanging head")
    tension: float = _slider(0.0, 0.0, 1.0, "Bends the elbows and the knees, as when ready for anything")

    def __post_init__(self) -> None:
        for name, slider in SLIDERS.items():
            least, most = slider.metadata["range"]
            value = getattr(self, name)
            if not isinstance(value, Real) or not least - 1e-6 <= float(value) <= most + 1e-6:
                raise PlanError("bad_input", f"A style's `{name}` must be from {least} to {most}, not {value!r}.")


SLIDERS = {item.name: item for item in fields(Style)}
PRESETS = {
    "neutral": Style(),
    "happy": Style(pace=1.06, stride=1.02, bounce=1.8, sway=1.5, arms=1.65, slump=-0.7, tension=0.1),
    "tired": Style(pace=0.66, stride=0.92, bounce=0.9, sway=1.5, arms=0.45, slump=0.9, tension=0.05),
    "brisk": Style(pace=1.28, stride=0.97, bounce=1.0, sway=0.9, arms=1.3, slump=0.0, tension=0.45),
    "cautious": Style(pace=0.58, stride=0.82, bounce=0.4, sway=0.6, arms=0.35, slump=0.35, tension=1.0),
}
