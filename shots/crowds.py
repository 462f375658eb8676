"""What is asked of a crowd, as plain data. Objects are given by name, as in a step."""

from collections.abc import Callable, Mapping
from dataclasses import MISSING, dataclass, fields, replace
from typing import Any

from ..planners.clips.choices import is_file
from ..planners.crowd import choices
from ..planners.crowd.choices import AUTO, CORRIDORS, ENTRIES, GLOBAL_PLANNERS, LEVELS, STANDING
from . import values
from .option_types import AnObject, APlace, ClipList
from .steps import MOST_CHARACTERS, MOST_SEED
from .values import bad

MOST_CROWDS = 16  # in one shot file
MOST_EXCLUDED = 1000  # objects that one crowd leaves out of its obstacles
MOST_DISTANCE = 1e4  # metres, for `near` and `far`


@dataclass(frozen=True)
class Flow:
    """Some people who go from one area to another.

    An area is a mesh, which means the ground under it. An empty or a point means as much ground round it as is needed.
    With the entry "seated" the start is furniture, and with `sit` the goal is. Each person then has a place on that.
    """

    start: Any
    goal: Any
    count: int
    entry: str = STANDING
    """With "walking" the people are under way on the first frame, and with "over_time" they appear one by one.
    With "seated" they sit on the start, and stand up one by one."""
    over: float | None = None
    """The seconds in which all appear, if they enter over time. By default that is as long as the crowd lasts.
    For people who start seated it is the seconds in which all begin to stand up, which by default are a few."""
    leave: bool = False
    """Whether the people vanish in the goal area, and so need no room there."""
    group: int = 1
    """The most people who walk together."""
    speed: float | None = None
    """The people's mean speed, in m/s. By default it suits each one's legs."""
    detail: str | None = None
    """The level of detail for these people, in place of the crowd's."""
    sit: bool = False
    """Whether the people sit down on the goal, and stay there."""

    def __post_init__(self) -> None:
        checked: dict[str, Any] = {
            "count": values.whole(self.count, "count", 1, choices.MOST_AGENTS),
            "entry": values.word(self.entry, "entry", ENTRIES),
            "over": _optional(values.amount, self.over, "over", 0, choices.MOST_SECONDS, "seconds"),
            "leave": values.switch(self.leave, "leave"),
            "group": values.whole(self.group, "group", 1, choices.MOST_IN_GROUP),
            "speed": _optional(
                values.amount, self.speed, "speed", choices.LEAST_FLOW_SPEED, choices.MOST_FLOW_SPEED, "m/s"
            ),
            "detail": _optional(values.word, self.detail, "detail", (AUTO, *LEVELS)),
            "sit": values.switch(self.sit, "sit"),
        }
        if self.over is not None and checked["entry"] not in choices.GRADUAL_ENTRIES:
            text = "`over` is for people who enter over time, or who start seated."
            raise bad(f'{text} Give entry = "{choices.OVER_TIME}" or "{choices.SEATED}" too.')
        if checked["sit"] and checked["leave"]:
            raise bad("People cannot both sit down at their goal and leave there. Turn `sit` or `leave` off.")
        vars(self).update(checked)

    @property
    def uses_seats(self) -> bool:
        """Whether the people start or end on furniture."""
        return self.sit or self.entry == choices.SEATED


