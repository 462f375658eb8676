"""Find the constraints by which props follow hands. This module imports no numpy.

A *grip constraint* is a Child Of that points at the bone of a hand. Its influence is keyed in the prop's take, and is 1
from the grasp to the release. Meanwhile the prop's own keys hold it where it was grasped, so keys that the user sets on
the prop move it in the hand. It is on the prop's carrier if the keys are.
"""

from typing import Any

from bpy.types import Constraint, Object

PREFIX = "Waypose Grip"  # begins the name of each grip constraint


def is_grip(constraint: Constraint) -> bool:
    """Tell whether a constraint is a grip constraint."""
    return constraint.type == "CHILD_OF" and constraint.name.startswith(PREFIX)


def of(obj: Object) -> list[Any]:
    """Return an object's grip constraints, in their order."""
    return list(filter(is_grip, obj.constraints))


def other_constraints(obj: Object) -> list[Constraint]:
    """Return an object's constraints that are no grips."""
    return [constraint for constraint in obj.constraints if not is_grip(constraint)]


def influence_path(name: str) -> str:
    """Return the data path of the influence of the grip constraint that has a name."""
    return f'constraints["{name}"].influence'


def is_influence(path: str) -> bool:
    """Tell whether a data path is that of a grip constraint's influence."""
    return path.startswith(f'constraints["{PREFIX}') and path.endswith(".influence")
