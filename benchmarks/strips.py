"""Draw strips of a skinned character's poses from its joint frames, without a render engine or scenery."""

from dataclasses import dataclass
from typing import Any

import judge
import numpy as np
from PIL import Image, ImageDraw

from waypose.addon.scene.rig import read_pose, read_rig
from waypose.planners.geometry import rotations

TILE = 130, 190  # pixels
SPAN = 2.05  # metres in an adult that a tile is high
OVERSAMPLING = 2
COLOUR = np.array([225, 205, 185])


@dataclass(frozen=True, eq=False)
class Puppet:
    """A character's skin, bound to its joints."""

    vertices: np.ndarray  # (vertices, 4), in the pose that `unbind` undoes
    triangles: np.ndarray
    weights: np.ndarray  # (vertices, joints)
    unbind: np.ndarray  # (joints, 3, 4)
    size: float

    @classmethod
    def of(cls, armature: Any) -> "Puppet":
        """Read an armature that stands in its rest pose, and whose skins have no modifier that adds vertices."""
        rig, skins = read_rig(armature), judge.skins(armature)
        skeleton, parts, count = rig.humanoid.skeleton, [], 0
        for skin in skins:
            vertices, triangles = judge.geometry([skin])
            joints = [rig.joint_of_bone[rig.index[group.name]] for group in skin.vertex_groups]
            weights = judge.vertex_weights(skin) @ np.eye(len(skeleton.names))[np.maximum(joints, 0)]
            parts.append((vertices, triangles + count, weights / weights.sum(axis=1, keepdims=True)))
            count += len(vertices)
        vertices, triangles, weights = map(np.vstack, zip(*parts, strict=True))
        unbind = rotations.inverse(rig.frames(read_pose(armature)))
        return cls(np.column_stack([vertices, np.ones(count)]), triangles, weights, unbind, skeleton.size)

    def strip(self, poses: np.ndarray, yaw: float) -> Image.Image:
        """Draw some poses in a row. At a `yaw` of 0 the middle one faces the camera, and at 90 degrees the right."""
        left = poses[len(poses) // 2, 0, :, 0]
        angle = np.arctan2(left[1], left[0]) - np.radians(yaw)
        view = np.array([(np.cos(angle), np.sin(angle), 0), (0, 0, -1), (-np.sin(angle), np.cos(angle), 0)])
        found = Image.new("RGB", (TILE[0] * len(poses), TILE[1]), "white")
        for number, pose in enumerate(poses):
            found.paste(self._tile(pose, view), (number * TILE[0], 0))
        return found

    def _tile(self, pose: np.ndarray, view: np.ndarray) -> Image.Image:
        """Paint one pose's triangles from the back to the front. `view` has the rows right, down and away."""
        moves = (self.weights @ rotations.compose(pose, self.unbind).reshape(-1, 12)).reshape(-1, 3, 4)
        points = np.einsum("nij,nj->ni", moves, self.vertices) @ view.T / self.size
        points -= ((points[:, 0].min() + points[:, 0].max()) / 2, 0.06, points[:, 2].mean())
        corners = points[self.triangles]
        normals = rotations.unit(np.cross(corners[:, 1] - corners[:, 0], corners[:, 2] - corners[:, 0]))
        depths = corners[..., 2].mean(axis=1)
        light = (0.3 + 0.7 * np.abs(normals @ (0.33, 0.5, 0.8))) * np.clip(0.9 - depths, 0.55, 1)
        order = np.argsort(-depths)
        order = order[normals[order, 2] < 0.2]
        width, height = np.multiply(TILE, OVERSAMPLING).tolist()
        tile = Image.new("RGB", (width, height), "white")
        draw, ground = ImageDraw.Draw(tile), height * (1 - 0.06 / SPAN)
        draw.line([(0, ground), (width, ground)], fill="silver")
        pixels = (corners[order, :, :2] * height / SPAN + (width / 2, height)).reshape(-1, 6)
        for polygon, colour in zip(pixels.tolist(), np.outer(light[order], COLOUR).astype(int).tolist(), strict=True):
            draw.polygon(polygon, fill=tuple(colour))
        return tile.resize(TILE, Image.Resampling.LANCZOS)


def stacked(rows: list[tuple[str, Image.Image]]) -> Image.Image:
    """Return strips one under the other, each with its label."""
    sheet = Image.new("RGB", (max(row.width for _, row in rows), TILE[1] * len(rows)), "white")
    for number, (label, row) in enumerate(rows):
        sheet.paste(row, (0, number * TILE[1]))
        ImageDraw.Draw(sheet).text((3, number * TILE[1] + 2), label, fill="black")
    return sheet
