"""What operators leave for the panel and the overlay to show. None of it is saved, and none holds Blender data."""

from dataclasses import dataclass, field
from typing import Any

import bpy

from ..planners.errors import PlanError
from ..planners.progress import Progress
from .results import Coverage, Dynamics, Finding, StepState
from .scene.model import View


@dataclass
class Notes:
    progress: Progress | None = None  # of the request that is running
    refusal: PlanError | None = None
    view: View | None = None
    messages: tuple[str, ...] = ()  # of the last motion, as is the next
    explored: Any = ()
    findings: tuple[Finding, ...] = ()  # of the last check, with the marks of what is intended
    dynamics: Dynamics | None = None  # for the overlay of the balance
    troubles: tuple[Finding, ...] = ()  # that the last request for a crowd left
    checked: str = ""  # the name of its character
    coverage: tuple[str, str, Coverage] | None = None  # with the character's name, and the list's fingerprint
    steps: dict[tuple[str, int], StepState] = field(default_factory=dict)  # by character and number
    new_keys: dict[str, list[int]] = field(default_factory=dict)  # by character: the user's, after its last step


current = Notes()


@bpy.app.handlers.persistent
def forget(*_: Any) -> None:
    """After an undo or in another file, they would describe something else."""
    current.refusal = current.view = current.dynamics = None
    current.messages = current.explored = current.findings = current.troubles = ()
    current.checked = ""
