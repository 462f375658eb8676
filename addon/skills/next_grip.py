"""Next Grip: ask for the last Pick Up again, with the next best grip."""

from typing import Any

from ...planners.body.style import Style
from ...shots.edits import NextGrip
from ...shots.option_types import Thing
from ...shots.skills import GRIP, PickUp, Wait
from ..stored import holds, lookup, records
from .context import keys_in


def pick_ups(character: Thing, options: NextGrip) -> list[PickUp]:
    """Return the pick-up with the options that it had, once for each grip that is to be tried in turn."""
    armature = lookup.character(character)
    held = holds.at(armature, records.next_frame(armature))
    asked = held[-1].record.request if held else None
    due = asked.frame + keys_in(asked.seconds or 0) if asked else 0  # an idle until then is a part of the pick-up
    kinds = [m.kind for m in records.motions(armature) if m.kind != Wait.kind or m.end > due]
    if asked is None or [kind for kind in kinds if kind != records.LINGERING][-1] != PickUp.kind:
        raise lookup.bad(f"The last motion of '{armature.name}' is not a Pick Up, so there is no grip to change.")
    same: dict[str, Any] = vars(asked) | {"style": Style(**asked.style), "grip": GRIP.default}
    first = PickUp(prop=held[-1].prop, obstacles=options.obstacles, exclude=options.exclude, **same)
    return [first.but(grip=asked.grip + 1), *([first] if asked.grip > 0 else ())]
