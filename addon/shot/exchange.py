"""Export the shot list to a shot file, and import one."""

import json
import os
from dataclasses import replace
from pathlib import Path
from typing import Any

import bpy
from bpy.types import Object

from ...shots import files
from ...shots.crowds import CrowdPlan
from ...shots.files import ShotFile
from ...shots.paths import relative
from ...shots.steps import Step
from ...shots.traits import Performer
from ...shots.values import hint
from ..animation import timeline
from ..stored import crowd_properties, lookup, roster, settings
from . import editing, storage


def path_of(value: object, what: str = "shot file") -> Path:
    """Return the absolute path that a user has given, which may be relative to the blend file. Refuses other values."""
    if not isinstance(value, str | os.PathLike) or not os.fspath(value):
        raise lookup.bad(f"The {what} must be given by its path, not as {value!r}.")
    return Path(bpy.path.abspath(os.fspath(value))).absolute()


def export(path: Path) -> None:
    """Write the shot list to a shot file.

    Whatever the list does not store, such as the outputs, is written as it was in the last file that was imported.
    """
    stored, obstacles = storage.shot(), settings.of(bpy.context.scene).obstacles
    if path.suffix.lower() != ".toml":
        raise lookup.bad(f"A shot file's name ends with .toml, and '{path.name}' does not.")
    rest = files.from_document(json.loads(stored.file)) if stored.file else ShotFile({})
    if bpy.data.filepath:
        rest = replace(rest, scene=relative(Path(bpy.data.filepath), path.parent), sample=None)
    elif rest.scene:
        rest = replace(rest, scene=relative(Path(rest.scene), path.parent))
    shot = replace(
        rest,
        characters={
            performer.name: tuple(one.step for one in listed_steps)
            for performer, listed_steps in storage.cast().items()
        },
        fps=rest.fps and round(1 / timeline.interval(), 3),
        seed=stored.seed,
        obstacles=obstacles.name if obstacles else None,
        crowds=tuple(map(roster.plan_of, roster.in_scene())) or rest.crowds,
    )
    try:
        files.write(files.with_paths(shot, lambda name: relative(path_of(name), path.parent)), path)
    except OSError as error:
        raise lookup.bad(f"Cannot write '{path}': {error.strerror}.") from None


def replace_shot(shot: ShotFile, folder: Path | None) -> None:
    """Replace the shot list by a file's, and show the file's first crowd in the panel. No keys are changed.

    `folder` is the one that the file's paths are relative to.
    """
    lists: dict[Object, list[Step]] = {}
    for name, steps in shot.characters.items():
        named = lookup.loosely_named(name, "character")
        is_moved = any(step.skill.performer is Performer.OBJECT for step in steps)
        may_be_object = bool(steps) and all(step.skill.suits_objects() for step in steps)
        if (performer := lookup.movable(named) if is_moved else lookup.performer(named, may_be_object)) in lists:
            raise lookup.bad(f"'{performer.name}' is listed twice. Put all of its steps in one list.")
        lists[performer] = []
        for number, step in enumerate(steps, 1):
            with files.within(f"{name}, step {number}"):
                lists[performer].append(storage.resolved(step))
    collections = {name.casefold(): name for name in bpy.data.collections.keys()}  # noqa: SIM118
    obstacles = shot.obstacles and (
        bpy.data.collections.get(shot.obstacles) or collections.get(shot.obstacles.casefold())
    )
    if shot.obstacles and not obstacles:
        raise lookup.bad(f"There is no collection '{shot.obstacles}'.{hint(shot.obstacles, collections.values())}")
    crowds = crowds_of(shot)
    editing.set_cast(lists)
    for crowd in crowds[:1]:
        crowd_properties.show(settings.of(bpy.context.scene).crowd, crowd)
    settings.of(bpy.context.scene).obstacles = lookup.collection(obstacles) if obstacles else None
    scene = (folder / shot.scene.replace("\\", "/")).as_posix() if folder and shot.scene else None
    storage.shot().seed = shot.seed
    storage.shot().file = json.dumps(files.to_document(replace(shot, characters={}, scene=scene)))


def crowds_of(shot: ShotFile) -> list[CrowdPlan]:
    """Return a file's crowds with the names that their objects have in the scene. Refuses an object that is missing."""

    def resolved(value: object, what: str) -> Any:
        obj = lookup.loosely_named(value, what) if isinstance(value, str) else None
        return value if obj is None else (lookup.character(obj) if what == "characters" else obj).name

    found = []
    for number, crowd in enumerate(shot.crowds, 1):
        with files.within(f"Crowd {number}"):
            found.append(crowd.mapped(resolved))
    return found
