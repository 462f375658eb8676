"""Plan a crowd's tracks, choose each person's level of detail, and say what is left wrong."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from ..arrays import Floats, Ints
from ..geometry.rotations import length
from ..progress import Progress
from .agents import AgentFlow, Agents
from .choices import AUTO, CYCLES, FOOTPRINTS, INSTANCES, MOST_ARMATURES
from .faults import CrowdFault
from .ground import CrowdGround
from .layout import lay_out
from .simulation import Simulation
from .steering import STOREY, SteeringSettings
from .tracks import TICK, Tracks, overlaps

BEST, ON_ARMATURES = 100, 250  # people that get the best level unasked, and an armature
RETRIES, LATER = 8, 0.5  # for one person among others who do not yield, who waits so many seconds more each time
PATIENCE, ROAMING = 8.0, 1.5  # one is stuck that gets no nearer for so many seconds, and stays within so many metres
TOUCHING = 0.8  # of two discs' radii: bodies whose hips are nearer than that are in each other
AWAY = 1.5  # seconds for which a start must be clear of what does not yield


def plan_tracks(
    ground: CrowdGround,
    flows: Sequence[AgentFlow],
    agents: Agents,
    starts: Floats,
    others: Tracks,
    settings: SteeringSettings,
    seed: int,
    progress: Progress,
) -> tuple[Tracks, list[CrowdFault]]:
    """With who is stuck at the end. `starts` is not a number for those who may start anywhere in their area."""
    early, late = others.places[: round((AWAY - min(others.start, 0)) / TICK) : 3], others.places[-1]
    taken = early[np.isfinite(early[..., 0])], late[np.isfinite(late[:, 0])]
    layout, tried = lay_out(ground, flows, agents, starts, taken, seed, progress), []
    for attempt in range(RETRIES if len(agents) == 1 else 1):
        own = replace(agents, sets_out=agents.sets_out + LATER * attempt)
        tracks = (simulation := Simulation(ground, own, layout, others, settings, progress)).run()
        stuck = _stuck(tracks, simulation.arrivals, simulation.got_on)
        hits = crushes(tracks.beside(others), 1, ground.size, 0.95) if len(agents) == 1 else []
        tried.append((sum(hit.depth for hit in hits) + len(stuck), attempt, tracks, stuck))
        if not tried[-1][0]:
            break
    return min(tried)[2:]


def _stuck(tracks: Tracks, arrivals: Floats, got_on: Floats) -> list[CrowdFault]:
    places, times = tracks.held()[0], tracks.times
    is_away = length((places - places[-1])[..., :2]) > ROAMING
    since = times[np.where(is_away.any(axis=0), len(times) - 1 - is_away[::-1].argmax(axis=0), 0)]
    since = np.maximum(since, got_on)
    stuck = np.flatnonzero(np.isinf(arrivals) & (since < times[-1] - PATIENCE) & tracks.is_present.any(axis=0))
    return [CrowdFault(i, None, since[i], times[-1], times[-1], 0.0, places[-1, i]) for i in stuck.tolist()]


def crushes(tracks: Tracks, count: int, size: float, share: float = TOUCHING) -> list[CrowdFault]:
    """Where one of the first few is nearer to another than a share of their radii."""
    found, times = [], tracks.times
    for (agent, other), moments in overlaps(tracks.places, share * tracks.radii, STOREY * size, count).items():
        tick, depth = max(moments, key=lambda state: state[1])
        span = times[moments[0][0]], times[moments[-1][0]], times[tick]
        found.append(CrowdFault(agent, other, *span, depth, tracks.places[tick, agent]))
    return found


def levels_of(
    asked: Sequence[str], tracks: Tracks, camera: Floats | None, near: float, far: float, count: int
) -> list[str]:
    """Those that are `AUTO` by how near each comes to a camera's (ticks, 3) path, in a crowd of `count`."""
    levels, own = np.array(asked, object), np.flatnonzero(np.array(asked) == AUTO)
    if camera is None:
        levels[own] = FOOTPRINTS if count <= BEST else INSTANCES
        return list(levels)
    away = np.nan_to_num(length(tracks.places[::5, own] - camera[::5, None]), nan=np.inf).min(axis=0)
    ranks: Ints = np.argsort(np.argsort(away, kind="stable"))
    has_armature = (away < max(far, near)) & (
        ranks < min(ON_ARMATURES, MOST_ARMATURES - np.isin(levels, (FOOTPRINTS, CYCLES)).sum())
    )
    levels[own] = np.where(
        has_armature, np.where((away < near) & (ranks < BEST), FOOTPRINTS, CYCLES), INSTANCES
    ).tolist()
    return list(levels)
