"""Read a prop, and the grip in which a character holds it, in the planners' terms."""

from collections.abc import Sequence
from dataclasses import replace
from functools import lru_cache
from typing import NamedTuple

import bpy
import numpy as np
from bpy.types import Object

from ...planners.arrays import Floats
from ...planners.body.body import Body
from ...planners.body.prop import Prop
from ...planners.body.skeleton import Skeleton
from ...planners.body.solid import Solid
from ...planners.geometry import rotations
from ...planners.geometry.world import Mesh
from ...planners.props.grips import Grip, HandGrip
from ..animation import curves
from ..animation.movers import AnimationDetector
from ..stored import holds, lookup, records, settings
from ..stored.holds import Hold
from ..stored.motion_records import GraspRecord, HandRecord
from . import obstacles, playback, skins
from .rig import Rig
from .skin_pieces import without_noise

SMALLEST = 0.004  # metres across: a smaller prop is taken for a mistake in its scale (tuned)
LARGEST = 12.0  # metres across: so is a larger one (tuned)
LEAST_DETERMINANT = 1e-24  # a prop whose matrix has a smaller one is scaled to nothing
REMEMBERED_SOLIDS = 64  # shapes that are kept from one request to the next (tuned)


def checked(value: object, characters: list[Object], frame: int) -> Object:
    """Return the prop that a value is or names, or refuse it if some characters cannot take it from a frame on."""
    obj = lookup.scene_object(value, "prop")
    name = obj.name
    if obj.type == "ARMATURE" or lookup.deformer(obj) or any(part.type == "ARMATURE" for part in holds.parts(obj)):
        raise lookup.bad(f"'{name}' is a character or is skinned to one. Choose a rigid object as the prop.")
    if wearer := next((character for character in characters if obj in skins.attachments(character)), None):
        raise lookup.bad(f"'{name}' is attached to '{wearer.name}'. Clear its parent or its constraint first.")
    lookup.require_keyable(obj)
    for hold in (hold for character in characters for hold in holds.at(character, frame)):
        if obj in holds.parts(hold.prop) or hold.prop in holds.parts(obj):
            raise lookup.bad(f"'{hold.character.name}' already holds '{hold.prop.name}'. Put it down first.")
        if obj in hold.parts:
            raise lookup.bad(
                f"'{name}' lies on '{hold.prop.name}', which '{hold.character.name}' holds. Put that down first."
            )
    require_unclaimed(obj, characters, frame)
    return obj


def require_unclaimed(obj: Object, characters: list[Object], frame: int) -> None:
    """Refuse an object that a character other than these holds after a frame, or for which Show Before is on."""
    if any(settings.of(own).set_aside for own in holds.keyed(obj)):
        raise lookup.bad(f"'{obj.name}' shows its animation from before a repair. Switch Show Before off first.")
    for hold in holds.by_others(characters[0] if characters else None, obj):
        if hold.release > frame and hold.character not in characters:
            until = "and never puts it down" if np.isinf(hold.release) else f"until frame {hold.release:.0f}"
            raise lookup.bad(
                f"'{hold.character.name}' has '{obj.name}' from frame {hold.grasp} {until}. "
                "Start after it has been put down, or clear that character's motion."
            )


def read_prop(obj: Object, rig: Rig, hold: Hold | None = None, riders: Sequence[Object] = ()) -> Prop:
    """Return a prop as it is on the current frame, with its children and its riders.

    If it is being held, `hold` gives the riders and the rotation in which it lay before.
    """
    matrix = rig.to_plan @ np.array(obj.evaluated_get(bpy.context.evaluated_depsgraph_get()).matrix_world, float)
    if not np.isfinite(matrix).all() or abs(np.linalg.det(matrix)) < LEAST_DETERMINANT:
        raise lookup.bad(f"'{obj.name}' has a scale of zero, or a transform that is not a number.")
    frame = rotations.frame(rotations.nearest_rotation(matrix * np.sign(np.linalg.det(matrix))), matrix[:3, 3])
    if (solid := read_solid(holds.parts(obj), frame, rig.to_plan)) is None:
        raise lookup.bad(f"'{obj.name}' has no visible faces to hold. Choose a mesh, or an empty with meshes under it.")
    across = np.ptp(solid.mesh.vertices, axis=0).max()
    size = rig.humanoid.skeleton.size
    if not SMALLEST * min(size, 1) < across < LARGEST * max(size, 1):
        raise lookup.bad(
            f"'{obj.name}' is {across:.3g} m across, which nobody can pick up. Check its scale and the units."
        )
    rest = frame[:, :3] if hold is None else rotations.nearest_rotation(np.reshape(hold.record.rest, (3, 3)))
    prop = Prop(obj.name, solid, frame, rest, settings.mass_of(obj), settings.of(obj).upright)
    return _with_riders(prop, obj, riders if hold is None else hold.riders or (), rig)


def _with_riders(prop: Prop, obj: Object, riders: Sequence[Object], rig: Rig) -> Prop:
    """Return a prop as one solid with its riders. It then has their mass too, and must stay upright."""
    mass, shown = prop.mass, []
    for rider in riders:
        if solid := read_solid(holds.parts(rider), prop.frame, rig.to_plan):
            mass += replace(prop, solid=solid, given_mass=settings.mass_of(rider)).mass
            shown.append(rider)
    if not shown:
        return prop
    whole = read_solid([part for one in (obj, *shown) for part in holds.parts(one)], prop.frame, rig.to_plan)
    names = tuple(rider.name for rider in shown)
    return replace(prop, solid=whole or prop.solid, given_mass=mass, stays_upright=True, riders=names, own=prop.solid)


