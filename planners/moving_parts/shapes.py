"""Measure the shape of a part: its oriented box, the points of its surface, and the handles that stand out of it."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np
from scipy.cluster.hierarchy import fclusterdata

from ..arrays import Bools, Floats
from ..geometry import rotations
from ..geometry.rotations import Z, cross, length, unit
from ..repeatable import arctan2

THROUGH = np.array([0, 0, 1.0])  # a panel's third axis, in its own space
PARALLEL = 0.95  # the cosine above which a face counts as square to an axis (tuned)
FACE_SHARE = 0.08  # share of a panel's area that may lie outside its two faces, as handles do (tuned)
PLAY = 0.005  # metres within which two surfaces count as level with each other (tuned)
LEAST_PROUD = 0.012  # metres by which a handle stands out of its face (tuned)
HANDLE_SAMPLES = 300  # points by which the handles of one face are told apart (tuned)
HANDLE_GAP = 0.05  # metres between two handles (tuned)
BROADEST_HANDLE = 0.2  # metres across its shorter side; anything broader is a moulding (tuned)
EDGE_FITTING = 0.018  # metres from an edge, within which a fitting is a hinge or a stop (tuned)
SHORTEST_BAR = 0.06  # metres; a shorter handle is a knob (tuned)


@dataclass(frozen=True, eq=False)
class OrientedBox:
    """A box with axes of its own. A panel's axes run across it, up or along it, and through it."""

    axes: Floats  # (3, 3): unit vectors as rows
    bounds: Floats  # (2, 3) along them

    @classmethod
    def round(cls, points: Floats, axes: Floats) -> "OrientedBox":
        """Return the box with some axes that holds some points."""
        local = points.reshape(-1, 3) @ axes.T
        return cls(axes, np.array([local.min(axis=0), local.max(axis=0)]))

    @cached_property
    def sizes(self) -> Floats:
        return np.asarray(self.bounds[1] - self.bounds[0])

    @cached_property
    def centre(self) -> Floats:
        return np.asarray(self.bounds.mean(axis=0) @ self.axes)

    @property
    def is_upright(self) -> bool:
        return bool(self.axes[1, 2] > PARALLEL)

    def at(self, signs: object, beyond: object = 0.0) -> Floats:
        """Return the points at (..., 3) shares of the way from the centre to the faces, and some metres beyond."""
        return np.asarray(self.centre + (np.asarray(signs) * self.sizes / 2 + np.asarray(beyond)) @ self.axes)

    def offsets(self, points: Floats) -> Floats:
        """Return points relative to the centre, along the axes."""
        return np.asarray((points - self.centre) @ self.axes.T)

    def excess(self, points: Floats) -> Floats:
        """Return the (..., 3) metres by which points are outside the box along each axis. Inside, they are negative."""
        return np.asarray(np.abs(self.offsets(points)) - self.sizes / 2)

    def distances(self, points: Floats) -> Floats:
        """Return the signed distances of points from the box."""
        excess = self.excess(points)
        deepest = np.maximum(np.maximum(excess[..., 0], excess[..., 1]), excess[..., 2])
        return np.asarray(length(np.maximum(excess, 0)) + np.minimum(deepest, 0))

    def moved(self, move: Floats) -> "OrientedBox":
        """Return the box after a (3, 4) rigid move."""
        axes = self.axes @ move[:, :3].T
        return OrientedBox(axes, self.bounds + axes @ move[:, 3])

    def between(self, back: float, front: float) -> "OrientedBox":
        """Return the box with other bounds along its last axis."""
        return replace(self, bounds=np.column_stack([self.bounds[:, :2], (back, front)]))

    def facing(self, sign: float) -> "OrientedBox":
        """Return the box with its last axis reversed if `sign` is negative."""
        signs = np.array([1, 1, sign])
        return replace(self, axes=self.axes * signs[:, None], bounds=np.sort(self.bounds * signs, axis=0))


class PanelHandle(NamedTuple):
    """A knob, a lever or a bar on one face of a panel."""

    point: Floats  # the middle of what is held
    sign: float  # of its face, along the panel's last axis
    bar: Floats | None  # the direction in which it runs, unless it is a knob
    box: OrientedBox


