"""A character's built clips: their graph, what could not be used, and what they cover. It is stored as plain arrays."""

import json
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from .. import archive
from ..body.skeleton import Skeleton
from ..editing.motion_in_scene import runs
from ..locomotion.walker import BodyMeasures
from ..progress import Progress
from .distance import POINTS
from .graph import MotionGraph, build_graph
from .hubs import HubGraph, snap_together
from .library import DUCK, INTERVAL, JOG, JUMP, WAIT, WALK, ClipLibrary, LibraryClip
from .retarget import retarget
from .retargeted_clip import RetargetedClip
from .source_clip import SourceClip, UnusableClip

FORMAT = 1  # raised whenever the same clips would give another graph
TURNING, BRIEF, SLOW = np.radians(40), 0.3, 0.45  # a second; seconds; m/s in an adult


class ClipInput(NamedTuple):
    name: str
    tags: frozenset[str]
    mirrors: bool
    recording: SourceClip


@dataclass(frozen=True, eq=False)
class MotionDatabase:
    graph: MotionGraph
    unfit: Mapping[str, str]  # the reasons, by the clips' names
    rates: Mapping[str, int]  # that had to be guessed
    _hubs: list[HubGraph] = field(default_factory=list)

    def hubs(self, progress: Progress) -> HubGraph:
        if not self._hubs:
            self._hubs.append(snap_together(self.graph.library, progress))
        return self._hubs[0]

    def coverage(self) -> dict[str, bool]:
        """Whether it has each thing that a walk may need, in a part of the graph that leads on."""
        library, is_alive = self.graph.library, self.graph.is_alive & self.graph.library.is_inner
        shows, turning = library.behaviours, np.gradient(library.trail.bearings) / INTERVAL
        changes = np.diff((library.trail.speeds < SLOW * library.skeleton.size**0.5) * 1, append=0) * (library.left > 0)

        def lasts(flags: np.ndarray) -> bool:
            return any((last - first) * INTERVAL > BRIEF for first, last in runs(flags & is_alive))

        return {
            "walking": lasts(shows == WALK),
            "left turns": lasts((turning > TURNING) & (shows != WAIT)),
            "right turns": lasts((turning < -TURNING) & (shows != WAIT)),
            "starts": bool((is_alive & (changes < 0)).any()),
            "stops": bool((is_alive & (changes > 0)).any()),
            "jogging": lasts(shows == JOG),
            "ducking": lasts(shows == DUCK),
            "jumps": lasts(shows == JUMP),
            "waiting": lasts((shows == WAIT) & self.graph.is_core),
        }

    def idle(self) -> list[str]:
        """The clips that no cut leads into or out of."""
        library = self.graph.library
        joined = {
            library.items[owner].name for owner in np.unique(library.owners[[self.graph.sources, self.graph.targets]])
        }
        return [item.name for item in library.items if item.name not in joined and not item.is_mirrored]

    def packed(self) -> bytes:
        graph, items = self.graph, self.graph.library.items
        own = [item for item in items if not item.is_mirrored]
        rows = [(item.name, sorted(item.tags), item.is_mirrored, len(item.reel)) for item in items]
        notes = json.dumps({"items": rows, "unfit": dict(self.unfit), "rates": dict(self.rates)})
        arrays = {
            name: np.concatenate([getattr(item.reel, name) for item in own]) for name in ("turns", "places", "stands")
        }
        arrays |= {
            "cloud": np.concatenate([item.cloud for item in own]),
            "notes": np.frombuffer(notes.encode(), np.uint8),
        }
        cuts = {"sources": graph.sources, "targets": graph.targets, "misfits": graph.misfits}
        return archive.pack({"graph_version": FORMAT, **arrays, **cuts})

    @classmethod
    def unpacked(cls, data: bytes, skeleton: Skeleton) -> "MotionDatabase":
        """Raises `archive.Unusable`."""
        stored, items, done = archive.Archive(data), list[LibraryClip](), 0
        if stored.take("graph_version", np.int64, ()) != FORMAT:
            raise archive.Unusable("is of another version")
        notes = json.loads(stored.take("notes", np.uint8, (None,)).tobytes())
        count = sum(length for _, _, is_mirrored, length in notes["items"] if not is_mirrored)
        turns = stored.take("turns", np.float32, (count, len(skeleton.names), 4))
        whole = RetargetedClip(
            turns, stored.take("places", float, (count, 3)), stored.take("stands", float, (count, 2)), INTERVAL
        )
        cloud = stored.take("cloud", np.float32, (count, len(POINTS), 3))
        for name, tags, is_mirrored, length in notes["items"]:
            own = slice(done, done := done + length * (not is_mirrored))
            items.append(
                items[-1].mirrored(skeleton)
                if is_mirrored
                else LibraryClip(name, frozenset(tags), False, whole[own], cloud[own])
            )
        library = ClipLibrary(skeleton, tuple(items))
        sources = stored.take("sources", np.int64, (None,), below=len(library))
        targets = stored.take("targets", np.int64, sources.shape, below=len(library))
        return cls(
            MotionGraph(library, sources, targets, stored.take("misfits", float, sources.shape)),
            notes["unfit"],
            notes["rates"],
        )


@dataclass(eq=False)
class DatabaseBuilder:
    """Takes recordings one at a time, so that only one is held at once."""

    build: BodyMeasures
    items: list[LibraryClip] = field(default_factory=list)
    unfit: dict[str, str] = field(default_factory=dict)
    rates: dict[str, int] = field(default_factory=dict)

    def add(self, clips: Iterable[ClipInput], share: float, progress: Progress) -> None:
        skeleton = self.build.body.skeleton
        for name, tags, mirrors, recording in clips:
            progress.enter(f"Fitting '{name}' to the character", 0.05 + 0.25 * share)
            try:
                grounding = retarget(recording, self.build)
                item = LibraryClip.of(name, tags, grounding, skeleton)
            except UnusableClip as reason:
                self.unfit[name] = str(reason)
            else:
                self.items += [item, item.mirrored(skeleton)] if mirrors else [item]
                self.rates |= {name: grounding.rate} if grounding.rate else {}

    def finish(self, progress: Progress) -> MotionDatabase:
        return MotionDatabase(
            build_graph(ClipLibrary(self.build.body.skeleton, tuple(self.items)), progress), self.unfit, self.rates
        )
