"""The requests on a performer's keys, each of which first follows the user's edits and gets beneath their layers."""

from collections.abc import Iterable
from contextlib import suppress

from bpy.types import NlaStrip, Object

from ...planners.errors import PlanError
from ...shots.edits import InBetween, NextGrip, Repair, Simplify, UpdateWalk
from ...shots.option_types import Thing
from ...shots.options import LAYER
from ...shots.skills import PARTNERS
from ...shots.steps import Step
from ...shots.traits import AmongObstacles
from .. import jobs
from ..keying import layers, passages
from ..results import Finding, Shot, Take
from ..sequencing import fitting
from ..skills import repair as repairing
from ..skills import simplify as simplifying
from ..stored import lookup
from . import immediate, polishing
from .catching_up import catch_up
from .status import ShotStatus
from .storage import ListedStep


def _caught_up(names: Iterable[Thing]) -> list[Object]:
    """Follow the user's edits, and return the performers that some values name. The request refuses any other."""
    found = []
    for name in names:
        with suppress(PlanError):
            found.append(lookup.performer(name, True))
    catch_up(found)
    return list(dict.fromkeys(found))


def shot() -> Shot:
    """Return the state of every step."""
    catch_up()
    return ShotStatus().summary()


def next_frame(performer: Object) -> int:
    """Return the frame on which a performer's next motion starts by default."""
    catch_up([performer])
    return passages.next_frame(performer)


def step_start(listed: ListedStep) -> int:
    """Return the frame on which a step's keys start, or else on which the keys before it end."""
    catch_up()
    shot_status = ShotStatus()
    status = shot_status.by_uid[listed.uid]
    return status.keyed.start if status.keyed else shot_status.start_of(status)


def perform(who: Thing, options: AmongObstacles) -> jobs.Request[Take]:
    """Carry a script's request out. Without layers, a take in the NLA is left there, and a new one goes on from it."""
    team = _caught_up([who, *options.get(PARTNERS)])
    changes_what_plays = isinstance(options, InBetween) or options.get(LAYER)
    with layers.beneath(() if changes_what_plays else filter(layers.has_layers, team)):
        return (yield from fitting.perform(who, options))


def perform_as_step(who: Thing, step: Step) -> jobs.Request[Take]:
    """Carry a button's step out at once, and add it to the list."""
    with layers.beneath(_caught_up([who, *step.partners])):
        return (yield from immediate.perform_as_step(who, step))


def next_grip(character: Thing, options: NextGrip) -> jobs.Request[Take]:
    """Plan the last Pick Up again with another grip."""
    with layers.beneath(_caught_up([character])):
        return (yield from immediate.next_grip(character, options))


def update_walk(character: Thing, options: UpdateWalk) -> jobs.Request[Take]:
    """Plan a walk again through its edited footprints."""
    with layers.beneath(_caught_up([character])):
        return (yield from immediate.update_walk(character, options))


def simplify(character: Thing, options: Simplify) -> jobs.Request[Take]:
    """Reduce the keys of a character's take."""
    with layers.beneath(_caught_up([character])):
        return (yield from simplifying.simplify(character, options))


def repair(character: Thing, options: Repair) -> jobs.Request[tuple[Take, list[Finding]]]:
    """Repair what a character plays."""
    _caught_up([character])
    return (yield from repairing.repair(character, options))


def push_to_nla(armature: Object) -> NlaStrip:
    """Move a character's take into an NLA strip."""
    catch_up([armature])
    return immediate.push_to_nla(armature)


def mute_polish(performer: Object, number: object, is_muted: bool) -> None:
    """Stop the polish of a step from playing, or have it play again."""
    catch_up()
    polishing.mute(performer, number, is_muted)


def drop_polish(performer: Object, number: object) -> None:
    """Take the polish off a step, and forget it."""
    catch_up()
    polishing.drop(performer, number)
