"""Make a motion last for the `seconds` that were asked, whatever its skill.

The motion is planned at its natural tempo, and then at others until its length is about right. The skill's `arrive`
takes up the rest. Time that is left at the slowest tempo is spent idling.
"""

import math
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from typing import NamedTuple

from bpy.types import Object

from ...planners.errors import PlanError, unless_refused
from ...shots.options import ARRIVE, LAYER
from ...shots.traits import Performer, Skill
from .. import jobs
from ..animation import timeline
from ..keying.backup import restored_on_failure
from ..results import Take
from ..skills.character_plan import CharacterPlan
from ..skills.context import keys_in
from ..skills.plans import Plan, commit
from ..stored import lookup

SLOWEST_TEMPO = 0.45  # at which an adult strolls at 0.6 m/s, and a reach takes half as long again (tuned)
HURRIED_TEMPOS = (
    5.0,
    3.0,
    1.9,
    1.4,
)  # from a sprint down; the first that can be planned gives the least length (tuned)
LENGTH_EXPONENT = 0.62  # the power of the tempo by which a motion is shorter, until two trials tell better (tuned)
MAX_TEMPOS = 4  # tempos that are tried after the natural one (tuned)
MAX_ARRIVALS = 3  # frames of arrival that are tried, since what follows a grasp varies with the stance (tuned)
NEAR = 0.08  # share of the length by which a tempo may miss, if `arrive` can take up the rest (tuned)
MAX_TAKEN_UP = 0.2  # share of the length that `arrive` is asked to take up at most (tuned)


class _Trial(NamedTuple):
    """One plan for the request, with the frames on which it arrives, and on which it ends or is taken over."""

    options: Skill
    plan: Plan
    arrival: int
    end: int


