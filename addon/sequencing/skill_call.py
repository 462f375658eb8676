"""Carry a request out so that the pose or the prop that it leaves is not hit by anything that moves later."""

import math
from collections.abc import Callable
from dataclasses import dataclass, replace

import bpy
from bpy.types import Object

from ...planners.errors import PlanError
from ...shots.option_types import Thing
from ...shots.options import ARRIVE, LONGEST_WAIT, SEED, STYLE
from ...shots.skills import Wait
from ...shots.traits import AmongObstacles, Skill
from .. import jobs
from ..animation import timeline
from ..keying import passages, sources
from ..keying.backup import restored_on_failure
from ..results import Take
from ..scene import skins
from ..stored import holds, records
from . import dispatch, threats
from .threats import Threat

MAX_DELAYS = 3  # how many ever longer waits are tried so that a last pose is not hit (tuned)
MARGIN = 0.5  # seconds by which a motion ends after what would have hit its last pose has gone by (tuned)
WAITS = "It waits {:.1f} s first, since otherwise {}."


class CannotWait(PlanError):
    """The signal that a later start might avoid a collision, but that the motion is tied to its frames."""


@dataclass(frozen=True)
class SkillCall:
    """One request, with the characters or the object that it keys."""

    performers: list[Object]  # the first is the one that was asked, and the others are its partners
    options: AmongObstacles
    is_object: bool
    giving_way: tuple[Object, ...] = ()  # objects that are yet to be planned round its last pose

    def keeping_clear(self) -> jobs.Request[tuple[Take, Threat | None]]:
        """Key the request, after a wait if its last pose would otherwise be hit.

        Return the take, and the threat that no timing avoids, if there is one. The request is refused instead if it
        would leave an object in the way, or if a character walks into the way and cannot wait.
        """
        with restored_on_failure(self.performers) as restore:
            take = yield from self._key(None)
            if (threat := (yield from self._threat(take))) is None:
                return take, None
            is_object = not records.is_character(threat.obj)
            if threat.finding.obstacle in self._aimed_at():  # waiting does not help against its own target
                return take, threat
            if isinstance(self.options, Skill) and self.options.may_be_delayed and threat.passed is not None:
                try:
                    if later := (yield from self._delayed(take, threat, restore)):
                        return later, None
                except CannotWait:
                    if take.steps or is_object:
                        raise _in_the_way(threat, "have it arrive later") from None
                restore()
                take = take if is_object else (yield from self._key(take.frame_start))
            if is_object:
                raise _in_the_way(threat, "exclude that object from the obstacles")
        return take, threat

    def _delayed(self, first: Take, cause: Threat, restore: Callable[[], None]) -> jobs.Request[Take | None]:
        """Key the request after a wait that lets every threat pass, and return its take. Return None if none does."""
        start, take, threat, keys = first.frame_start, first, cause, 0
        is_object = not records.is_character(self.performers[0])
        if self.options.get(ARRIVE) is not None or (isinstance(self.options, Skill) and self.options.passing):
            raise CannotWait("no_route", "")
        for _ in range(MAX_DELAYS):
            assert threat.passed is not None
            arrival = take.frame_end if threat.obj in self.performers else take.events.get("release", take.frame_end)
            keys += max(threat.passed - arrival, 0) + round(MARGIN / timeline.interval())
            if keys * timeline.interval() > LONGEST_WAIT:
                return None
            restore()
            try:
                only, exclude = self._selection()
                like = Wait(style=self.options.get(STYLE), seed=self.options.get(SEED), obstacles=only, exclude=exclude)
                for obj in self.performers:
                    yield from dispatch.key_wait(obj, is_object, records.LINGERING, range(start, start + keys), like)
                take = yield from self._key(start + keys)
            except PlanError as refusal:
                if refusal.status == "start_blocked":  # the character is in mid-stride
                    raise CannotWait("no_route", "") from None
                return None
            if (again := (yield from self._threat(take))) is None:
                jobs.tell([told := WAITS.format(keys * timeline.interval(), cause)])
                return replace(take, frame_start=start, messages=(told, *take.messages))
            if (threat := again).passed is None:
                break
        return None

    def _key(self, frame: int | None) -> jobs.Request[Take]:
        """Key the request, from another frame than its own if one is given."""
        options = self.options if frame is None else self.options.but(frame=frame)
        return dispatch.key(self.performers[0], options, self.is_object)

    def _selection(self) -> tuple[Thing | None, list[Thing]]:
        """Return the request's collection of obstacles, and what to exclude, which includes its own performers."""
        own = (part for obj in self.performers for part in skins.attachments(obj))
        return self.options.obstacles, [*self.options.exclude, *own]

    def _aimed_at(self) -> set[str]:
        """Return the names of the objects that the request is aimed at, and of their parts."""
        subjects = map(self.options.get, self.options.needs())
        given = (bpy.context.scene.objects.get(getattr(one, "name", str(one))) for one in subjects)
        return {part.name for obj in given if obj for part in holds.parts(obj)}

    def _threat(self, take: Take) -> jobs.Request[Threat | None]:
        """Return the first threat to a performer in its last pose, or to a prop or a chair that it has let go of."""
        left = [(obj, take.frame_end) for obj in self.performers if passages.end_of(obj) <= take.frame_end]
        held = [hold for obj in self.performers for hold in holds.of(obj)]
        for hold in held:
            has_slid = hold.record.slides and take.frame_start < hold.release <= take.frame_end
            if has_slid or hold.release == take.events.get("release"):
                left.append((hold.prop, int(hold.release)))
        only, excluded = self._selection()
        for obj, first in dict.fromkeys(left):
            taken_again = (hold.grasp for hold in held if hold.prop == obj and hold.grasp >= first)
            last = min([_stays_until(obj, first), *taken_again])
            # What this request goes on to handle, such as a prop for the drawer, was planned round the object.
            later = (hold for hold in held if hold.grasp <= take.frame_end and hold.release > first)
            handled = [part for hold in later if obj not in self.performers for part in hold.parts]
            if threat := (yield from threats.to(obj, first, last, only, [*excluded, *handled, *self.giving_way])):
                return threat
        return None


def _stays_until(obj: Object, frame: int) -> float:
    """Return the frame on which the user's later keys move an object away.

    It is infinite for a character, whose keys mostly leave it where it stands.
    """
    found = None if records.is_character(obj) else sources.after(obj, frame)
    return found.source.onset(frame - found.shift) + found.shift if found else math.inf


def _in_the_way(threat: Threat, advice: str) -> PlanError:
    """Return the refusal for a motion that ends where something later runs into it."""
    text = f"{threat}, where that has come to stand. Choose another place, or {advice}."
    return PlanError("goal_blocked", text, threat.finding.where)
