"""Tell what is still a crowd's own from what the user has taken, moved or keyed.

Each agent and part is marked with how it was made, so that a later change by the user can be seen. In this module an
agent is the armature object of one, or the empty of a member of a flock.
"""

from collections import defaultdict

import bpy
import numpy as np
from bpy.types import Collection, Object
from mathutils import Matrix
from numpy.typing import ArrayLike

from ..animation import curves
from ..animation.movers import AnimationDetector
from ..keying import takes
from ..stored import lookup, records, roster
from ..stored.properties import has_custom
from ..stored.roster import MADE_BY_CROWD, NUMBER, TRACKS, WEARER

# The custom properties of an agent.
GIVEN_LOCATION = "waypose_placed"  # where its object was put, in the world
GIVEN_ORIENTATION = "waypose_turned"  # the 3x3 matrix that it had there, row by row
GIVEN_CHECKSUM = "waypose_sealed"  # of the take that the crowd gave it
GIVEN_MOTIONS = "waypose_motions"  # the number of motions in that take, which is 1 if the property is missing
# The custom property of a part.
GIVEN_STATE = "waypose_given"  # the name and the transform that it was given
MARKS = (NUMBER, MADE_BY_CROWD, WEARER, GIVEN_LOCATION, GIVEN_ORIENTATION, GIVEN_CHECKSUM, GIVEN_MOTIONS, GIVEN_STATE)

MATRIX_TOLERANCE = 1e-4  # relative and absolute, by which a matrix may differ from what was stored; tuned


def mark_agent(agent: Object, matrix: Matrix) -> None:
    """Store on an agent the world matrix and the checksum of the take that it has just been given."""
    agent[GIVEN_LOCATION] = matrix.translation
    agent[GIVEN_ORIENTATION] = np.ravel(np.array(matrix.to_3x3())).tolist()
    record = records.record_of(records.take_of(agent))
    agent[GIVEN_CHECKSUM], agent[GIVEN_MOTIONS] = str(record.checksum), len(record.motions)


def mark_part(part: Object, number: int) -> None:
    """Store on a new part the number of its agent, and the name and the transform that it has."""
    part[WEARER] = number
    part[GIVEN_STATE] = {"name": part.name, "basis": np.ravel(np.array(part.matrix_basis)).tolist()}


def is_moved(agent: Object) -> bool:
    """Tell whether the user has moved, turned or scaled an agent's object, or made anything else do so."""
    # Blender does not update the world matrix of an object that is disabled in viewports.
    matrix = np.array(agent.matrix_world if agent.parent else agent.matrix_basis)
    location, orientation = matrix[:3, 3], matrix[:3, :3]
    return (
        not _is_close(location, agent[GIVEN_LOCATION])
        or not _is_close(orientation, agent.get(GIVEN_ORIENTATION, orientation))
        or AnimationDetector().may_be_moved(agent)
    )


def is_rekeyed(agent: Object) -> bool:
    """Tell whether an agent plays keys that the crowd did not give it: set by hand, planned, or another action."""
    if (take := records.active(agent)) is None:
        return bool(curves.all_curves(agent))
    record = takes.checked_record(take)
    checksum = str(record.checksum)
    has_other_motions = len(record.motions) != agent.get(GIVEN_MOTIONS, 1)
    return record.edited or has_other_motions or agent.get(GIVEN_CHECKSUM, checksum) != checksum


def altered_agents(crowd: Collection) -> dict[int, Object]:
    """Return, by number, the agents that the user has moved or keyed."""
    bpy.context.view_layer.update()
    return {number: agent for number, agent in roster.agents_of(crowd).items() if is_moved(agent) or is_rekeyed(agent)}


