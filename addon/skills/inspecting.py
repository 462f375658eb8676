"""The requests that show what Waypose makes of a character. They change nothing."""

from collections.abc import Iterable

from ...planners.manipulation.planning_scene import starting_space
from ...shots.option_types import Thing
from .. import jobs
from ..scene.capture import capture, selection_for
from ..scene.model import Model, View
from ..scene.rig import read_rig
from ..stored import lookup
from .context import in_world_terms


def bone_map(character: Thing) -> dict[str, str]:
    """Return the name of the bone that has each role."""
    return read_rig(lookup.character(character)).humanoid.roles


def model(character: Thing, obstacles: Thing | None, exclude: Iterable[Thing]) -> jobs.Request[Model]:
    """Return a character's configuration space on the current frame."""
    armature = lookup.character(character)
    captured = capture(armature, selection_for(armature, obstacles, exclude), 0)
    yield jobs.load_kernels
    with in_world_terms(captured.rig):
        space = yield lambda progress: starting_space(captured.planning_scene(progress), progress)
    return Model(space, captured.world.static, captured.rig)


def view(character: Thing) -> jobs.Request[View]:
    """Return what the overlay draws of a capture. Unlike `model`, it takes a character that is stuck in something."""
    armature = lookup.character(character)
    captured = capture(armature, selection_for(armature, None, ()), 0)
    yield jobs.load_kernels
    scene = yield captured.planning_scene
    tree = yield lambda _: captured.world.static.tree
    return View(captured.rig, scene.body, tree)
