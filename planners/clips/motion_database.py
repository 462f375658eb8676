"""Hold a character's built clips: their graph, what could not be used, and what they cover.

A database is stored as plain arrays.
"""

import json
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from .. import archive
from ..arrays import runs
from ..body.skeleton import Skeleton
from ..locomotion.walker import BodyMeasures
from ..progress import Progress
from .distance import POINTS
from .graph import MotionGraph, build_graph
from .hubs import HubGraph, snap_together
from .library import DUCK, INTERVAL, JOG, JUMP, WAIT, WALK, ClipLibrary, LibraryClip
from .retarget import retarget
from .retargeted_clip import RetargetedClip
from .source_clip import SourceClip, UnusableClip

FORMAT = 1  # the stored version, which is raised whenever the same clips would give another graph
TURNING_RATE = np.radians(40)  # radians a second from which a clip turns (tuned)
SHORTEST_COVERED = 0.3  # seconds for which a clip must do something for that to be covered (tuned)
STARTING_SPEED = 0.45  # m/s in an adult through which a clip starts or stops (tuned)


class ClipInput(NamedTuple):
    """One source clip to add to a database. `mirrors` tells whether to add its mirror image too."""

    name: str
    tags: frozenset[str]
    mirrors: bool
    source: SourceClip


@dataclass(frozen=True, eq=False)
class MotionDatabase:
    """The motion graph of one character's clips, with notes for the user on how they were read."""

    graph: MotionGraph
    unusable: Mapping[str, str]  # by a clip's name: why it cannot be used
    rates: Mapping[str, int]  # by a clip's name: its frames a second, if that had to be guessed
    _hubs: list[HubGraph] = field(default_factory=list)

    def hubs(self, progress: Progress) -> HubGraph:
        """Return the hub graph, which is built on first use."""
        if not self._hubs:
            self._hubs.append(snap_together(self.graph.library, progress))
        return self._hubs[0]

    def coverage(self) -> dict[str, bool]:
        """Tell for each thing that a walk may need whether the clips have it, in a part of the graph that leads on."""
        library = self.graph.library
        is_alive = self.graph.is_alive & self.graph.library.is_inner
        shows = library.behaviours
        turning = np.gradient(library.ground_path.bearings) / INTERVAL
        changes = np.diff((library.ground_path.speeds < STARTING_SPEED * library.skeleton.size**0.5) * 1, append=0) * (
            library.frames_left > 0
        )

        def lasts(flags: np.ndarray) -> bool:
            return any((last - first) * INTERVAL > SHORTEST_COVERED for first, last in runs(flags & is_alive))

        return {
            "walking": lasts(shows == WALK),
            "left turns": lasts((turning > TURNING_RATE) & (shows != WAIT)),
            "right turns": lasts((turning < -TURNING_RATE) & (shows != WAIT)),
            "starts": bool((is_alive & (changes < 0)).any()),
            "stops": bool((is_alive & (changes > 0)).any()),
            "jogging": lasts(shows == JOG),
            "ducking": lasts(shows == DUCK),
            "jumps": lasts(shows == JUMP),
            "waiting": lasts((shows == WAIT) & self.graph.is_core),
        }

    def unconnected_clips(self) -> list[str]:
        """Return the names of the clips that no cut leads into or out of."""
        library = self.graph.library
        joined = {
            library.items[owner].name for owner in np.unique(library.owners[[self.graph.sources, self.graph.targets]])
        }
        return [item.name for item in library.items if item.name not in joined and not item.is_mirrored]

    def packed(self) -> bytes:
        """Return the database as an archive. Mirror images are left out, and are made again on loading."""
        graph, items = self.graph, self.graph.library.items
        own = [item for item in items if not item.is_mirrored]
        rows = [(item.name, sorted(item.tags), item.is_mirrored, len(item.clip)) for item in items]
        notes = json.dumps({"items": rows, "unfit": dict(self.unusable), "rates": dict(self.rates)})
        arrays = {
            name: np.concatenate([getattr(item.clip, name) for item in own]) for name in ("turns", "places", "stands")
        }
        arrays |= {
            "cloud": np.concatenate([item.cloud for item in own]),
            "notes": np.frombuffer(notes.encode(), np.uint8),
        }
        cuts = {"sources": graph.sources, "targets": graph.targets, "misfits": graph.misfits}
        return archive.pack({"graph_version": FORMAT, **arrays, **cuts})

    @classmethod
    def unpacked(cls, data: bytes, skeleton: Skeleton) -> "MotionDatabase":
        """Return the database in an archive that `packed` made for this skeleton. Raises `archive.Unusable`."""
        stored = archive.Archive(data)
        items = list[LibraryClip]()
        done = 0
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
            if is_mirrored:
                items.append(items[-1].mirrored(skeleton))
            else:
                own = slice(done, done + length)
                items.append(LibraryClip(name, frozenset(tags), False, whole[own], cloud[own]))
                done += length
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
    """A database under construction. It takes source clips one at a time, so that only one is in memory at once."""

    build: BodyMeasures
    items: list[LibraryClip] = field(default_factory=list)
    unusable: dict[str, str] = field(default_factory=dict)
    rates: dict[str, int] = field(default_factory=dict)

    def add(self, clips: Iterable[ClipInput], share: float, progress: Progress) -> None:
        """Retarget some clips and add them, or note why not. `share` is how much of the whole job is done."""
        skeleton = self.build.body.skeleton
        for name, tags, mirrors, source in clips:
            progress.enter(f"Fitting '{name}' to the character", 0.05 + 0.25 * share)
            try:
                grounded = retarget(source, self.build)
                item = LibraryClip.of(name, tags, grounded, skeleton)
            except UnusableClip as reason:
                self.unusable[name] = str(reason)
            else:
                self.items += [item, item.mirrored(skeleton)] if mirrors else [item]
                self.rates |= {name: grounded.rate} if grounded.rate else {}

    def finish(self, progress: Progress) -> MotionDatabase:
        """Build the motion graph of the clips that were added, and return the database."""
        return MotionDatabase(
            build_graph(ClipLibrary(self.build.body.skeleton, tuple(self.items)), progress), self.unusable, self.rates
        )