def parts_by_agent(crowd: Collection) -> dict[Object, list[Object]]:
    """Return, for each agent or member of a flock, the parts that it was given and still wears.

    A part that the user has unparented, or has given to anything else, is not among them.
    """
    objects = roster.made_by(crowd)
    if has_custom(crowd, roster.FLOCK):  # the members of the first format have no number, and only they have a take
        numbers = {
            obj: obj.get(NUMBER)
            for obj in objects
            if has_custom(obj, NUMBER) or (not has_custom(obj, WEARER) and (records.active(obj) or records.pushed(obj)))
        }
    else:
        numbers = {obj: obj[NUMBER] for obj in objects if has_custom(obj, NUMBER)}
    attached = defaultdict[Object | None, list[Object]](list)
    for part in (obj for obj in objects if obj not in numbers):
        for leader in {part.parent, *_constraint_targets(part), lookup.deformer(part) if part.constraints else None}:
            attached[leader].append(part)
    parts = {}
    for agent, number in numbers.items():
        reached = [agent]
        for leader in reached:  # the list grows, so this is a breadth-first search
            reached += [part for part in attached[leader] if part.get(WEARER, number) == number and part not in reached]
        parts[agent] = reached[1:]
    return parts


def own_objects(crowd: Collection) -> list[Object]:
    """Return the objects that a crowd or a flock has made, and that the user has not taken from it."""
    agents_and_parts = [obj for agent, parts in parts_by_agent(crowd).items() for obj in (agent, *parts)]
    return [
        *agents_and_parts,
        *orphaned_parts(crowd),
        *(obj for obj in roster.made_by(crowd) if has_custom(obj, TRACKS)),
    ]


def orphaned_parts(crowd: Collection) -> list[Object]:
    """Return the parts of agents that the user has deleted, unless those parts have been put to any use since."""
    agents = parts_by_agent(crowd)
    objects = roster.made_by(crowd)
    linked = roster.linked_objects()
    numbers = {agent.get(NUMBER) for agent in agents}
    orphans = {
        obj for obj in objects if obj not in agents and not has_custom(obj, TRACKS) and obj.get(WEARER) not in numbers
    }
    orphans = {part for part in orphans if _is_as_given(part, crowd)}
    # A part is in use if it follows an object that stays, which may be another part that is in use.
    while used := {part for part in orphans if leaders_of(part) & (linked - orphans)}:
        orphans -= used
    return [obj for obj in objects if obj in orphans]


def followers_of(agents: set[Object]) -> list[Object]:
    """Return every object that is parented, skinned or constrained to any of some agents, whoever made it."""
    return [obj for obj in roster.linked_objects() if not agents.isdisjoint(leaders_of(obj))]


def numbers_with_dependants(crowd: Collection) -> set[int]:
    """Return the numbers of the agents that any object follows which is not one of the crowd's agents or parts."""
    numbers = {obj: int(agent[NUMBER]) for agent, parts in parts_by_agent(crowd).items() for obj in (agent, *parts)}
    others = roster.linked_objects() - numbers.keys()
    return {numbers[leader] for obj in others for leader in leaders_of(obj) if leader in numbers}


def leaders_of(obj: Object) -> set[Object]:
    """Return the objects that an object follows: its ancestors, and whatever skins or constrains it or them."""
    leaders = {leader for leader in (obj.parent, lookup.deformer(obj), *_constraint_targets(obj)) if leader is not None}
    return leaders | leaders_of(obj.parent) if obj.parent else leaders


def _constraint_targets(obj: Object) -> list[Object | None]:
    """Return the targets of an object's constraints. An Armature constraint has several."""
    links = [link for constraint in obj.constraints for link in getattr(constraint, "targets", [constraint])]
    return [getattr(link, "target", None) for link in links]


def _is_as_given(part: Object, crowd: Collection) -> bool:
    """Tell whether a part has the name, transform and collection that it was given, and no keys but hiding ones."""
    if given := part.get(GIVEN_STATE):
        is_unchanged = part.name == given["name"] and _is_close(np.array(part.matrix_basis), given["basis"])
    else:  # it was made before parts had that mark
        is_unchanged = part.name.startswith(crowd.name)
    is_keyed = any(not curve.data_path.startswith("hide_") for curve in curves.active_curves(part))
    return bool(is_unchanged and not is_keyed and crowd.objects.get(part.name) == part)


def _is_close(values: ArrayLike, stored: ArrayLike) -> bool:
    return bool(np.allclose(np.ravel(values), np.ravel(stored), rtol=MATRIX_TOLERANCE, atol=MATRIX_TOLERANCE))
