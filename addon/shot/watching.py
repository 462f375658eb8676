"""Keep the steps' states fresh for the sidebar. They are worked out once the user pauses, never while drawing."""

from contextlib import suppress

import bpy

from ...planners.errors import PlanError
from .. import notes
from ..stored import keyed_steps, records, settings
from . import storage

PAUSE = 0.25  # seconds without a change after which the states are worked out again (tuned)
KEY_TOOLS = ("TRANSFORM_OT", "GRAPH_OT", "POSE_OT")  # keys that these are dragging may yet be put back
EVENTS = ("depsgraph_update_post", "load_post", "undo_post", "redo_post")


def refresh() -> float | None:
    """Work out the steps' states, and redraw the viewports.

    This is a timer's function. While a job runs, the animation plays or keys are dragged, it returns the seconds until
    it should be called again.
    """
    context = bpy.context
    if notes.current.progress or any(window.screen.is_animation_playing for window in context.window_manager.windows):
        return PAUSE
    running = (operator for window in context.window_manager.windows for operator in window.modal_operators)
    if any(operator and operator.bl_idname.startswith(KEY_TOOLS) for operator in running):
        return PAUSE
    _catch_up()
    _follow_end()
    notes.current.steps, notes.current.new_keys = {}, {}
    if any(role.steps for role in settings.of(context.scene).shot.cast):
        from ..keying import passages
        from ..scene.fingerprint import SceneFingerprint
        from .status import ShotStatus

        try:
            notes.current.steps = {
                (step.character, step.number): step
                for step in ShotStatus(SceneFingerprint(is_quick=True)).summary().steps
            }
            notes.current.new_keys = {obj.name: passages.new_keys(obj) for obj in storage.cast()}
        except PlanError:  # the main panel says that a record is damaged
            return None
    for area in (area for window in context.window_manager.windows for area in window.screen.areas):
        if area.type in ("VIEW_3D", "DOPESHEET_EDITOR"):
            area.tag_redraw()
    return None


@bpy.app.handlers.persistent
def refresh_soon(*_: object) -> None:
    """Start the timer for `refresh` again, so that it runs once the changes have stopped."""
    _cancel()
    if not bpy.app.background:
        bpy.app.timers.register(refresh, first_interval=PAUSE)


@bpy.app.handlers.persistent
def upgrade(*_: object) -> None:
    """Bring the steps of a file that has just been opened up to the present format."""
    for role in (role for scene in bpy.data.scenes for role in settings.of(scene).shot.cast if role.character):
        with suppress(PlanError):  # the main panel says that a record is damaged
            keyed_steps.add_missing_rig_checksums(role.character)
            if (take := records.plannable(role.character)) and not take.get(records.WRITTEN):
                from .catching_up import start_measuring

                start_measuring(role.character)


def _catch_up() -> None:
    """Follow what the user has done to the keys of the shot, if there is one."""
    if any(role.steps for role in settings.of(bpy.context.scene).shot.cast):
        from .catching_up import catch_up

        with suppress(PlanError):  # the main panel says that a record is damaged
            catch_up()


def _follow_end() -> None:
    """Extend the cycles that takes have as keys, if the scene has been made longer."""
    scene = bpy.context.scene
    for obj in scene.objects:
        if (take := records.active(obj)) and take.use_frame_range and take.frame_end < scene.frame_end:
            from ..sequencing.resuming import extend_cycles

            with suppress(PlanError):  # the main panel says that a record is damaged
                extend_cycles(obj)


def _cancel() -> None:
    if bpy.app.timers.is_registered(refresh):
        bpy.app.timers.unregister(refresh)


def register() -> None:
    """Have the states follow every change of the scene, and files be upgraded as they are opened."""
    for event in EVENTS:
        getattr(bpy.app.handlers, event).append(refresh_soon)
    bpy.app.handlers.load_post.append(upgrade)
    refresh_soon()


def unregister() -> None:
    _cancel()
    bpy.app.handlers.load_post.remove(upgrade)
    for event in EVENTS:
        getattr(bpy.app.handlers, event).remove(refresh_soon)