def area_vectors(triangles: Floats) -> Floats:
    """Return the normals of (n, 3, 3) triangles, each as long as its triangle's area."""
    return cross(triangles[:, 1] - triangles[:, 0], triangles[:, 2] - triangles[:, 0]) / 2


def surface_points(triangles: Floats, count: int) -> Floats:
    """Return points that are scattered evenly over (n, 3, 3) triangles. They are the same on every call."""
    rng, areas = np.random.default_rng(0), length(area_vectors(triangles)).cumsum()
    chosen = np.searchsorted(areas, (np.arange(count) + 0.5) / count * areas[-1])
    return np.asarray(np.einsum("nc,ncd->nd", rng.dirichlet(np.ones(3), count), triangles[chosen]))


def wall_angle(triangles: Floats) -> float:
    """Return the radians about Z, modulo a quarter turn, at which most of some triangles' upright area lies."""
    vectors = area_vectors(triangles)
    weights, angles = length(vectors[:, :2]), 4 * arctan2(vectors[:, 1], vectors[:, 0])
    commonest = np.bincount(np.rint(np.degrees(angles) / 4).astype(int) % 90, weights, 90).argmax()
    weights = weights * (np.cos(angles - 4 * np.radians(commonest)) > np.cos(np.radians(6)))
    return float(arctan2(weights @ np.sin(angles), weights @ np.cos(angles)) / 4)


def upright_box(triangles: Floats) -> OrientedBox:
    """Return the box round some triangles whose second axis is Z, and whose sides lie as most of theirs do."""
    angle = wall_angle(triangles)
    across = np.array([np.cos(angle), np.sin(angle), 0])
    return OrientedBox.round(triangles, np.array([across, Z, cross(across, Z)]))


def panel_of(triangles: Floats, normal: Floats | None = None) -> OrientedBox:
    """Return the box of the flat body of some triangles, without what stands out of its faces.

    Unless its `normal` is given, the panel is upright or level, and faces as most of the surface does.
    """
    vectors = area_vectors(triangles)
    if normal is None:
        axes = upright_box(triangles).axes
        axes = axes[[(2, 1, 0), (0, 2, 1), (0, 1, 2)][int(np.abs(vectors @ axes.T).sum(axis=0).argmax())], :]
    else:
        along = unit(rotations.reject(Z if abs(normal[2]) < PARALLEL else upright_box(triangles).axes[0], normal))
        axes = np.array([cross(along, normal), along, normal])
    areas, offsets = np.abs(vectors @ axes[2]), triangles @ axes[2]
    order = np.argsort(offsets[:, 0], kind="stable")
    totals = (areas * (areas >= PARALLEL * length(vectors)))[order].cumsum()
    faces = offsets[order[np.searchsorted(totals, totals[-1] * np.array([FACE_SHARE, 1 - FACE_SHARE]))], 0]
    return OrientedBox.round(triangles[(offsets > faces[0] - PLAY) & (offsets < faces[1] + PLAY)], axes).between(*faces)


def handles_on(panel: OrientedBox, triangles: Floats) -> list[PanelHandle]:
    """Return the handles among some triangles that stand out of either face of a panel."""
    found, heights = [], panel.offsets(triangles)[..., 2]
    for sign in (1.0, -1.0):
        is_proud: Bools = (sign * heights).max(axis=1) > panel.sizes[2] / 2 + LEAST_PROUD
        points = surface_points(triangles[is_proud], HANDLE_SAMPLES) if is_proud.any() else np.empty((0, 3))
        points = points[sign * panel.offsets(points)[:, 2] > panel.sizes[2] / 2 + PLAY]
        labels = fclusterdata(points, HANDLE_GAP, "distance") if len(points) > 1 else np.zeros(0)
        for label in np.unique(labels):
            box = OrientedBox.round(own := points[labels == label], panel.axes)
            rises = panel.excess(own)[:, 2]
            held = OrientedBox.round(own[rises >= 0.6 * rises.max()], panel.axes)
            if box.sizes[:2].min() < BROADEST_HANDLE and panel.excess(held.centre)[:2].max() < -EDGE_FITTING:
                is_bar = held.sizes[:2].max() > max(SHORTEST_BAR, 2 * held.sizes[:2].min())
                bar = panel.axes[held.sizes[:2].argmax()] if is_bar else None
                found.append(PanelHandle(held.centre, sign, bar, box))
    return found
