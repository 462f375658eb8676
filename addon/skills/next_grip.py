"""Next Grip: plan the last Pick Up again, with the next best grip."""

from dataclasses import replace
from typing import Any

from ...planners.body.style import Style
from ...planners.errors import PlanError
from ...shots.edits import NextGrip
from ...shots.option_types import Thing
from ...shots.skills import GRIP, PickUp
from .. import jobs
from ..stored import holds, lookup, records
from . import pick_up
from .plans import Plan, with_fallback


def plan(character: Thing, options: NextGrip) -> jobs.Request[Plan]:
    """Plan the pick-up with the options that it had. After the last grip that works comes the first."""
    armature = lookup.character(character)
    motions = [motion for motion in records.motions(armature) if motion.kind != records.LINGERING]
    held = holds.at(armature, records.next_frame(armature))
    if not held or motions[-1].kind != PickUp.kind or (asked := held[-1].record.request) is None:
        raise lookup.bad(f"The last motion of '{armature.name}' is not a Pick Up, so there is no grip to change.")
    same: dict[str, Any] = vars(asked) | {"style": Style(**asked.style), "grip": GRIP.default}
    first = PickUp(prop=held[-1].prop, obstacles=options.obstacles, exclude=options.exclude, **same)

    def following() -> jobs.Request[Plan]:
        return (yield from pick_up.plan(armature, replace(first, grip=asked.grip + 1)))

    def first_again(refusal: PlanError) -> jobs.Request[Plan]:
        if asked.grip < 1:
            raise refusal
        return pick_up.plan(armature, first)

    return (yield from with_fallback(following(), first_again))
