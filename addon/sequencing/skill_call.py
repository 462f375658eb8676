"""Call a skill so that what it leaves standing is not in the way of anything that moves later."""

import math
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any

import bpy

from ...planners.errors import PlanError
from ...shots.steps import LONGEST_WAIT, MOST_SEED
from .. import jobs
from ..animation import timeline
from ..keying import passages, sources, writer
from ..keying.backup import kept_on_failure
from ..results import Take
from ..scene import skins
from ..skills import idle, move
from ..skills.context import RequestContext
from ..stored import holds, records
from . import threats
from .threats import Threat

Skill = Callable[..., jobs.Request[Take]]

SEEDS = 3  # that are tried where a control rig strays from a plan into something
DELAYS = 3  # that are tried so that a last pose is not hit
MARGIN = 0.5  # seconds by which a motion ends after what would have hit its last pose has gone by
WAITS = "It waits {:.1f} s first, since otherwise {}."


class CannotWait(PlanError):
    """A later start might help, but the motion is tied to its time."""


def reseeded(skill: Skill, *arguments: Any, **options: Any) -> jobs.Request[Take]:
    """Carry a skill out, with further seeds if the rig plays its plan into something."""
    for _ in range(SEEDS - 1 if "seed" in options else 0):
        try:
            return (yield from skill(*arguments, **options))
        except writer.PlaybackCollision:
            options["seed"] = (options["seed"] + MOST_SEED // SEEDS) % MOST_SEED
    return (yield from skill(*arguments, **options))


def wait(obj: Any, is_object: bool, kind: str, frames: range, seed: int, only: Any, exclude: Any) -> jobs.Request[Take]:
    """Have a character or an object wait from the start of a range to its stop, in a motion of some kind."""
    if is_object:
        return (yield from move.stay(obj, frames.start, frames.stop, only, exclude, kind))
    return (yield from idle.stand(RequestContext.of(kind, obj, frames.start, seed, "auto", only, exclude), len(frames)))


@dataclass(frozen=True)
class SkillCall:
    """A skill with its arguments, and the characters or the object that it keys."""

    skill: Skill
    arguments: tuple[Any, ...]
    options: dict[str, Any]
    performers: list[Any]
    may_wait: bool
    giving_way: tuple[Any, ...] = ()  # objects that are yet to be planned round its last pose

    def heeding(self) -> jobs.Request[tuple[Take, Threat | None]]:
        """Carry it out, later if its last pose would otherwise be hit. Also return what hits that whatever the timing.

        An object is never left in the way. Nor is a character that has walked there, if only its set time is to blame.
        """
        with kept_on_failure(self.performers) as restore:
            take = yield from self._at(self.options.get("frame"))
            if (threat := (yield from self._threat(take))) is None:
                return take, None
            is_object = not records.is_character(threat.obj)
            if threat.finding.obstacle in self._aimed_at():  # a target that moves on comes no later for a wait
                return take, threat
            if self.may_wait and threat.passed is not None:
                try:
                    if later := (yield from self._delayed(take, threat, restore)):
                        return later, None
                except CannotWait:
                    if take.steps or is_object:
                        raise _in_the_way(threat, "have it arrive later") from None
                restore()
                take = take if is_object else (yield from self._at(take.frame_start))
            if is_object:
                raise _in_the_way(threat, "exclude that object from the obstacles")
        return take, threat

    def _delayed(self, first: Take, cause: Threat, restore: Callable[[], None]) -> jobs.Request[Take | None]:
        """Return the motion after a wait that is long enough for all to pass, or None if there is none."""
        start, take, threat, keys = first.frame_start, first, cause, 0
        is_object = not records.is_character(self.performers[0])
        if self.options.get("arrive") is not None or self.options.get("passing"):
            raise CannotWait("no_route", "")
        for _ in range(DELAYS):
            assert threat.passed is not None
            arrival = take.frame_end if threat.obj in self.performers else take.events["release"]
            keys += max(threat.passed - arrival, 0) + round(MARGIN / timeline.interval())
            if keys * timeline.interval() > LONGEST_WAIT:
                return None
            restore()
            try:
                for obj in self.performers:
                    frames, seed = range(start, start + keys), self.options.get("seed", 0)
                    yield from wait(obj, is_object, records.LINGERING, frames, seed, *self._selection())
                take = yield from self._at(start + keys)
            except PlanError as refusal:
                if refusal.status == "start_blocked":  # it is in mid-stride
                    raise CannotWait("no_route", "") from None
                return None
            if (again := (yield from self._threat(take))) is None:
                jobs.tell([told := WAITS.format(keys * timeline.interval(), cause)])
                return replace(take, frame_start=start, messages=(told, *take.messages))
            if (threat := again).passed is None:
                break
        return None

    def _at(self, frame: int | None) -> jobs.Request[Take]:
        options = self.options | ({} if frame is None else {"frame": frame})
        return (yield from reseeded(self.skill, *self.arguments, **options))

    def _selection(self) -> tuple[Any, list[Any]]:
        """Return the collection of obstacles that it was given, and what is excluded, its own performers included."""
        own = (part for obj in self.performers for part in skins.attachments(obj))
        return self.options.get("obstacles"), [*self.options.get("exclude", ()), *own]

    def _aimed_at(self) -> set[str]:
        """Return the names of the objects that it is aimed at, and of their parts."""
        given = (bpy.context.scene.objects.get(getattr(one, "name", str(one))) for one in self.arguments[1:])
        return {part.name for obj in given if obj for part in holds.parts(obj)}

    def _threat(self, take: Take) -> jobs.Request[Threat | None]:
        """Return the first threat to whoever or whatever it leaves standing."""
        left = {obj: take.frame_end for obj in self.performers if passages.end_of(obj) <= take.frame_end}
        for hold in (hold for obj in self.performers for hold in holds.of(obj)):
            if hold.release == take.events.get("release"):
                left[hold.prop] = int(hold.release)
        only, excluded = self._selection()
        for obj, first in left.items():
            if threat := (
                yield from threats.to(obj, first, _stays_until(obj, first), only, [*excluded, *self.giving_way])
            ):
                return threat
        return None


def _stays_until(obj: Any, frame: int) -> float:
    """Return when the user's later keys take an object away. A character's mostly leave it where it stands."""
    found = None if records.is_character(obj) else sources.after(obj, frame)
    return found[0].onset(frame - found[1]) + found[1] if found else math.inf


def _in_the_way(threat: Threat, advice: str) -> PlanError:
    text = f"{threat}, where that has come to stand. Choose another place, or {advice}."
    return PlanError("goal_blocked", text, threat.finding.where)
