"""Smooth closed shells, lofted through a few cross-sections, and meshes made of them."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

import bpy
import numpy as np
from numpy.typing import ArrayLike
from scipy.interpolate import PchipInterpolator

from ...planners.arrays import Floats
from ...planners.geometry import rotations
from ...planners.repeatable import power

Sections = Sequence[tuple[float, float, float, float]]
"""For each: the share of the way along, the half width, the half depth, and the shift in depth."""


def loft(
    start: ArrayLike, end: ArrayLike, sections: Sections, deep: ArrayLike = (0, 1, 0), square: float = 0.0
) -> Floats:
    """(rings, around, 3) points, with rounded ends. `deep` is the direction of depth; `square` boxes the section."""
    first, last, table = np.array(start, float), np.array(end, float), np.array(sections, float)
    span = float(rotations.length(last - first))
    rings, around = (30, 28) if span > 0.15 else (14, 18) if table[:, 1].max() > 0.015 else (10, 10)
    shares = (1 - np.cos(np.linspace(0, np.pi, rings))) / 2
    width, depth, shift = PchipInterpolator(table[:, 0], table[:, 1:])(shares).T
    caps = np.minimum(table[[0, -1], 1:3].min(axis=1) / span, 0.5)
    into_cap = np.maximum(np.maximum(1 - shares / caps[0], 1 - (1 - shares) / caps[1]), 0)
    rounding = np.sqrt(1 - np.minimum(into_cap, 1) ** 2)[:, None]
    turn = np.linspace(0, 2 * np.pi, around, endpoint=False)
    boxy = power(power(np.cos(turn), 4) + power(np.sin(turn), 4), -square / 4)
    x, y = width[:, None] * rounding * boxy * np.cos(turn), depth[:, None] * rounding * boxy * np.sin(turn)
    local = np.stack(np.broadcast_arrays(x, y + shift[:, None], span * shares[:, None]), axis=-1)
    return first + local @ rotations.from_axes(last - first, np.array(deep, float)).T


def ball(centre: ArrayLike, radius: float) -> Floats:
    rise = np.array([0, 0, radius])
    return loft(np.subtract(centre, rise), np.add(centre, rise), [(0, radius, radius, 0), (1, radius, radius, 0)])


@dataclass
class Shells:
    """Collects shells into one mesh."""

    vertices: list[Any] = field(default_factory=list)
    faces: list[list[int]] = field(default_factory=list)
    materials: list[int] = field(default_factory=list)

    def add(self, grid: Floats, material: int) -> range:
        """Add a loft, whose first and last rings are points. Gives the numbers of its vertices."""
        first, (rings, around) = len(self.vertices), grid.shape[:2]
        self.vertices += [grid[0, 0], *grid[1:-1].reshape(-1, 3), grid[-1, 0]]
        ids = (
            np.clip(np.arange(-around, (rings - 1) * around) + 1, 0, (rings - 2) * around + 1).reshape(rings, around)
            + first
        )
        onward = np.roll(ids, -1, axis=1)
        quads = np.stack([ids[:-1], onward[:-1], onward[1:], ids[1:]], axis=-1).reshape(-1, 4).tolist()
        self.faces += [list(dict.fromkeys(quad)) for quad in quads]
        self.materials += [material] * len(quads)
        return range(first, len(self.vertices))

    def mesh(self, name: str, materials: Sequence[Any], scale: float) -> Any:
        data = bpy.data.meshes.new(name)
        data.from_pydata((scale * np.array(self.vertices)).tolist(), [], self.faces)
        data.polygons.foreach_set("material_index", self.materials)
        data.shade_smooth()
        for item in materials:
            data.materials.append(item)
        return data


def material(name: str, colour: tuple[float, float, float], roughness: float = 0.55) -> Any:
    """One that looks alike in the solid view and in a render."""
    made: Any = bpy.data.materials.new(name)
    made.diffuse_color, made.roughness = (*colour, 1), roughness
    shader = next(node for node in node_tree(made).nodes if node.type == "BSDF_PRINCIPLED")
    shader.inputs["Base Color"].default_value, shader.inputs["Roughness"].default_value = (
        (*colour, 1),
        roughness,
    )
    return made


def node_tree(owner: Any) -> Any:
    if owner.node_tree is None:  # Blender 5 gives every material and world one
        owner.use_nodes = True
    return owner.node_tree
