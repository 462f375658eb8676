"""The options of a walk that say which clips it uses, checked."""

from dataclasses import dataclass
from typing import Any

from ...planners.clips.walk import ClipSelection
from ...shots import values
from ...shots.skills import TAGGED, WalkTo
from .. import jobs
from ..scene import skins
from ..stored import lookup
from . import building, choice


@dataclass(frozen=True)
class ClipOptions:
    clips: list[choice.Clip]
    missing: dict[str, str]
    search: str
    tagged: dict[str, tuple[int, int]]  # frames

    @classmethod
    def of(cls, options: WalkTo) -> "ClipOptions | None":
        """Look up the clips of a walk. It is None for a walk without any."""
        if options.clips is False:
            if options.tagged:
                raise lookup.bad("`tagged` chooses among clips. Give `clips` too.")
            return None
        spans = {tag: (first, last) for tag, first, last in TAGGED.checked(options.tagged)}
        return cls(*choice.several(options.clips), options.search, spans)

    def excluded(self) -> list[Any]:
        """The bodies that show the clips are not part of the set."""
        return [
            part for armature in choice.bodies(self.clips) for part in skins.attachments(armature) if part.users_scene
        ]

    def selection(self, armature: Any, start: int) -> jobs.Request[tuple[ClipSelection, list[str]]]:
        """For a walk from a frame. Also gives what the user should be told."""
        stock, unfit = yield from building.stock_for(armature, self.clips, self.missing)
        library = stock.graph.library
        for tag, (_, last) in self.tagged.items():
            if not library.tagged(tag).any():
                known = {tag for item in library.items for tag in item.tags}
                raise lookup.bad(f"No clip is tagged or named '{tag}'.{values.hint(tag, sorted(known))}")
            if last <= start:
                raise lookup.bad(f"'{tag}' is to play until frame {last}, and the walk only starts on frame {start}.")
        tags = {tag: (first - start, last - start) for tag, (first, last) in self.tagged.items()}
        return ClipSelection(stock, self.search, tags), building.messages(stock, unfit)
