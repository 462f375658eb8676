"""The request that makes a crowd, or plans some of its people anew: capture, tracks, bodies, and then the scene."""

from collections.abc import Collection
from contextlib import ExitStack, closing
from dataclasses import dataclass, field, replace
from functools import partial
from operator import methodcaller
from typing import Any

import bpy
import numpy as np

from ...planners.arrays import Floats
from ...planners.crowd import planning
from ...planners.crowd.cycles import POSES
from ...planners.crowd.people import RUN_UP, Flow, People, cast, widest
from ...planners.crowd.steering import Conduct
from ...planners.crowd.tracks import TICK, Tracks
from ...planners.crowd.walking import Part, Stage
from ...planners.crowd.words import AUTO, INSTANCES, OVER_TIME, WALKING
from ...planners.errors import PlanError
from ...planners.geometry.world import Scenery
from ...shots.crowds import CrowdPlan
from .. import jobs, lookup, places, settings, timeline
from ..clips.casting import Cast
from ..obstacles import Selection
from ..results import Crowd, Finding
from . import bodies, copies, instances, placing, roster, site, stored_tracks
from .models import Model, read_model
from .roster import Roster
from .stored_tracks import Stored

MARGINS = (8.0, 25.0, 70.0)  # metres round an adult's areas within which scenery is captured, tried in turn
TAIL = 2.0  # seconds that are planned after the last frame, so that people are still in their stride on it
ALL_INSTANCED = (
    f"With no camera to choose by, a crowd of more than {planning.BEST} is all instanced walkers. "
    "Add a camera, or choose the detail."
)
GONE = "Number {} had been sent to '{}', which is gone, so it goes to its flow's goal."
ABSENT = "{:,} of the people found no time or no room to enter. Make the start area larger, or the crowd longer."


@dataclass(frozen=True, eq=False)
class Revision:
    """Of a crowd that is there."""

    crowd: Any
    roster: Roster  # as it is to be
    numbers: Collection[int]  # who is planned anew
    seed: int | None = None  # None keeps their tracks, and only gives them new bodies
    keeps_starts: bool = True
    goals: dict[int, Any] = field(default_factory=dict)  # new ones, as objects or points


def resolved(plan: CrowdPlan, numbers: Collection[int] | None) -> CrowdPlan:
    """With the scene's objects for its names. A flow that has none of some people may have lost its areas."""
    flows, first = [], 0
    for flow in plan.flows:
        try:
            flows.append(
                replace(flow, start=places.place(flow.start, "start area"), goal=places.place(flow.goal, "goal area"))
            )
        except PlanError:
            if numbers is None or any(first <= number < first + flow.count for number in numbers):
                raise
            flows.append(replace(flow, start=None, goal=None))
        first += flow.count
    whole = next(flow for flow in flows if flow.start is not None)
    flows = [flow if flow.start is not None else replace(flow, start=whole.start, goal=whole.goal) for flow in flows]
    characters = tuple(map(lookup.character, plan.characters))
    for armature in characters:
        lookup.require_posable(armature)
    return replace(
        plan,
        characters=characters,
        flows=tuple(flows),
        frame=bpy.context.scene.frame_current if plan.frame is None else plan.frame,
        obstacles=None if plan.obstacles is None else lookup.collection(plan.obstacles),
        exclude=tuple(lookup.scene_objects(plan.exclude, "excluded object")),
    )


