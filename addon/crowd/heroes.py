"""Whatever moves by its own keys, as discs that a crowd gives way to."""

from collections.abc import Collection
from dataclasses import dataclass
from typing import Any

import bpy
import numpy as np

from ...planners.arrays import Floats
from ...planners.crowd.tracks import Tracks
from ...planners.errors import PlanError
from ...planners.repeatable import cbrt
from .. import curves, forward, lookup, playback, skins, timeline
from ..movers import Restlessness
from ..obstacles import Selection
from ..rig import Rig, evaluated, read_rig
from . import copies, stored_tracks
from .roster import NUMBER

RADIUS = 0.3  # metres in an adult; a hero's arms and stride are its own, so it gets more room than an agent
BONES = ("thigh.L", "thigh.R", "foot.L", "foot.R")
ANKLE = 0.08


@dataclass(frozen=True, eq=False)
class Hero:
    armature: Any
    parts: list[Any]
    bones: list[int]
    size: float


def heroes_in(selection: Selection) -> list[Hero]:
    """The humanoids that move and are seen. Those that stand still are scenery, and other armatures are movers."""
    restlessness, found, known = Restlessness(), [], dict[Any, Rig]()
    armatures: list[Any] = [obj for obj in bpy.context.scene.objects if obj.type == "ARMATURE"]
    for armature in armatures:
        if not restlessness.may_change(armature) or armature.hide_viewport:
            continue
        parts = list(skins.attachments(armature))
        if not any(
            selection.admits(p) and (p.visible_get() or copies.hiding_curve(p)) for p in parts if p.type == "MESH"
        ):
            continue
        key = armature.data if NUMBER in armature else armature  # reading a skin is slow, and agents share theirs
        try:
            rig = known[key] = known.get(key) or read_rig(armature)
        except PlanError:
            continue
        scale = cbrt(abs(np.linalg.det(rig.to_plan @ np.array(armature.matrix_world)) / np.linalg.det(rig.placement)))
        bones = [rig.index[rig.figure.roles[role]] for role in BONES]
        found.append(Hero(armature, parts, bones, float(scale * rig.figure.skeleton.size)))
    return found


def tracks_of(heroes: list[Hero], start: float, frames: Floats) -> Tracks:
    """On some frames, which are a tick apart. May leave the scene on another frame."""
    joints = np.empty((len(frames), len(heroes), len(BONES), 3))
    stepped = [number for number, hero in enumerate(heroes) if not forward.is_plain(hero.armature)]
    for number, hero in enumerate(heroes):
        if number not in stepped:
            worlds, poses = playback.world_poses(hero.armature, frames)
            joints[:, number] = (worlds[:, None] @ poses[:, hero.bones])[..., :3, 3]
    for row, frame in zip(joints, frames.tolist() if stepped else (), strict=False):
        timeline.refresh(frame)
        for number in stepped:
            shown = evaluated(heroes[number].armature)
            row[number] = [shown.matrix_world @ shown.pose.bones[bone].head for bone in heroes[number].bones]
    sizes, places = np.array([hero.size for hero in heroes]), timeline.unit() * joints[:, :, :2].mean(axis=2)
    places[..., 2] = timeline.unit() * joints[:, :, 2:, 2].min(axis=2) - ANKLE * sizes
    for number, hero in enumerate(heroes):
        hiding = [copies.hiding_curve(part) for part in hero.parts if lookup.deformer(part)]
        if hiding and all(hiding):
            places[np.all([curves.values_at(curve, frames) > 0.5 for curve in hiding], axis=0), number] = np.nan
    return Tracks(start, places, np.zeros(places.shape[:2]), RADIUS * sizes)


def instanced(crowds: Collection[Any], start: float, frames: Floats) -> Tracks:
    """The walkers of other crowds that have no armature."""
    found = Tracks.none(start, len(frames))
    for holder in filter(None, map(stored_tracks.holder_of, crowds)):
        if holder.visible_get():
            stored = stored_tracks.read(holder)
            own = stored.tracks.only(stored.looks >= 0)
            ticks = np.rint(stored.ticks_at(frames)).astype(int)
            found = found.beside(Tracks(start, own.places[ticks], own.yaws[ticks], own.radii))
    return found
