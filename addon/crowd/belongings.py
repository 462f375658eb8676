"""Tell what is still a crowd's own from what the user has taken, moved or keyed."""

from collections import defaultdict
from typing import Any

import bpy
import numpy as np

from ..animation import curves
from ..animation.movers import AnimationDetector
from ..keying import takes
from ..stored import lookup, records, roster
from ..stored.roster import NUMBER, OURS, TRACKS, WEARER

PLACED, TURNED = "waypose_placed", "waypose_turned"  # of an agent: where its object was put, and its 3x3 matrix there
SEALED = "waypose_sealed"  # of an agent: the checksum of the take that the crowd gave it
GIVEN = "waypose_given"  # of a part: the name and the transform that it was given
MARKS = (NUMBER, OURS, WEARER, PLACED, TURNED, SEALED, GIVEN)
NOISE = 1e-4  # by which a matrix may differ from what was stored, as a share of each number and at least


def note_agent(agent: Any, matrix: Any) -> None:
    """Remember the world matrix and the take that an agent has just been given."""
    agent[PLACED], agent[TURNED] = matrix.translation, np.ravel(matrix.to_3x3()).tolist()
    agent[SEALED] = str(records.record_of(records.active(agent)).checksum)


def note_part(part: Any, number: int) -> None:
    """Remember whose a new part is, and how it was made."""
    part[WEARER], part[GIVEN] = number, {"name": part.name, "basis": np.ravel(part.matrix_basis).tolist()}


def is_moved(agent: Any) -> bool:
    """Say whether the user has moved, turned or scaled an agent's object, or made anything else do so."""
    matrix = np.array(agent.matrix_world if agent.parent else agent.matrix_basis)  # a disabled one has no other
    is_alike = _alike(matrix[:3, 3], agent[PLACED]) and _alike(matrix[:3, :3], agent.get(TURNED, matrix[:3, :3]))
    return not is_alike or AnimationDetector().may_be_moved(agent)


def is_rekeyed(agent: Any) -> bool:
    """Say whether an agent plays keys that the crowd did not give it: set by hand, planned, or another action."""
    if (take := records.active(agent)) is None:
        return bool(curves.all_curves(agent))
    record = takes.unseal(take)
    return record.edited or len(record.motions) != 1 or agent.get(SEALED, str(record.checksum)) != str(record.checksum)


def altered_agents(crowd: Any) -> dict[int, Any]:
    """Return, by number, the agents that the user has moved or keyed."""
    bpy.context.view_layer.update()
    return {number: agent for number, agent in roster.agents_of(crowd).items() if is_moved(agent) or is_rekeyed(agent)}


def parts_by_agent(crowd: Any) -> dict[Any, list[Any]]:
    """Return, for each agent or member of a flock, the parts that it was given and still wears.

    A part that the user has unparented, or has given to anything else, is not among them.
    """
    made, carried = roster.made_by(crowd), defaultdict[Any, list[Any]](list)
    if roster.FLOCK in crowd:  # the members of the first format have no number, and only they have a take
        wearers = {
            obj: obj.get(NUMBER)
            for obj in made
            if NUMBER in obj or (WEARER not in obj and (records.active(obj) or records.pushed(obj)))
        }
    else:
        wearers = {obj: obj[NUMBER] for obj in made if NUMBER in obj}
    for part in (obj for obj in made if obj not in wearers):
        for carrier in {part.parent, *_targets_of(part), lookup.deformer(part) if part.constraints else None}:
            carried[carrier].append(part)
    found = {}
    for wearer, number in wearers.items():
        worn = [wearer]
        for carrier in worn:
            worn += [part for part in carried[carrier] if part.get(WEARER, number) == number and part not in worn]
        found[wearer] = worn[1:]
    return found


def own_objects(crowd: Any) -> list[Any]:
    """Return what a crowd or a flock has made and the user has not taken from it."""
    worn = [obj for wearer, parts in parts_by_agent(crowd).items() for obj in (wearer, *parts)]
    return [*worn, *orphans_of(crowd), *(obj for obj in roster.made_by(crowd) if TRACKS in obj)]


def orphans_of(crowd: Any) -> list[Any]:
    """Return the parts of agents that the user has deleted, unless they have been put to any use since."""
    worn, made, linked = parts_by_agent(crowd), roster.made_by(crowd), roster.linked_objects()
    alive = {wearer.get(NUMBER) for wearer in worn}
    left = {obj for obj in made if obj not in worn and TRACKS not in obj and obj.get(WEARER) not in alive}
    left = {part for part in left if _is_as_given(part, crowd)}
    while used := {part for part in left if followed_by(part) & linked - left}:
        left -= used
    return [obj for obj in made if obj in left]


def followers_of(agents: set[Any]) -> list[Any]:
    """Return every object that hangs on any of some agents, or is skinned or constrained to one, whoever made it."""
    return [obj for obj in roster.linked_objects() if not agents.isdisjoint(followed_by(obj))]


def laden_numbers(crowd: Any) -> set[int]:
    """Return the numbers of the agents on which anything of the user's depends."""
    worn = parts_by_agent(crowd)
    numbers = {obj: int(agent[NUMBER]) for agent, parts in worn.items() for obj in (agent, *parts)}
    theirs = roster.linked_objects() - numbers.keys()
    return {numbers[other] for obj in theirs for other in followed_by(obj) if other in numbers}


def followed_by(obj: Any) -> set[Any]:
    """Return an object's ancestors, and whatever skins or constrains it or them."""
    own = {obj.parent, lookup.deformer(obj), *_targets_of(obj)} - {None}
    return own | followed_by(obj.parent) if obj.parent else own


def _targets_of(obj: Any) -> list[Any]:
    links = [link for constraint in obj.constraints for link in getattr(constraint, "targets", [constraint])]
    return [getattr(link, "target", None) for link in links]


def _is_as_given(part: Any, crowd: Any) -> bool:
    """Say whether a part has the name, the transform and the collection that it was given, and no keys on that."""
    given = part.get(GIVEN)
    is_alike = (
        part.name == given["name"] and _alike(part.matrix_basis, given["basis"])
        if given
        else part.name.startswith(crowd.name)
    )
    is_keyed = any(not curve.data_path.startswith("hide_") for curve in curves.active_curves(part))
    return bool(is_alike and not is_keyed and crowd.objects.get(part.name) == part)


def _alike(ours: Any, theirs: Any) -> bool:
    return bool(np.allclose(np.ravel(ours), np.ravel(theirs), rtol=NOISE, atol=NOISE))
