"""A step of avoidance against RVO2's, with the same discs, neighbours, time horizon and preferred velocities."""

import time
from collections.abc import Callable, Iterator
from pathlib import Path

import numpy as np
import pyrvo
from scipy.spatial import cKDTree

from waypose.planners.arrays import Floats
from waypose.planners.crowd import avoidance, neighbours
from waypose.planners.crowd.neighbours import HORIZON, RADIUS, TOP_SPEED, VX, VY, WEIGHT
from waypose.planners.crowd.steering import NEIGHBOUR_RANGE, NEIGHBOURS
from waypose.planners.crowd.tracks import TICK

DISC_RADIUS = 0.21  # metres
FASTEST = 1.6  # m/s
TIME_HORIZON = 1.5  # seconds
APART = 1.0  # metres between two starts
THERE = 0.3  # metres from its goal at which a disc has arrived
OVERLAP = 0.005  # metres by which two discs must overlap for it to count
STEPS = 600
# A step takes the preferred velocities, and returns the new positions and the seconds that it took.
Step = Callable[[Floats], tuple[Floats, float]]


def crossing(count: int, seed: int) -> tuple[Floats, Floats, Floats]:
    """Return starts, goals and speeds. The discs swap places at random within blocks of a hundred, 10 m square."""
    rng, (across, along) = np.random.default_rng(seed), {1000: (5, 2), 10_000: (10, 10)}[count]
    blocks, spots = np.indices((across, along)).reshape(2, -1).T, np.indices((10, 10)).reshape(2, -1).T
    starts = APART * (10 * blocks[:, None] + spots + rng.uniform(-0.2, 0.2, (len(blocks), 100, 2)))
    goals = np.array([rng.permutation(block) for block in starts])
    return starts.reshape(-1, 2), goals.reshape(-1, 2), rng.uniform(1.1, 1.5, count)


def ours(starts: Floats, threads: int | None) -> Step:
    discs = np.zeros((len(starts), neighbours.COLUMNS))
    discs[:, :2], discs[:, [RADIUS, WEIGHT, TOP_SPEED, HORIZON]] = starts, (DISC_RADIUS, 1, FASTEST, TIME_HORIZON)
    seen, walls = np.ones((len(starts), NEIGHBOURS), bool), np.empty((len(starts), 0, 3))

    def step(preferred_velocities: Floats) -> tuple[Floats, float]:
        began = time.perf_counter()
        near = neighbours.nearest(discs, NEIGHBOURS, NEIGHBOUR_RANGE, 1.0, threads)
        velocities = avoidance.new_velocities(
            discs, preferred_velocities, near, seen, walls, avoidance.AvoidanceSettings(TICK), threads
        )
        discs[:, VX : VY + 1] = velocities
        discs[:, :2] += TICK * velocities
        return discs[:, :2].copy(), time.perf_counter() - began

    return step


def theirs(starts: Floats) -> Step:
    """Return RVO2's step. Only `do_step` is timed, and not the calls that set velocities and read positions."""
    simulator = pyrvo.RVOSimulator(TICK, NEIGHBOUR_RANGE, NEIGHBOURS, TIME_HORIZON, TIME_HORIZON, DISC_RADIUS, FASTEST)
    for start in starts.tolist():
        simulator.add_agent(start)

    def step(preferred_velocities: Floats) -> tuple[Floats, float]:
        for number, velocity in enumerate(preferred_velocities.tolist()):
            simulator.set_agent_pref_velocity(number, velocity)
        began = time.perf_counter()
        simulator.do_step()
        spent = time.perf_counter() - began
        return np.array(
            [(p.x, p.y) for p in map(simulator.get_agent_position, range(len(preferred_velocities)))]
        ), spent

    return step


def run(step: Step, starts: Floats, goals: Floats, speeds: Floats) -> tuple[float, int, float, int]:
    """Return the median step in ms, the overlaps in all steps, the mean time of arrival, and how many never arrive."""
    places, arrivals, times, overlaps = starts, np.full(len(starts), STEPS * TICK), [], 0
    for tick in range(STEPS):
        spans = np.linalg.norm(goals - places, axis=1)
        arrivals[spans < THERE] = np.minimum(arrivals[spans < THERE], tick * TICK)
        if (arrivals < STEPS * TICK).all():
            break
        places, spent = step((goals - places) * (np.minimum(speeds, 2 * spans) / (spans + 1e-9))[:, None])
        times.append(spent)
        overlaps += len(cKDTree(places).query_pairs(2 * DISC_RADIUS - OVERLAP, output_type="ndarray"))
    return 1e3 * float(np.median(times[:100])), overlaps, float(arrivals.mean()), int((arrivals == STEPS * TICK).sum())


def measure(rig: Path | None, seed: int) -> Iterator[str]:
    for count in (1000, 10_000):
        starts, goals, speeds = crossing(count, seed)
        peer, alone, own = (
            run(s, starts, goals, speeds) for s in (theirs(starts), ours(starts, 1), ours(starts, None))
        )
        yield (
            f"{count:,} discs: a step takes {own[0]:.2f} ms against {peer[0]:.2f} ms, {peer[0] / own[0]:.1f}x as fast, "
            f"and {peer[0] / alone[0]:.1f}x on one thread; {own[1]:,} overlaps against {peer[1]:,}; "
            f"they arrive after {own[2]:.2f} s against {peer[2]:.2f} s; {own[3]} and {peer[3]} never do"
        )
