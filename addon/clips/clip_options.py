"""The options of a walk that say which clips it uses, checked and looked up."""

from dataclasses import dataclass

from bpy.types import Object

from ...planners.clips.walk import ClipSelection
from ...shots import values
from ...shots.skills import TAGGED, WalkTo
from .. import jobs
from ..scene import skins
from ..stored import lookup
from . import building, clip_list


@dataclass(frozen=True)
class ClipOptions:
    """The clips that one walk or one crowd is to use, and how it is to choose among them."""

    clips: list[clip_list.Clip]  # those that were found
    missing: dict[str, str]  # by name, why each of the others was not
    search: str  # the name of the search through the motion graph
    tagged: dict[str, tuple[int, int]]  # by tag, the first and the last frame on which clips with that tag must play

    @classmethod
    def of(cls, options: WalkTo) -> "ClipOptions | None":
        """Look up the clips of a walk. Return None for a walk without any."""
        if options.clips is False:
            if options.tagged:
                raise lookup.bad("`tagged` chooses among clips. Give `clips` too.")
            return None
        spans = {tag: (first, last) for tag, first, last in TAGGED.checked(options.tagged)}
        return cls(*clip_list.find_clips(options.clips), options.search, spans)

    def excluded(self) -> list[Object]:
        """Return the objects that the clips' armatures wear. They only show the clips, and so are no obstacles."""
        return [
            part
            for armature in clip_list.source_armatures(self.clips)
            for part in skins.attachments(armature)
            if part.users_scene
        ]

    def selection(self, armature: Object, start: int) -> jobs.Request[tuple[ClipSelection, list[str]]]:
        """Return what the planners need for a character's walk on these clips from a frame on, and messages."""
        database, unusable = yield from building.database_for(armature, self.clips, self.missing)
        library = database.graph.library
        for tag, (_, last) in self.tagged.items():
            if not library.tagged(tag).any():
                known = {name for item in library.items for name in item.tags}
                raise lookup.bad(f"No clip is tagged or named '{tag}'.{values.hint(tag, sorted(known))}")
            if last <= start:
                raise lookup.bad(f"'{tag}' is to play until frame {last}, and the walk only starts on frame {start}.")
        spans = {tag: (first - start, last - start) for tag, (first, last) in self.tagged.items()}
        return ClipSelection(database, self.search, spans), building.messages(database, unusable)