@dataclass
class TimedRequest:
    """A request that has a length, with the means to plan it and to fill time."""

    options: Skill
    plan: Callable[[Skill], jobs.Request[Plan]]
    idle: Callable[[Object, range], jobs.Request[Take]]
    spent: int = 0  # frames of its length that have gone by before its start, as in getting up
    _trials: list[_Trial] = field(default_factory=list)
    _by_tempo: dict[float, _Trial | None] = field(default_factory=dict)  # None for a tempo that was refused

    def key(self) -> jobs.Request[Take]:
        """Key the request so that it has its length. Refuses one that is too short, and names the least."""
        if self.options.get(LAYER):
            raise lookup.bad("In passing, the animation sets the pace. Leave out `seconds`, or give `arrive` instead.")
        natural = self._by_tempo[1.0] = yield from self._try(self.options)
        due = self._due(natural.plan)
        yield from self._seek_tempo(natural, due)
        yield from self._seek_arrival(due)
        if all(trial.end > due for trial in self._trials):
            yield from self._hurry(natural, due)
            yield from self._seek_arrival(due)
        if self.options.handover and all(trial.end != due for trial in self._trials):  # so it comes to rest instead
            return (yield from TimedRequest(self.options.but(handover=None), self.plan, self.idle, self.spent).key())
        best = max((trial for trial in self._trials if trial.end <= due), key=lambda trial: trial.end)
        if best.end == due and not best.plan.fallback:
            return (yield from commit(best.plan))
        with restored_on_failure(best.plan.performers) as restore:
            if best.end < due and self.options.arrives_at_its_end and self._may_set_arrival(best):
                with unless_refused():
                    return (yield from self._after_idling(best, due))
                restore()
            return (yield from self._before_idling(best, due))

    def _due(self, plan: Plan) -> int:
        """Return the frame on which a plan must end, or be taken over."""
        return plan.start + max(keys_in(self.options.length or 0), 1) - self.spent

    def _try(self, options: Skill) -> jobs.Request[_Trial]:
        """Plan the request with some options. A plan with several stages must be keyed to tell how long it is."""
        plan = yield from self.plan(options)
        events, end = plan.events if isinstance(plan, CharacterPlan) else {}, plan.end
        arrival = max(events.values(), default=end)
        if plan.then:
            with restored_on_failure(plan.performers) as restore:
                end = (yield from commit(plan)).frame_end
                restore()
        elif options.handover and isinstance(plan, CharacterPlan):
            frames = options.handover(plan)
            end = min(max(self._due(plan), frames[0]), frames[-1])
        self._trials.append(trial := _Trial(options, plan, arrival, end))
        return trial

    def _at_tempo(self, tempo: float) -> jobs.Request[_Trial | None]:
        """Return the trial at a tempo, or None if that is refused."""
        if tempo not in self._by_tempo:
            self._by_tempo[tempo] = None
            with unless_refused():
                self._by_tempo[tempo] = yield from self._try(self.options.but(tempo=tempo))
        return self._by_tempo[tempo]

    def _seek_tempo(self, natural: _Trial, due: int) -> jobs.Request[None]:
        """Try tempos by the secant method on logarithms, until the motion ends on the frame `due` or near it."""
        start, last, exponent = natural.plan.start, natural, LENGTH_EXPONENT
        wanted, slowest, quickest = max(due - start, 1), SLOWEST_TEMPO, HURRIED_TEMPOS[0]
        for _ in range(MAX_TEMPOS):
            length, known = max(last.end - start, 1), last.options.tempo
            if abs(length - wanted) <= (NEAR * wanted if self._may_set_arrival(last) else 0):
                return
            tempo = min(max(known * (length / wanted) ** (1 / exponent), slowest), quickest)
            if tempo in self._by_tempo:
                return
            if (trial := (yield from self._at_tempo(tempo))) is None:
                between = math.sqrt(tempo * known)
                slowest, quickest = (slowest, between) if tempo > known else (between, quickest)
                continue
            measured = math.log(length / max(trial.end - start, 1)) / math.log(tempo / known)
            last, exponent = trial, min(max(measured, LENGTH_EXPONENT / 3), 1.0)

    def _seek_arrival(self, due: int) -> jobs.Request[None]:
        """Move the arrival of the nearest trial by as much as that misses the frame `due`, if that is little."""
        trial = min(self._trials, key=lambda trial: abs(trial.end - due))
        is_little = abs(trial.end - due) <= MAX_TAKEN_UP * (due - trial.plan.start)
        # An object is slowed evenly by any amount, where a person would rather idle.
        is_slowed = self.options.performer is Performer.OBJECT and trial.end < due
        with unless_refused():
            for _ in range(MAX_ARRIVALS if self._may_set_arrival(trial) and (is_little or is_slowed) else 0):
                if trial.end == due or (arrive := trial.arrival + due - trial.end) <= trial.plan.start:
                    return
                trial = yield from self._try(trial.options.but(arrive=arrive, is_arrival_fitted=True))

    def _hurry(self, natural: _Trial, due: int) -> jobs.Request[None]:
        """Try the quickest tempo that can be planned, and refuse the request if that ends after the frame `due`.

        Every request comes to the same tempo here, so the length that the refusal names is always granted.
        """
        for tempo in (*HURRIED_TEMPOS, natural.options.tempo):
            if trial := (yield from self._at_tempo(tempo)):
                break
        assert trial is not None
        if (end := min(trial.end, natural.end)) > due:
            limits = ("arrive", "speed", "max_speed", "max_acceleration")
            given = [f"`{name}`" for name in limits if getattr(self.options, name, None) is not None]
            pace = f"with its {' and '.join(given)}" if given else "even in a hurry"
            raise too_short(self.options.title, self.options.length or 0, end - natural.plan.start + self.spent, pace)

    def _may_set_arrival(self, trial: _Trial) -> bool:
        """Tell whether the skill has an `arrive` that the user has left open, and a plan that heeds it."""
        return self.options.takes(ARRIVE) and self.options.get(ARRIVE) is None and not trial.plan.then

    def _after_idling(self, trial: _Trial, due: int) -> jobs.Request[Take]:
        """Key an idle, and then a motion like a trial's that arrives on the frame `due`."""
        start, setting_out = trial.plan.start, trial.plan.start + due - trial.end
        idled = yield from self.idle(trial.plan.performers[0], range(start, setting_out))
        take = yield from commit((yield from self.plan(trial.options.but(frame=setting_out, arrive=due))))
        return replace(take, frame_start=start, messages=tuple(dict.fromkeys([*idled.messages, *take.messages])))

    def _before_idling(self, trial: _Trial, due: int) -> jobs.Request[Take]:
        """Key a trial's plan, and then an idle for each of its performers until the frame `due`."""
        take = yield from commit(trial.plan)
        if take.frame_end > due and not self.options.handover:  # the plan's fallback has been keyed in its place
            least = take.frame_end - take.frame_start + self.spent
            raise too_short(self.options.title, self.options.length or 0, least, "on this rig")
        for performer in trial.plan.performers if take.frame_end < due else ():
            yield from self.idle(performer, range(take.frame_end, due))
        return replace(take, frame_end=max(take.frame_end, due))


def too_short(title: str, seconds: float, least_keys: int, why: str) -> PlanError:
    """Return the refusal of a length, which names the least in seconds."""
    least = math.ceil(100 * least_keys * timeline.interval() - 1e-6) / 100
    text = f"{title} takes at least {least:g} s {why}, and it has {seconds:.4g} s. Give it more seconds."
    return PlanError("out_of_reach", text)
