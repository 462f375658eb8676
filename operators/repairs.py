"""Operators that check animation, repair it, and deal with the findings."""

from contextlib import suppress

import bpy
from bpy.props import BoolProperty, IntProperty
from bpy.types import Context

from .. import api
from ..addon import jobs, loader, notes
from ..addon.sidebar import findings
from ..addon.stored import intended_contacts, lookup, records, settings
from ..addon.stored.bindings import properties_of
from ..shots.edits import FRAME_END, FRAME_START, Repair
from .base import TRANSIENT, OnCharacter
from .bindings import bind
from .declared import FromDeclaration, ShowsResult


class OnFrameRange(ShowsResult):
    """A mix-in for an operator that works on a range of frames."""

    __annotations__ = properties_of(map(bind, (FRAME_START, FRAME_END)), TRANSIENT)

    def span(self) -> tuple[int, int]:
        """Return the first and the last frame. The default is the scene's range, or after a click the sidebar's."""
        scene = bpy.context.scene
        source = settings.of(scene) if self.show_result and settings.of(scene).use_range else scene
        for name in ("frame_start", "frame_end"):
            self.default(name, getattr(source, name))
        return self.frame_start, self.frame_end


class WAYPOSE_OT_check(OnFrameRange, bpy.types.Operator):
    """List where the character's animation goes through things or itself, slides, bends too far, pops or would fall"""

    bl_idname = "waypose.check"
    bl_label = "Check"
    bl_options = {"REGISTER"}

    def request(self) -> jobs.Request[list[api.Finding]]:
        found: list[api.Finding]
        found, notes.current.dynamics = yield from loader.requests.check_with_balance(self.character, *self.span())
        return found

    def conclude(self, context: Context, result: list[api.Finding]) -> None:
        findings.show(lookup.character(self.character), result)
        notes.current.messages = ()
        count = f"{len(result)} finding{'s' * (len(result) != 1)}"
        self.report({"WARNING" if result else "INFO"}, f"Frames {self.frame_start} to {self.frame_end}: {count}")


class WAYPOSE_OT_dynamics(OnFrameRange, bpy.types.Operator):
    """Draw the character's centre of mass, the ground that its feet cover and the zero-moment point, on every frame"""

    bl_idname = "waypose.dynamics"
    bl_label = "Show Balance"
    bl_options = {"REGISTER"}

    def prepare(self, context: Context) -> None:
        super().prepare(context)
        if not settings.of(context.scene).use_range:  # planning leaves the playhead at its end, which may be later
            self.default("frame_end", max(context.scene.frame_end, context.scene.frame_current))

    def request(self) -> jobs.Request[api.Dynamics]:
        return (yield from loader.requests.dynamics(self.character, *self.span()))

    def conclude(self, context: Context, result: api.Dynamics) -> None:
        notes.current.dynamics, settings.of(context.scene).show_balance = result, True
        self.report({"INFO"}, f"The balance is drawn on frames {self.frame_start} to {self.frame_end}")


class WAYPOSE_OT_repair(FromDeclaration[Repair], OnFrameRange, bpy.types.Operator, declared=Repair):
    def request(self) -> jobs.Request[tuple[api.Take, list[api.Finding]]]:
        self.span()
        return (yield from loader.requests.repair(self.character, self.checked_options()))

    def conclude(self, context: Context, result: tuple[api.Take, list[api.Finding]]) -> None:
        take, left = result
        findings.show(lookup.character(self.character), left)
        self.report_take(take, f"Repaired frames {take.frame_start} to {take.frame_end}")


class WAYPOSE_OT_compare(OnCharacter, bpy.types.Operator):
    """Switch between the animation as it was before it was repaired, and as it is"""

    bl_idname = "waypose.compare"
    bl_label = "Show Before"
    __annotations__ = {
        "before": BoolProperty(
            name="Before", description="Show it as it was. By default, whichever is not shown", **TRANSIENT
        )
    }

    @classmethod
    def poll(cls, context: Context) -> bool:
        if not super().poll(context):
            return False
        cls.poll_message_set("Use Repair first")
        armatures = (obj for obj in context.scene.objects if obj.type == "ARMATURE")
        with suppress(api.PlanError):  # the panel tells of a damaged take
            return any(
                settings.of(obj).set_aside or ((take := records.active(obj)) and records.can_be_compared(take))
                for obj in armatures
            )
        return False

    def act(self, context: Context) -> None:
        if not self.properties.is_property_set("before"):
            self.before = not settings.of(lookup.character(self.character)).set_aside
        api.compare(self.character, self.before)


class OnFinding(OnCharacter):
    """A mix-in for an operator on one finding of the last check, and on the character that was checked."""

    __annotations__ = {
        "index": IntProperty(
            name="Finding",
            description="Its place in the list, from 0. By default, the chosen one",
            default=-1,
            options={"SKIP_SAVE", "HIDDEN"},
        )
    }

    @classmethod
    def poll(cls, context: Context) -> bool:
        if not super().poll(context):
            return False
        cls.poll_message_set("There are no findings. Use Check first")
        return bool(notes.current.findings)

    def choose_character(self, context: Context) -> None:
        self.properties.character = notes.current.checked


class WAYPOSE_OT_next_finding(OnFinding, bpy.types.Operator):
    """Go to the frame of the next finding, and mark its spot"""

    bl_idname = "waypose.next_finding"
    bl_label = "Next Finding"
    bl_options = {"REGISTER"}

    def act(self, context: Context) -> None:
        following = (findings.listed().chosen + 1) % len(notes.current.findings)
        findings.listed().chosen = findings.checked_index(following if self.index < 0 else self.index)


class WAYPOSE_OT_mark_intended(OnFinding, bpy.types.Operator):
    """Mark the finding as intended, such as a clap, so that Check passes over it and Repair keeps it. Or unmark it"""

    bl_idname = "waypose.mark_intended"
    bl_label = "Mark as Intended"

    def act(self, context: Context) -> None:
        number = findings.checked_index(self.index)
        row = findings.listed().rows[number]
        api.mark_intended(self.character, notes.current.findings[number], not row.is_intended)
        row.is_intended = not row.is_intended


class WAYPOSE_OT_forget_intended(OnCharacter, bpy.types.Operator):
    """Take all the character's marks of intended contacts away"""

    bl_idname = "waypose.forget_intended"
    bl_label = "Forget Intended"

    def act(self, context: Context) -> None:
        intended_contacts.forget(lookup.character(self.character))
        findings.forget()


CLASSES = (
    WAYPOSE_OT_check,
    WAYPOSE_OT_dynamics,
    WAYPOSE_OT_repair,
    WAYPOSE_OT_compare,
    WAYPOSE_OT_next_finding,
    WAYPOSE_OT_mark_intended,
    WAYPOSE_OT_forget_intended,
)
