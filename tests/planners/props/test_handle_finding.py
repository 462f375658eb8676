"""Handles are found from the mesh alone, however the prop is turned and whatever the size of the hand."""

import handled_things
import numpy as np
import pytest

from waypose.planners.body.prop import Prop
from waypose.planners.body.solid import Solid
from waypose.planners.geometry.world import Mesh
from waypose.planners.geometry.yaws import yaw_matrix
from waypose.planners.props.handles import handle_of

KINDS = {
    "HILT": ("sword", "knife", "hammer", "saucepan"),
    "EAR": ("mug",),
    "TOP": ("kettle", "bag"),
    "NECK": ("bottle",),
    None: ("stick", "bowl", "crate", "board"),
}


@pytest.mark.parametrize(("name", "kind"), [(name, kind) for kind, names in KINDS.items() for name in names])
def test_the_handle_is_found_and_told_apart(name, kind):
    size, turn = 0.6 + 0.1 * len(name), yaw_matrix(np.array(0.7 * len(name)))
    vertices, faces = handled_things.arrays(name)
    handle = handle_of(Prop("Thing", Solid(Mesh(size * vertices @ turn.T, faces)), np.eye(4)[:3], np.eye(3)), size)
    assert (handle and handle.kind.name) == kind
    if handle:
        middle = size * turn @ handled_things.THINGS[name][1]
        assert handle.distances(middle) < 0.005 * size
        assert np.linalg.norm(middle - handle.centre) < handle.span / 2