def populate(plan: CrowdPlan, revision: Revision | None = None) -> jobs.Request[Crowd]:
    """Nothing is in the scene until the last step, and what was made for it is removed on any failure."""
    plan = resolved(plan, revision.numbers if revision else None)
    first = lookup.whole(plan.frame, "frame")
    last = revision.roster.frames[1] if revision else first + max(round(plan.seconds / timeline.interval()), 1)
    frames, cast_of_clips = range(first, lookup.whole(last, "last frame") + 1), Cast.of(plan.clips, "auto", None)
    if revision and not np.isclose(stored_tracks.of_crowd(revision.crowd).frames_a_tick * timeline.interval(), TICK):
        raise lookup.bad(
            f"The frame rate has changed since '{revision.crowd.name}' was made. Set it back, or add it anew."
        )
    yield jobs.load_kernels
    yield partial(jobs.load_kernels, group="crowd")
    with ExitStack() as clean_up, ExitStack() as rollback:
        making = _Making(plan, revision, frames, rollback)
        with timeline.visiting(first):
            for armature in plan.characters:
                model, told = yield from read_model(armature, cast_of_clips, first, clean_up)
                making.models.append(model)
                making.messages += told
            try:
                made = yield from making.run(cast_of_clips.excluded() if cast_of_clips else [])
            except PlanError as refusal:
                where = refusal.where and np.array(refusal.where) / timeline.unit()
                raise PlanError(refusal.status, str(refusal), where) from None
        rollback.pop_all()
        before = (revision.crowd, revision.roster, revision.goals) if revision else (None, None, {})
        crowd, told = placing.place(made, plan, *before)
    for message in (messages := tuple(dict.fromkeys([*making.messages, *told]))):
        print(f"Waypose: {message}", flush=True)
    timeline.refresh(bpy.context.scene.frame_current_final)
    agents = tuple(roster.agents_of(crowd).values())
    return Crowd(
        first,
        last,
        agents,
        tuple(sorted(making.findings, key=_gravity)),
        crowd,
        int((made.stored.looks >= 0).sum()),
        messages,
    )


def _gravity(finding: Finding) -> tuple[bool, float]:
    return finding.kind != "stuck", -finding.amount