def names_in(prop: Prop) -> list[str]:
    """Return the names of all the objects that a prop stands for: itself, its riders and their children."""
    objects = bpy.context.scene.objects
    return [part.name for name in (prop.name, *prop.riders) for part in holds.parts(objects[name])]


def read_solid(parts: list[Object], frame: Floats, to_plan: Floats) -> Solid | None:
    """Return the shape that some objects show now, in a (3, 4) frame, or None if they show none.

    Their places in that frame are rounded, so that the same solid is returned wherever it has been carried.
    """
    inward = rotations.to_4x4(rotations.inverse(frame))
    places = [(piece.mesh, inward @ piece.matrix) for piece in obstacles.pieces_of(parts, to_plan)]
    rounded = tuple(
        _RoundedPiece(mesh, without_noise(place * (1, 1, 1, 0)).tobytes(), tuple(place[:3, 3].round(4)))
        for mesh, place in places
    )
    return _solid(rounded) if places else None


class _RoundedPiece(NamedTuple):
    """One mesh of a solid and its place in that solid, in a form that can be hashed."""

    mesh: Mesh
    linear: bytes  # a (4, 4) matrix without its translation
    translation: tuple[float, ...]


@lru_cache(REMEMBERED_SOLIDS)
def _solid(pieces: tuple[_RoundedPiece, ...]) -> Solid:
    parts = [
        Mesh(rotations.rotate(np.frombuffer(linear).reshape(4, 4), mesh.vertices) + translation, mesh.faces)
        for mesh, linear, translation in pieces
    ]
    return Solid(Mesh.joined(parts))


def moves_of(place: lookup.ScenePlace, rig: Rig, start: int, count: int) -> Floats:
    """Return the (count, 3, 4) rigid moves of a place since the frame `start`, in the planners' space.

    The scene may be left on another frame.
    """
    if isinstance(place, tuple):
        return np.tile(np.eye(4)[:3], (count, 1, 1))
    path = rig.to_plan @ playback.path_of(place, start + np.arange(float(count)))
    moves = path @ rotations.affine_inverse(path[0])
    if not np.isfinite(moves).all():
        raise lookup.bad(f"The transform of '{place.name}' is not a number on some frames.")
    return rotations.nearest_rigid(moves, path[0, :3, 3])


def grasp_record(body: Body, prop: Prop, grip: Grip, frame: int, carriers: int = 1) -> GraspRecord:
    """Return the record of a grasp, with what the pose cannot tell: how the prop lay, and how each hand lets go."""
    hands = {}
    for side, hand_grip in grip.hand_grips.items():
        fist = None
        if side in body.geared:
            fist = body.bare.skeleton.finger_shapes[0, body.skeleton.hand_joints(side)[1:]].round(4).tolist()
        hands[side] = HandRecord(hand_grip.opened.round(4).tolist(), hand_grip.retreat.round(4).tolist(), fist)
    token = f"{prop.name}@{frame}"
    rest = prop.rest.ravel().round(7).tolist()
    return GraspRecord(frame, token, prop.name, carriers, grip.kind, rest, hands, list(prop.riders) or None)


def grip_of(hold: Hold, prop: Prop, skeleton: Skeleton, frames: Floats) -> Grip:
    """Return the grip of a hold, from its record and the (joints, 3, 4) frames of a pose in which the prop is held."""
    hand_grips = {}
    for side in hold.sides:
        stored = hold.record.hands[side]
        closed = skeleton.digit_angles(frames, side)
        opened = np.reshape(stored.opened, (-1, 3))
        frame = rotations.compose(rotations.inverse(prop.frame), frames[skeleton.index[f"hand.{side}"]])
        hand_grips[side] = HandGrip(
            frame, closed, opened if opened.shape == closed.shape else closed, np.array(stored.retreat)
        )
    return Grip(hold.record.grip, hand_grips, 0.0)


def _resumes_after(obj: Object, frame: int) -> bool:
    """Tell whether the user's own keys go on playing in an object's take after a frame."""
    has_resumed = records.record_of(records.take_of(obj)).resumed is not None
    return has_resumed and any(curve.range()[1] > frame for curve in curves.active_curves(obj))


def stationary_after(character: Object, frame: int) -> set[Object]:
    """Return the props that have takes, and yet will stand still once a character is planned anew from a frame.

    Their later keys belong to motions of that character which the new plan replaces. Their children are included,
    unless those are animated themselves.
    """
    found = set()
    detector = AnimationDetector()
    held = holds.of(character)
    for prop in holds.handled():
        was_put_down = any(hold.prop == prop and hold.release <= frame for hold in held)
        others = holds.by_others(character, prop)
        original = records.take_of(holds.keyed(prop)[0]).get(records.ORIGINAL)
        has_ended = was_put_down or others or original is None or original.curve_frame_range[1] <= frame
        is_moved = _is_moved_without_hands(prop, frame, detector)
        if has_ended and not is_moved and all(hold.release <= frame for hold in others):
            found |= {part for part in holds.parts(prop) if part == prop or not detector.changes_by_itself(part)}
    return found


def _is_moved_without_hands(prop: Object, frame: int, detector: AnimationDetector) -> bool:
    """Tell whether a parent, a strip, a constraint, a planned move or resumed keys may move a prop after a frame."""
    return bool(
        (prop.parent and detector.may_change(prop.parent))
        or curves.playing_strips(prop)
        or not all(map(holds.is_ours, prop.constraints))
        or any(motion.end > frame for motion in records.motions(prop) if motion.token is None)
        or any(_resumes_after(obj, frame) for obj in holds.keyed(prop))
    )