@dataclass(frozen=True)
class CrowdPlan:
    """The arguments of `api.crowd`, checked as far as can be without a scene."""

    characters: tuple[Any, ...]
    flows: tuple[Flow, ...]
    seconds: float
    frame: int | None = None
    seed: int = 0
    detail: str = AUTO
    near: float = 15.0
    far: float = 40.0
    routes: str = CORRIDORS
    vision: bool = False
    clips: Any = None
    obstacles: Any = None
    exclude: tuple[Any, ...] = ()

    def __post_init__(self) -> None:
        checked: dict[str, Any] = {
            "characters": _as_tuple(self.characters, "characters", 1, MOST_CHARACTERS),
            "flows": _as_tuple(self.flows, "flows", 1, choices.MOST_FLOWS),
            "seconds": values.amount(self.seconds, "seconds", choices.LEAST_SECONDS, choices.MOST_SECONDS, "seconds"),
            "frame": _optional(values.whole, self.frame, "frame"),
            "seed": values.whole(self.seed, "seed", 0, MOST_SEED),
            "detail": values.word(self.detail, "detail", (AUTO, *LEVELS)),
            "near": values.amount(self.near, "near", 0, MOST_DISTANCE),
            "far": values.amount(self.far, "far", 0, MOST_DISTANCE),
            "routes": values.word(self.routes, "routes", GLOBAL_PLANNERS),
            "vision": values.switch(self.vision, "vision"),
            "exclude": _as_tuple(self.exclude, "exclude", 0, MOST_EXCLUDED),
        }
        vars(self).update(checked)
        if strays := [flow for flow in self.flows if not isinstance(flow, Flow)]:
            raise bad(f"Each of `flows` must be a Flow(start, goal, count), not {values.quoted(strays[0])}.")
        armatures = sum(
            flow.count
            for flow in self.flows
            if flow.uses_seats or (flow.detail or self.detail) in (choices.FOOTPRINTS, choices.CYCLES)
        )
        sitters = sum(flow.count for flow in self.flows if flow.uses_seats)
        live = 0 if self.routes == CORRIDORS else self.count
        for amount, most, what, advice in (
            (self.count, choices.MOST_AGENTS, "people", "Make several crowds"),
            (sitters, choices.MOST_ARMATURES, "people on seats, who each need an armature", "Make several crowds"),
            (armatures, choices.MOST_ARMATURES, "armatures", f'Use the detail "{AUTO}" or "{choices.INSTANCES}"'),
            (live, choices.MOST_ON_LIVE_ROUTES, f"people on {self.routes} routes", f'Use the routes "{CORRIDORS}"'),
            (self.count * self.seconds, choices.MOST_AGENT_SECONDS, "seconds of walking in all", "Ask for less time"),
        ):
            if amount > most:
                raise bad(f"The crowd would have {amount:,.0f} {what}, and the limit is {most:,}. {advice}.")

    @property
    def count(self) -> int:
        """The number of agents in all the flows."""
        return sum(flow.count for flow in self.flows)

    @classmethod
    def from_table(cls, value: object) -> "CrowdPlan":
        """Check a crowd's table from a shot file, and return its plan."""
        given = _table(value, "A crowd", cls)
        if isinstance(given["flows"], Mapping):
            raise bad("Each flow begins with [[crowds.flows]], in double brackets.")
        flows = values.listed(given["flows"], "flows", choices.MOST_FLOWS)
        given["flows"] = [Flow(**_table(flow, "A flow", Flow)) for flow in flows]
        plan = cls(**given)
        return replace(
            plan.mapped(
                lambda value, what: (APlace() if what in ("start", "goal") else AnObject()).stored(value, what)
            ),
            clips=_optional(lambda clips: ClipList().stored(clips, "clips") or None, plan.clips),
            obstacles=_optional(values.text, plan.obstacles, "obstacles"),
        )

    def mapped(self, change: Callable[[Any, str], Any]) -> "CrowdPlan":
        """Return the plan with `change` applied to each object and place. `change` is also given the option's name."""
        return replace(
            self,
            flows=tuple(replace(f, start=change(f.start, "start"), goal=change(f.goal, "goal")) for f in self.flows),
            characters=tuple(change(one, "characters") for one in self.characters),
            exclude=tuple(change(one, "exclude") for one in self.exclude),
        )

    def varied(self, seed: int, obstacles: str | None) -> "CrowdPlan":
        """Return the plan within a shot, whose seed is added to its own and whose obstacles are its default."""
        return replace(self, seed=(self.seed + seed) % (MOST_SEED + 1), obstacles=self.obstacles or obstacles)

    def with_clips(self, change: Callable[[Any], Any]) -> "CrowdPlan":
        """Return the plan with `change` applied to each of its clips."""
        return replace(self, clips=tuple(map(change, self.clips))) if isinstance(self.clips, list | tuple) else self

    def with_paths(self, change: Callable[[str], str]) -> "CrowdPlan":
        """Return the plan with `change` applied to the path of each clip file."""
        return self.with_clips(lambda name: change(name) if is_file(name) else name)

    @property
    def clip_files(self) -> list[str]:
        """The paths of those clips that are files."""
        return list(filter(is_file, self.clips)) if isinstance(self.clips, tuple) else []

    def to_table(self) -> dict[str, Any]:
        """Return the crowd's table for a shot file, without the values that are at their defaults."""
        return _non_defaults(self) | {"flows": list(map(_non_defaults, self.flows))}


def _optional(check: Callable[..., Any], value: object, *arguments: object) -> Any:
    return None if value is None else check(value, *arguments)


def _as_tuple(value: Any, what: str, least: int, most: int) -> tuple[Any, ...]:
    """Return one value or several as a tuple, and refuse too few or too many."""
    given = list(value) if isinstance(value, list | tuple) or hasattr(value, "__next__") else [value]
    if len(values.listed(given, what, most)) < least:
        raise bad(f"`{what}` is empty. Give at least one.")
    return tuple(given)


def _table(value: object, what: str, kind: type[Flow | CrowdPlan]) -> dict[str, Any]:
    """Return a table whose keys are fields of a dataclass, and refuse one that lacks a field with no default."""
    given = values.table(value, what, [item.name for item in fields(kind)])
    if missing := [item.name for item in fields(kind) if item.default is MISSING and item.name not in given]:
        raise bad(f"{what} needs `{missing[0]}`.")
    return given


def _non_defaults(data: Flow | CrowdPlan) -> dict[str, Any]:
    return {item.name: value for item in fields(data) if (value := getattr(data, item.name)) != item.default}
