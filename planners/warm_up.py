"""Call every kernel once on a toy problem, so that it is compiled or loaded before it is needed.

Only the types of the arguments matter. Each function here is one part of a group in `cache.GROUPS`.
"""

from functools import cache

import numpy as np

from . import cache as kernel_cache
from .body import collision, kinematics, validity
from .body.sphere_tree import SphereTree
from .geometry import queries
from .geometry.tree import TriangleTree, build_tree
from .progress import Progress

JOINTS = kinematics.UPPER_BODY
_LINKAGE = kinematics.Linkage(np.zeros(JOINTS, np.int64), np.ones((JOINTS, 3, 4)), np.ones((2, kinematics.LEG_COLUMNS)))
_CHANNELS = np.zeros(kinematics.ANGLES + 3 * JOINTS)
_PAIRS = np.empty((0, 2), np.int64)
_ROWS = np.empty((0, 8))
_ROW = np.empty(0)
_SPHERES = SphereTree(_ROWS, _PAIRS, _PAIRS)
_ALLOWED_CONTACTS = collision.AllowedContacts(np.empty((0, 0, 4)), _ROW, _ROWS, np.ones(JOINTS, bool))
_CUBE = np.empty((0, 3, 3))
_INDICES = np.empty(0, np.int64)
_NOTHING = TriangleTree(_ROWS, _PAIRS, _ROWS, np.empty(0, np.int64))


@cache
def geometry() -> None:
    """Prepare the kernels that build and query a triangle tree, and the scan for a body's proximities."""
    tree = build_tree(np.eye(3)[None])
    queries.nearest(tree, np.zeros(3), 1.0)
    queries.first_crossing(tree, np.zeros(3), np.ones(3))
    queries.level_in(tree, np.zeros(3), np.ones(3))
    collision.find_proximities(_SPHERES, _ALLOWED_CONTACTS, tree, np.zeros((1, 1, JOINTS, 3, 4)), 0, 0)


@cache
def body() -> None:
    """Prepare the kernels of forward kinematics and of the edge check."""
    scratch = _CHANNELS.copy(), kinematics.pose(_LINKAGE, np.array([_CHANNELS] * 2)), _ROWS
    limits = validity.ValidityLimits(_PAIRS, _ROW, _CHANNELS, _ROWS, _PAIRS, _ROWS, _ROW, _ROWS, _PAIRS, _ROWS, _ROWS)
    validity.free_steps(_LINKAGE, limits, _SPHERES, _ALLOWED_CONTACTS, _NOTHING, 0.0, scratch, _ROW, _ROW, 1, 1)


@cache
def routes() -> None:
    """Prepare a crowd's line-of-sight kernels."""
    from .crowd import line_of_sight

    floor = line_of_sight.NodeGrid(_ROWS, _CUBE, _ROW, _INDICES, _INDICES, np.ones(6))
    nodes = _INDICES
    line_of_sight.locate_each(floor, _ROWS, nodes, _ROW)
    line_of_sight.straight_each(floor, _ROWS, _ROWS, nodes)
    line_of_sight.free_distance_each(floor, _ROWS, _ROWS, 1.0, _ROW)
    line_of_sight.furthest_visible_each(floor, nodes, _ROWS, nodes, _ROWS, 1.0)


@cache
def steering() -> None:
    """Prepare a crowd's kernels for neighbours, preferred velocities, avoidance and body contacts."""
    from .crowd import avoidance, body_contacts, neighbours, preferred_velocity

    near = neighbours.nearest(_ROWS, 1, 1.0, 1.0)
    seen = np.empty((0, 1), bool)
    preferred_velocity.adjust_intents(_ROWS, _ROWS, near, seen, preferred_velocity.PreferredVelocitySettings(), _ROWS)
    preferred_velocity.make_way(_ROWS, _ROWS, near, _CUBE, preferred_velocity.PreferredVelocitySettings(), 1)
    avoidance.new_velocities(_ROWS, _ROWS, near, seen, _CUBE, avoidance.AvoidanceSettings(1.0))
    body_contacts.find_contacts((_SPHERES, _SPHERES), (_CUBE[None], _CUBE[None]), _PAIRS, np.zeros(1, np.int64), 0)


@cache
def sweeps() -> None:
    """Prepare the kernels that sweep a rigid object and set it on uneven ground."""
    from .rigid import drape, sweep

    fit = sweep.SweepTolerances(np.ones((1, 3, 3)), _ROWS, _ROWS, np.zeros(1, np.int64), 1.0, 0.0, 1.0, 1.0)
    sweep.free_length(_NOTHING, _NOTHING, _NOTHING, drape.UNDRAPED, fit, np.zeros((1, 6)), 1)
    drape.drape_each(drape.UNDRAPED, np.empty((0, 3, 4)))


@cache
def driving() -> None:
    """Prepare the kernels of the Reeds-Shepp curves."""
    from .rigid import reeds_shepp

    state = np.ones(5)
    words = np.empty((reeds_shepp.WORDS, 3, 2))
    rows = np.empty((12, 6))
    reeds_shepp.join(state, state, 1.0, 1.0, words, np.empty(reeds_shepp.WORDS))
    reeds_shepp.trace(state, words[0], 0.0, 0.0, rows, np.empty(12))
    reeds_shepp.drive(state, words[0], 0.0, state, rows, state.copy())


def warm_up(progress: Progress, group: str = "motion") -> None:
    """Compile or load every kernel of a group, and record in the cache that the group is complete."""
    for part in kernel_cache.GROUPS[group]:
        progress.tick()
        globals()[part]()
    if not kernel_cache.is_filled(group):
        kernel_cache.mark_filled(group)
