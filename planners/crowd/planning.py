"""Plan the tracks of a crowd's discs, list the faults that are left, and choose each agent's level of detail."""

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
from .steering import FLOOR_SEPARATION, SteeringSettings
from .tracks import TICK, Tracks, overlaps

AUTO_FOOTPRINTS = 100  # agents that `AUTO` gives the best level of detail at most; tuned
AUTO_ARMATURES = 250  # agents that `AUTO` gives an armature at most; tuned
RETRIES = 8  # simulations for an agent that is planned alone, among others that do not yield; tuned
RETRY_DELAY = 0.5  # seconds by which that agent sets out later each time; tuned
RETRY_SHARE = 0.95  # of the sum of two radii: an agent that comes nearer to another is planned again; tuned
STUCK_TIME = 8.0  # seconds at the end for which a stuck agent has got no nearer to its goal; tuned
STUCK_RADIUS = 1.5  # metres within which it has stayed for that time; tuned
OVERLAP_SHARE = 0.8  # of the sum of two radii: bodies whose hips are nearer are in each other; tuned
CLEAR_START_TIME = 1.5  # seconds after the first frame for which a start must be clear of unyielding discs; tuned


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
    """Simulate a crowd's discs. Return their tracks, and a fault for each agent that is stuck at the end.

    `starts` has a row for each agent, which is NaN if the agent may start anywhere in its area. `others` are the
    unyielding discs, and their ticks are those of the result. A lone agent is tried with several start times.
    """
    early = others.places[: round((CLEAR_START_TIME - min(others.start, 0)) / TICK) : 3]
    late = others.places[-1]
    taken = early[np.isfinite(early[..., 0])], late[np.isfinite(late[:, 0])]
    layout = lay_out(ground, flows, agents, starts, taken, seed, progress)
    tried = []
    for attempt in range(RETRIES if len(agents) == 1 else 1):
        delayed = replace(agents, sets_out=agents.sets_out + RETRY_DELAY * attempt)
        simulation = Simulation(ground, delayed, layout, others, settings, progress)
        tracks = simulation.run()
        stuck = _stuck_agents(tracks, simulation.arrivals, simulation.progress_times)
        hits = disc_overlaps(tracks.beside(others), 1, ground.size, RETRY_SHARE) if len(agents) == 1 else []
        tried.append((sum(hit.depth for hit in hits) + len(stuck), attempt, tracks, stuck))
        if not tried[-1][0]:
            break
    return min(tried)[2:]


def _stuck_agents(tracks: Tracks, arrivals: Floats, progress_times: Floats) -> list[CrowdFault]:
    """Return a fault for each agent that has not arrived, and has long neither moved much nor got nearer its goal."""
    places = tracks.held()[0]
    times = tracks.times
    is_away = length((places - places[-1])[..., :2]) > STUCK_RADIUS
    since = times[np.where(is_away.any(axis=0), len(times) - 1 - is_away[::-1].argmax(axis=0), 0)]
    since = np.maximum(since, progress_times)
    stuck = np.flatnonzero(np.isinf(arrivals) & (since < times[-1] - STUCK_TIME) & tracks.is_present.any(axis=0))
    return [CrowdFault(i, None, since[i], times[-1], times[-1], 0.0, places[-1, i]) for i in stuck.tolist()]


def disc_overlaps(tracks: Tracks, count: int, size: float, share: float = OVERLAP_SHARE) -> list[CrowdFault]:
    """Return a fault for each pair of discs that come nearer than a share of the sum of their radii.

    Only pairs with one of the first `count` discs are listed.
    """
    found = []
    times = tracks.times
    for (agent, other), depths in overlaps(tracks.places, share * tracks.radii, FLOOR_SEPARATION * size, count).items():
        tick, depth = max(depths, key=lambda pair: pair[1])
        when = times[depths[0][0]], times[depths[-1][0]], times[tick]
        found.append(CrowdFault(agent, other, *when, depth, tracks.places[tick, agent]))
    return found


def choose_levels(
    asked: Sequence[str], tracks: Tracks, camera: Floats | None, near: float, far: float, count: int
) -> list[str]:
    """Return each agent's level of detail, with every `AUTO` that was asked for replaced.

    With a camera's (ticks, 3) path, an agent that comes within `near` metres of it gets footprints, and one within
    `far` metres gets cycles, the nearest agents first. Without one, the crowd's `count` decides for all.
    """
    levels = np.array(asked, object)
    automatic = np.flatnonzero(np.array(asked) == AUTO)
    if camera is None:
        levels[automatic] = FOOTPRINTS if count <= AUTO_FOOTPRINTS else INSTANCES
        return list(levels)
    distances = np.nan_to_num(length(tracks.places[::5, automatic] - camera[::5, None]), nan=np.inf).min(axis=0)
    ranks: Ints = np.argsort(np.argsort(distances, kind="stable"))
    armatures_left = min(AUTO_ARMATURES, MOST_ARMATURES - np.isin(levels, (FOOTPRINTS, CYCLES)).sum())
    has_armature = (distances < max(far, near)) & (ranks < armatures_left)
    armature_levels = np.where((distances < near) & (ranks < AUTO_FOOTPRINTS), FOOTPRINTS, CYCLES)
    levels[automatic] = np.where(has_armature, armature_levels, INSTANCES).tolist()
    return list(levels)
