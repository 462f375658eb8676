"""Smooth closed shells, lofted through a few cross-sections, and meshes made of them."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any, TypeAlias

import bpy
import numpy as np
from bpy.types import Material, Mesh, NodeTree, World
from numpy.typing import ArrayLike
from scipy.interpolate import PchipInterpolator

from ...planners.arrays import Floats
from ...planners.geometry import rotations
from ...planners.repeatable import power

CrossSections: TypeAlias = Sequence[tuple[float, float, float, float]]
"""The cross-sections of a shell. Each has its share of the way along, and then in metres its half width, its half
depth, and the shift of its middle in the direction of depth."""

# A shell's number of rings, and of points round each, depends on its size. All are tuned.
LEAST_LONG_LENGTH = 0.15  # metres
LEAST_THICK_RADIUS = 0.015  # metres
LONG_RESOLUTION = 30, 28
THICK_RESOLUTION = 14, 18
SMALL_RESOLUTION = 10, 10


def loft(
    start: ArrayLike,
    end: ArrayLike,
    sections: CrossSections,
    depth_axis: ArrayLike = (0, 1, 0),
    squareness: float = 0.0,
) -> Floats:
    """Return the (rings, points round each, 3) grid of a shell with rounded ends, from one point to another.

    With a `squareness` of 0 the cross-sections are ellipses, and toward 1 they become rounded rectangles.
    """
    first, last = np.array(start, float), np.array(end, float)
    table = np.array(sections, float)
    span = float(rotations.length(last - first))
    if span > LEAST_LONG_LENGTH:
        rings, around = LONG_RESOLUTION
    else:
        rings, around = THICK_RESOLUTION if table[:, 1].max() > LEAST_THICK_RADIUS else SMALL_RESOLUTION
    shares = (1 - np.cos(np.linspace(0, np.pi, rings))) / 2  # the rings are densest at the ends
    width, depth, shift = PchipInterpolator(table[:, 0], table[:, 1:])(shares).T
    caps = np.minimum(table[[0, -1], 1:3].min(axis=1) / span, 0.5)  # the share of the length that each end rounds off
    into_cap = np.maximum(np.maximum(1 - shares / caps[0], 1 - (1 - shares) / caps[1]), 0)
    rounding = np.sqrt(1 - np.minimum(into_cap, 1) ** 2)[:, None]
    angles = np.linspace(0, 2 * np.pi, around, endpoint=False)
    superellipse = power(power(np.cos(angles), 4) + power(np.sin(angles), 4), -squareness / 4)
    x = width[:, None] * rounding * superellipse * np.cos(angles)
    y = depth[:, None] * rounding * superellipse * np.sin(angles)
    local = np.stack(np.broadcast_arrays(x, y + shift[:, None], span * shares[:, None]), axis=-1)
    return first + local @ rotations.from_axes(last - first, np.array(depth_axis, float)).T


def ball(centre: ArrayLike, radius: float) -> Floats:
    """Return the grid of a sphere, in the form that `loft` gives."""
    rise = np.array([0, 0, radius])
    return loft(np.subtract(centre, rise), np.add(centre, rise), [(0, radius, radius, 0), (1, radius, radius, 0)])


@dataclass
class Shells:
    """Some shells that have been collected to make one mesh."""

    vertices: list[Floats] = field(default_factory=list)
    faces: list[list[int]] = field(default_factory=list)
    materials: list[int] = field(default_factory=list)  # the index of each face's material

    def add(self, grid: Floats, material: int) -> range:
        """Add a shell's grid, whose first and last rings are each one point. Return the indices of its vertices."""
        first = len(self.vertices)
        rings, around = grid.shape[:2]
        self.vertices += [grid[0, 0], *grid[1:-1].reshape(-1, 3), grid[-1, 0]]
        # Clipping gives all the points of an end ring the same index, and the quads there become triangles.
        indices = np.clip(np.arange(-around, (rings - 1) * around) + 1, 0, (rings - 2) * around + 1)
        indices = indices.reshape(rings, around) + first
        onward = np.roll(indices, -1, axis=1)
        quads = np.stack([indices[:-1], onward[:-1], onward[1:], indices[1:]], axis=-1).reshape(-1, 4).tolist()
        self.faces += [list(dict.fromkeys(quad)) for quad in quads]
        self.materials += [material] * len(quads)
        return range(first, len(self.vertices))

    def mesh(self, name: str, materials: Sequence[Material], scale: float) -> Mesh:
        """Return a new, smoothly shaded mesh of all the shells. `scale` is in the scene's units per metre."""
        data = bpy.data.meshes.new(name)
        data.from_pydata((scale * np.array(self.vertices)).tolist(), [], self.faces)
        data.polygons.foreach_set("material_index", self.materials)
        data.shade_smooth()
        for item in materials:
            data.materials.append(item)
        return data


def material(name: str, colour: tuple[float, float, float], roughness: float = 0.55) -> Material:
    """Return a new material that looks alike in the solid view and in a render."""
    new: Any = bpy.data.materials.new(name)
    new.diffuse_color = (*colour, 1)
    new.roughness = roughness
    shader: Any = next(node for node in node_tree(new).nodes if node.type == "BSDF_PRINCIPLED")
    shader.inputs["Base Color"].default_value = (*colour, 1)
    shader.inputs["Roughness"].default_value = roughness
    return new


def node_tree(owner: Material | World) -> NodeTree:
    """Return the shader nodes of a material or a world, which are made if it has none."""
    if owner.node_tree is None:  # Blender 5 gives every material and world one
        owner.use_nodes = True
    assert owner.node_tree is not None
    return owner.node_tree
