"""What operators leave for the panel and the overlay to show. None of it is saved, and none holds Blender data."""

from dataclasses import dataclass, field
from typing import TYPE_CHECKING

import bpy
from mathutils import Matrix

from ..planners.errors import PlanError
from ..planners.progress import Progress
from .results import Coverage, Dynamics, Finding, SittingPlace, StepState
from .scene.model import View

if TYPE_CHECKING:
    from ..planners.arrays import Floats


@dataclass(frozen=True)
class ShownSeats:
    """The places to sit that the overlay draws."""

    seats: tuple[SittingPlace, ...]
    character: str  # the name of the character for which they were found
    step: int = 0  # the uid of the step whose target they are on, or 0 for the sidebar's target
    furniture: str = ""  # the name of that target, unless it is a point
    to_furniture: Matrix | None = None  # from the world into that object's space, as it then was

    @property
    def summary(self) -> str:
        """Sentences on how many places there are, and on what has taken any of them."""
        where = f"'{self.furniture}'" if self.furniture else "That spot"
        count = f"{len(self.seats)} places" if len(self.seats) > 1 else "one place"
        taken = [f"Place {seat.number} is taken by '{seat.taken_by}'." for seat in self.seats if seat.taken_by]
        return " ".join([f"{where} has {count}.", *taken])


@dataclass
class Notes:
    """The outcome of the last requests that were made from the window."""

    progress: Progress | None = None  # of the request that is running
    refusal: PlanError | None = None
    view: View | None = None  # the capture that the overlay shows
    seats: ShownSeats | None = None
    messages: tuple[str, ...] = ()  # what the last request had to tell
    explored: "Floats | tuple[()]" = ()  # where its searches tried taking the hands or the feet
    findings: tuple[Finding, ...] = ()  # from the last check, with the marks of what is intended
    checked: str = ""  # the name of the character that those are about
    dynamics: Dynamics | None = None  # for the overlay of the balance
    troubles: tuple[Finding, ...] = ()  # what the last request for a crowd left unresolved
    coverage: tuple[str, str, Coverage] | None = None  # with the character's name, and the Clips list's fingerprint
    steps: dict[tuple[str, int], StepState] = field(default_factory=dict)  # by character and number
    new_keys: dict[str, list[int]] = field(default_factory=dict)  # by character: the user's frames after its last step


current = Notes()


@bpy.app.handlers.persistent
def forget(*_: object) -> None:
    """Drop the notes after an undo or in another file, where they would describe something else."""
    current.refusal = current.view = current.seats = current.dynamics = None
    current.messages = current.explored = current.findings = current.troubles = ()
    current.checked = ""
