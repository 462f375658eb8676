"""What the operators share: finding the character, reporting refusals, and running with a live window."""

from typing import TYPE_CHECKING, Any

import bpy
from bpy.props import StringProperty
from bpy.types import Context, Event

from ..addon import jobs, notes
from ..addon.shot import watching
from ..addon.sidebar import chosen_objects
from ..addon.stored.properties import Flags
from ..planners.errors import PlanError

TRANSIENT: Flags = {"options": {"SKIP_SAVE"}}  # one call's options must not leak into the next
HIDDEN: Flags = {"options": {"SKIP_SAVE", "HIDDEN"}}  # the same, and the redo panel does not show them
SLICE = 0.05  # seconds of work between two looks at the user's input
TIMER_INTERVAL = 0.005  # seconds between two slices
# The events that move the view begin with one of these.
NAVIGATION = ("MOUSE", "WHEEL", "TRACKPAD", "NDOF", "MIDDLEMOUSE", "INBETWEEN")

if TYPE_CHECKING:
    Operator: Any
else:
    Operator = object  # Blender registers the properties of plain mix-ins, but not of other operators


class OnCharacter(Operator):
    """A mix-in for an operator on one character. A subclass does its work in `act`, and refuses by raising."""

    bl_options: Any = {"REGISTER", "UNDO"}
    needs_character = True
    __annotations__ = {
        "character": StringProperty(
            name="Character",
            description="The armature, or its skinned mesh. If empty, as in the sidebar",
            options={"SKIP_SAVE", "HIDDEN"},
        )
    }

    @classmethod
    def poll(cls, context: Context) -> bool:
        if notes.current.progress:
            cls.poll_message_set("Waypose is planning. Wait, or press Esc")
        elif cls.needs_character and not any(obj.type == "ARMATURE" for obj in context.scene.objects):
            cls.poll_message_set("The scene has no character. Add one with Add > Armature > Waypose Mannequin")
        else:
            return True
        return False

    def act(self, context: Context) -> None:
        """Do the operator's work, or raise a `PlanError`."""
        raise NotImplementedError

    def execute(self, context: Context) -> Any:
        try:
            self.choose_character(context)
            self.act(context)
        except PlanError as refusal:
            return self.refuse(context, refusal)
        notes.current.refusal = None
        redraw(context)
        return {"FINISHED"}

    def choose_character(self, context: Context) -> None:
        """Fill in what the operator works on from the sidebar or the selection, unless it was given."""
        if not self.properties.character:
            armature = chosen_objects.character(context)
            if armature is None:
                raise PlanError("bad_input", "Select the character, or choose it in the sidebar's Waypose tab.")
            self.properties.character = armature.name

    def refuse(self, context: Context, refusal: PlanError) -> Any:
        """Report a refusal, leave it for the sidebar to show, and return the operator's status."""
        cancelled = refusal.status == "cancelled"
        notes.current.messages = ()
        notes.current.refusal = None if cancelled else PlanError(refusal.status, str(refusal), refusal.where)
        self.report({"INFO" if cancelled else "ERROR"}, str(refusal))
        redraw(context)
        return {"CANCELLED"}


class OnScene(OnCharacter):
    """A mix-in for an operator that works on the scene, and so needs no character to be chosen."""

    def choose_character(self, context: Context) -> None:
        pass


class LongRunning(OnCharacter):
    """A mix-in for an operator that plans in slices when it is clicked, and all at once when a script calls it.

    The window stays live between the slices, and Esc cancels. A subclass gives `request` and `conclude`.
    """

    def request(self) -> jobs.Request[Any]:
        """Return the request to run."""
        raise NotImplementedError

    def conclude(self, context: Context, result: Any) -> None:
        """Report the request's result, and leave what the sidebar shows of it."""
        raise NotImplementedError

    def prepare(self, context: Context) -> None:
        """Fill in the options that the user did not give, so that the redo panel repeats just this request."""

    def act(self, context: Context) -> None:
        self.conclude(context, jobs.run(self.request()))

    def invoke(self, context: Context, event: Event) -> Any:
        try:
            self.choose_character(context)
            self.prepare(context)
        except PlanError as refusal:
            return self.refuse(context, refusal)
        if context.screen.is_animation_playing:
            bpy.ops.screen.animation_cancel(restore_frame=False)
        self._job = jobs.Job(self.request())
        self._timer = context.window_manager.event_timer_add(TIMER_INTERVAL, window=context.window)
        notes.current.progress, notes.current.refusal = self._job.progress, None
        context.window_manager.modal_handler_add(self)
        return {"RUNNING_MODAL"}

    def modal(self, context: Context, event: Event) -> Any:
        if event.type == "ESC":
            self.cancel(context)
            return self.refuse(context, PlanError("cancelled", jobs.CANCELLED))
        if event.type != "TIMER":  # the view may be moved, but the scene must stay as it was captured
            return {"PASS_THROUGH" if event.type.startswith(NAVIGATION) else "RUNNING_MODAL"}
        running = False
        try:
            running = not self._job.step(SLICE)
        except PlanError as refusal:
            return self.refuse(context, refusal)
        finally:
            if not running:
                self.cancel(context)
        if running:
            context.workspace.status_text_set(f"Waypose: {self._job.progress.stage}. Esc to cancel")
        else:
            self.conclude(context, self._job.result)
        redraw(context)
        return {"RUNNING_MODAL" if running else "FINISHED"}

    def cancel(self, context: Context) -> None:
        """Stop the job and its timer. Blender calls this too, when the window closes or another file opens."""
        self._job.cancel()
        notes.current.progress = None
        context.window_manager.event_timer_remove(self._timer)
        if context.workspace:
            context.workspace.status_text_set(None)


def redraw(context: Context) -> None:
    """Have the 3D viewports and the Timeline drawn again, and the states of the shot's steps worked out again."""
    watching.refresh_soon()
    for area in context.screen.areas if context.screen else ():
        if area.type in ("VIEW_3D", "DOPESHEET_EDITOR"):
            area.tag_redraw()