@dataclass(eq=False)
class _Making:
    plan: CrowdPlan
    revision: Revision | None
    frames: range
    rollback: ExitStack
    models: list[Model] = field(default_factory=list)
    findings: list[Finding] = field(default_factory=list)
    messages: list[str] = field(default_factory=list)

    def run(self, ignored: list[Any]) -> jobs.Request[placing.Made]:
        plan, revision = self.plan, self.revision
        start = -RUN_UP if any(flow.entry == WALKING for flow in plan.flows) else 0.0
        old = stored_tracks.of_crowd(revision.crowd) if revision else None
        times = old.tracks.times if old else start + TICK * np.arange(round((plan.seconds + TAIL - start) / TICK) + 1)
        areas, flows, everyone = self._casting()
        who = np.array(sorted(revision.numbers) if revision else everyone.numbers, int)
        people = everyone.only(who)
        there, tracks, troubles = yield from self._tracks(areas, flows, people, times, old, ignored)

        is_shown = (times >= 0) & (times <= (len(self.frames) - 1) * timeline.interval())
        lasting = tracks.is_present[is_shown].sum(axis=0) > 3
        self.messages += there.messages + [ABSENT.format((~lasting).sum())] * (not lasting.all())
        levels = np.where(lasting, self._levels(everyone, who, tracks), INSTANCES)
        names = [self._name(number, level) for number, level in zip(who.tolist(), levels, strict=True)]
        seen = tracks.beside(there.others)
        embodied, hips = yield from self._bodies(people, levels, names, seen, there.ground.terrain.scenery)
        hips[~is_shown] = np.nan
        troubles += yield lambda _: planning.crushes(replace(seen, places=hips), len(who), there.ground.size)
        self._report(troubles, [*names, *there.names], people)
        stored, poses = yield from self._stored(old, everyone, who, tracks, (levels == INSTANCES) & lasting)
        return placing.Made(self.frames, embodied, dict(zip(who.tolist(), names, strict=True)), stored, poses)

    def _tracks(
        self,
        areas: dict[Any, Any],
        flows: list[Flow],
        people: People,
        times: Floats,
        old: Stored | None,
        ignored: list[Any],
    ) -> jobs.Request[tuple[site.Site, Tracks, list[planning.Trouble]]]:
        """And their site, among whose others are the crowd's walkers that are not planned anew."""
        plan, revision, who = self.plan, self.revision, people.numbers
        kept, starts = Tracks.none(float(times[0]), len(times)), np.full((len(who), 3), np.nan)
        if old and revision:
            kept = old.tracks.only((old.looks >= 0) & ~np.isin(np.arange(plan.count), who))
            if revision.keeps_starts:
                starts = old.tracks.places[old.tracks.is_present.argmax(axis=0)[who], who]
        seed, bulk = revision.seed if revision else plan.seed, widest([model.extra.kind for model in self.models])
        people = people if seed is None or seed == plan.seed else people.varied(seed)
        conduct = Conduct(plan.routes, plan.vision)
        margins, surroundings = iter(MARGINS), self._surroundings(ignored)
        while True:
            margin = next(margins)
            there = yield from site.capture_site(areas, plan.count, bulk, margin, *surroundings, self.frames, times)
            names = there.names + ["an instanced walker"] * len(kept.radii)
            there = replace(there, others=there.others.beside(kept), names=names)
            if old and seed is None:
                return there, old.tracks.only(who), []
            try:
                given = there.ground, flows, people, starts, there.others, conduct, seed or 0
                tracks, troubles = yield partial(planning.plan_tracks, *given)
                return there, tracks, troubles
            except PlanError as refusal:
                if refusal.status != "no_route" or margin == MARGINS[-1] or not there.may_go_on:
                    raise

    def _bodies(
        self, people: People, levels: Any, names: list[str], seen: Tracks, scenery: Scenery
    ) -> jobs.Request[tuple[dict[int, tuple[Model, bodies.Embodied]], Floats]]:
        """Of those who get an armature, by number. And the places of the tracks, with their hips for their discs."""
        clips, cast_list = [], list[bodies.Person]()
        for model in self.models:
            clips.append((yield from bodies.cycles_of(model, 0)) if model.casting else None)
        stage = Stage([model.extra for model in self.models], clips, scenery, seen)
        for row in np.flatnonzero(levels != INSTANCES).tolist():
            kind, seed = int(people.kinds[row]), (self.plan.seed, int(people.numbers[row]))
            part = Part(row, kind, float(people.scales[row]), seed, *bodies.keys_of(seen, row, self.frames))
            cast_list.append(bodies.Person(names[row], self.models[kind], levels[row], part))
        embodied, hips = {}, seen.places.copy()
        with closing(bodies.crew_for(cast_list, stage)) as crew:
            for count, person in enumerate(cast_list):
                yield methodcaller(
                    "enter", f"Keying {count + 1} of {len(cast_list)}", 0.3 + 0.65 * count / len(cast_list)
                )
                body, row = (yield from bodies.embody(person, stage, crew, self.frames)), person.part.index
                self.rollback.callback(copies.remove, [body.armature])
                embodied[int(people.numbers[row])] = person.model, body
                keyed = (np.arange(body.first, body.last + 1) - self.frames.start) * timeline.interval()
                own = (seen.times >= keyed[0]) & (seen.times <= keyed[-1])
                hips[own, row, :2] = np.array([np.interp(seen.times[own], keyed, body.hips[:, k]) for k in (0, 1)]).T
                self.findings += body.findings
                self.messages += body.messages
        return embodied, hips

    def _casting(self) -> tuple[dict[Any, Any], list[Flow], People]:
        """The areas by their places, the flows, and the people. One who was sent elsewhere has a flow of its own."""
        plan, revision, goals = self.plan, self.revision, {}
        if revision:
            goals = {int(n): roster.found(revision.crowd, goal) for n, goal in revision.roster.goals.items()}
            gone = [n for n, goal in goals.items() if isinstance(goal, str) and goal not in bpy.context.scene.objects]
            for number in {*gone} & {*revision.numbers} - {*revision.goals}:
                self.messages.append(GONE.format(number, goals.pop(number)))
                del revision.roster.goals[str(number)]
            goals |= revision.goals
            goals = {n: places.place(goal, "goal") for n, goal in goals.items() if n in revision.numbers}
        timeline.go_to(self.frames.start)
        every = (*(place for flow in plan.flows for place in (flow.start, flow.goal)), *goals.values())
        areas, flows = {place: site.area_of(place) for place in dict.fromkeys(every)}, []
        for flow in plan.flows:
            over = (plan.seconds if flow.over is None else flow.over) if flow.entry == OVER_TIME else 0.0
            ends = areas[flow.start], areas[flow.goal]
            flows.append(Flow(*ends, flow.count, flow.entry, over, flow.leave, flow.group, flow.speed))
        people = cast(flows, [model.extra.kind for model in self.models], plan.seed)
        for number, goal in goals.items():
            flows.append(replace(flows[people.flows[number]], goal=areas[goal], count=0))
            people.flows[number] = len(flows) - 1
        return areas, flows, people

    def _surroundings(self, ignored: list[Any]) -> tuple[Selection, list[Any]]:
        """What counts as an obstacle, and the other crowds."""
        plan, revision = self.plan, self.revision
        only, excluded = plan.obstacles or settings.of(bpy.context.scene).obstacles, {*plan.exclude, *ignored}
        admitted = None if only is None else {*only.all_objects, *(roster.made_by(revision.crowd) if revision else ())}
        for number, agent in roster.agents_of(revision.crowd).items() if revision else ():
            if revision and number in revision.numbers:
                excluded |= {agent, *agent.children_recursive, *copies.parts_of(agent, revision.crowd)}
        crowds = [crowd for crowd in roster.in_scene() if not (revision and crowd == revision.crowd)]
        excluded |= {area for crowd in crowds for area in roster.areas_of(crowd) if area.hide_render}
        return Selection(admitted, excluded), crowds

    def _levels(self, everyone: People, who: Any, tracks: Tracks) -> list[str]:
        plan, by_hand = self.plan, self.revision.roster.details if self.revision else {}
        of_flows = np.repeat([flow.detail or plan.detail for flow in plan.flows], [flow.count for flow in plan.flows])
        asked = [by_hand.get(str(number), of_flows[number]) for number in who.tolist()]
        camera = site.camera_path(self.frames.start + tracks.times / timeline.interval()) if AUTO in asked else None
        self.messages += [ALL_INSTANCED] * (AUTO in asked and camera is None and len(everyone) > planning.BEST)
        return planning.levels_of(asked, tracks, camera, plan.near, plan.far, len(everyone))

    def _name(self, number: int, level: str) -> str:
        if level == INSTANCES:
            return f"walker {number}"
        if self.revision and (agent := roster.agents_of(self.revision.crowd).get(number)):
            return str(agent.name)
        prefix = self.revision.crowd.name if self.revision else placing.next_name()
        return placing.unused(f"{prefix} {number:03}")

    def _report(self, troubles: list[planning.Trouble], names: list[str], people: People) -> None:
        for trouble in {
            (t.person, t.other is not None and names[t.other]): t for t in sorted(troubles, key=lambda t: t.depth)
        }.values():
            first, last, worst = (
                int(np.clip(self.frames.start + round(time / timeline.interval()), self.frames[0], self.frames[-1]))
                for time in (trouble.first, trouble.last, trouble.worst)
            )
            kind, other = ("stuck", None) if trouble.other is None else ("penetration", names[trouble.other])
            hips = self.models[people.kinds[trouble.person]].rig.figure.roles["hips"]
            where = trouble.where / timeline.unit()
            found = Finding(kind, range(first, last + 1), hips, other, trouble.depth, worst, tuple(where.tolist()))
            self.findings.append(replace(found, character=names[trouble.person]))

    def _stored(
        self, old: Stored | None, everyone: People, who: Any, tracks: Tracks, is_instanced: Any
    ) -> jobs.Request[tuple[Stored, Any]]:
        """And the collection of poses, if it is new."""
        timing = self.frames.start + tracks.start / timeline.interval(), TICK / timeline.interval()
        zeros = np.zeros(tracks.yaws.shape, np.float32)
        stored = old or Stored(tracks, *timing, zeros, zeros.copy(), np.zeros(len(who), int), everyone.scales)
        stored.tracks.places[:, who], stored.tracks.yaws[:, who] = tracks.places, tracks.yaws
        stored = replace(stored, tracks=replace(stored.tracks))
        stored.looks[who] = np.where(is_instanced, POSES * everyone.kinds[who], -1)
        (places, yaws), poses = tracks.held(), None
        for kind, model in enumerate(self.models if is_instanced.any() else ()):
            cycles, own = (yield from bodies.cycles_of(model, 0)), is_instanced & (everyone.kinds[who] == kind)
            phases, stored.gears[:, who[own]] = cycles.timing(
                places[:, own], yaws[:, own], everyone.scales[who[own]], TICK
            )
            stored.phases[:, who[own]] = phases + everyone.phases[who[own]]
            holder = stored_tracks.holder_of(self.revision.crowd) if self.revision else None
            if not (holder and instances.poses_of(holder)):
                if poses is None:
                    self.rollback.callback(instances.remove_poses, poses := bpy.data.collections.new("Walker Poses"))
                instances.bake(model, cycles, POSES * kind, poses)
        return stored, poses
