"""Pose and key a character as an animator would, with none of Waypose's own IK. Characters face -Y."""

import judge
import numpy as np
import scenes
from mathutils import Matrix, Vector

from waypose import api


class Poser:
    """An animator's handle on one character. Bones are named by role, and matrices and points are in the world."""

    def __init__(self, armature):
        self.armature = armature
        self.bones = {role: armature.pose.bones[name] for role, name in api.bone_map(armature).items()}
        self.standing = {role: self.matrix(role) for role in self.bones}

    def matrix(self, role):
        return self.armature.matrix_world @ self.bones[role].matrix

    def put(self, role, matrix):
        self.bones[role].matrix = self.armature.matrix_world.inverted() @ matrix
        scenes.update()

    def turn(self, role, axis, degrees):
        """Turn a bone about a world axis through its joint."""
        self._turn(role, Matrix.Rotation(np.radians(degrees), 4, axis))

    def _turn(self, role, rotation):
        pivot = Matrix.Translation(self.matrix(role).translation)
        self.put(role, pivot @ rotation @ pivot.inverted() @ self.matrix(role))

    def _aim(self, role, child, point):
        origin = self.matrix(role).translation
        arc = (self.matrix(child).translation - origin).rotation_difference(Vector(point) - origin)
        self._turn(role, arc.to_matrix().to_4x4())

    def _limb(self, roles, point, pole):
        root, middle, end = (self.matrix(role).translation for role in roles)
        a, b, line = (middle - root).length, (end - middle).length, Vector(point) - root
        span, line = min(line.length, a + b - 1e-5), line.normalized()
        along, out = (
            (a * a - b * b + span * span) / (2 * span),
            (Vector(pole) - Vector(pole).project(line)).normalized(),
        )
        self._aim(roles[0], roles[1], root + along * line + out * (a * a - along * along) ** 0.5)
        self._aim(roles[1], roles[2], point)

    def hand(self, side, point):
        """Put a wrist on a point, with the elbow down and back."""
        self._limb([f"{part}.{side}" for part in ("upper_arm", "forearm", "hand")], point, (0, 0.6, -1))

    def hang(self, *sides):
        """Let the arms on some sides hang."""
        for side in sides:
            shoulder = self.matrix(f"upper_arm.{side}").translation
            self.hand(side, shoulder + Vector((0.12 if side == "L" else -0.12, -0.05, -0.6)))

    def stand(self, hips=(0, 0, 0), left=(0, 0, 0), right=(0, 0, 0), turn=0):
        """Move the hips and each foot from where they first stood, and turn them all about the origin."""
        turned = Matrix.Rotation(np.radians(turn), 4, "Z")
        self.put("hips", Matrix.Translation(hips) @ turned @ self.standing["hips"])
        for side, shift in zip("LR", (left, right), strict=True):
            foot = Matrix.Translation(shift) @ turned @ self.standing[f"foot.{side}"]
            roles = [f"{part}.{side}" for part in ("thigh", "shin", "foot")]
            self._limb(roles, foot.translation, turned @ Vector((0, -1, 0)))
            self.put(roles[2], Matrix.Translation(self.matrix(roles[2]).translation - foot.translation) @ foot)

    def key(self, frame, bones=None):
        """Key some bones, or all of them as the Whole Character keying set does."""
        for bone in bones or self.armature.pose.bones:
            rotation = {"QUATERNION": "quaternion", "AXIS_ANGLE": "axis_angle"}.get(bone.rotation_mode, "euler")
            for name in ("location", f"rotation_{rotation}"):
                bone.keyframe_insert(name, frame=frame)
        judge.go(frame)
