"""From what each walker intends to the velocity that it takes: company, sight, manners, and then avoidance."""

from dataclasses import dataclass, field

import numpy as np

from ..arrays import Bools, Floats, Ints
from ..geometry import queries
from ..geometry.rotations import Z, length, unit
from ..geometry.yaws import ahead_of, wrapped, yaw_of
from . import neighbours
from .avoidance import AvoidanceSettings, new_velocities
from .choices import CORRIDORS
from .flocking import urges
from .global_planner import CrowdState
from .ground import CrowdGround
from .neighbours import HORIZON, LEAST_SPEED, RADIUS, TOP_SPEED, VX, VY
from .preferred_velocity import IS_PUSHING, PRIORITY, SPEED, PreferredVelocitySettings, behave, make_way
from .tracks import TICK

NEIGHBOURS, INHERITANCES = 10, 8
# An adult's metres, seconds and radians.
REACH, STOREY, EYES, FIELD_OF_VIEW = 4.5, 1.3, 1.6, np.radians(200)
RELAXATION, CREEPING, STIRRING, TURNING = 0.3, 0.05, 0.14, 2.2  # slower than the second it stands, until the third
WALL_HORIZON = 0.15
BY_A_WALL, SHYING = 0.1, 1.5  # that is kept from walls where there is room, and the rate of seeing to that
HURRY = 1.15  # of its own speed, at most
ALIGNMENT, COHESION, COMPANY = 0.3, 0.6, 0.4  # the last is how far from a companion's side one likes to be


@dataclass(frozen=True)
class SteeringSettings:
    routes: str = CORRIDORS
    vision: bool = False
    manners: PreferredVelocitySettings = field(default_factory=PreferredVelocitySettings)
    horizon: float = 0.9  # seconds, at a full pace. It is shorter for one who is slow, who can stop at once


def steer(
    ground: CrowdGround, settings: SteeringSettings, state: CrowdState, intents: Floats, yaws: Floats
) -> tuple[Floats, Bools]:
    """The walkers' next velocities, and which of them are making way. `intents` has a row for each disc."""
    discs = state.discs
    count = len(state.ids)
    size = ground.size
    tempo = float(np.sqrt(ground.size))
    near = neighbours.nearest(discs, NEIGHBOURS, REACH * size, STOREY * size)
    seen = in_view(ground, discs, near, yaws) if settings.vision else np.ones(near.shape, bool)
    walls = ground.grid.walls[state.nodes]
    manners = settings.manners._replace(size=size)
    acts = intents.copy()
    behave(discs, intents, near, seen, manners, acts[:count])
    make_way(discs, acts, near, walls, manners, INHERITANCES)
    acts = acts[:count]
    before = discs[:count, VX : VY + 1]

    askew = np.interp((acts[:, :2] * ahead_of(yaws)[:, :2]).sum(axis=1), (0.0, 0.85), (0.38, 1.0))  # it turns first
    preferred = acts[:, :2] * np.minimum(acts[:, SPEED], askew * discs[:count, TOP_SPEED])[:, None]
    clearance = (walls[..., :2] * state.places[:, None, :2]).sum(axis=2) - walls[..., 2]
    shying = (walls[..., :2] * (BY_A_WALL * size - clearance).clip(0, 2 * BY_A_WALL * size)[..., None]).sum(axis=1)
    preferred += SHYING * shying * length(preferred)[:, None]
    wanted = length(preferred)[:, None] + 1e-9
    speeds = length(before)[:, None]
    eased = before + (preferred - before) * np.where(wanted < speeds, 1.8, 1.0) * TICK / (RELAXATION * tempo)
    stirs = (wanted > STIRRING * tempo) | (acts[:, IS_PUSHING, None] > 0)
    eased = np.where(speeds > 0, eased, stirs * preferred * np.minimum(STIRRING * tempo / wanted, 1))

    discs[:count, HORIZON] = settings.horizon * np.interp(speeds[:, 0] / tempo, (0.3, 1.1), (0.25, 1.0))
    discs[:count, LEAST_SPEED] = (
        np.where(acts[:, IS_PUSHING] > 0, 0.2, 1) * CREEPING * tempo
    )  # a wedge is undone slowly
    avoidance_settings = AvoidanceSettings(
        TICK, WALL_HORIZON, unyielding_margin=0.2 * size, has_blind_spots=settings.vision
    )
    return new_velocities(discs, eased, near, seen, walls, avoidance_settings), acts[:, PRIORITY] > intents[
        :count, PRIORITY
    ]


def in_view(ground: CrowdGround, discs: Floats, near: Ints, yaws: Floats) -> Bools:
    """Which neighbours are in each walker's field of view with nothing between, or else within touching distance."""
    seen = np.ones(near.shape, bool)
    rows, columns = np.nonzero(near[: len(yaws)] >= 0)
    own = discs[rows]
    other = discs[near[rows, columns]]
    eyes = EYES * ground.size * Z
    offsets = other[:, :3] - own[:, :3]
    is_ahead = np.abs(wrapped(yaw_of(offsets) - yaws[rows])) < FIELD_OF_VIEW / 2
    is_hidden = queries.first_crossing(ground.terrain.scenery.tree, own[:, :3] + eyes, other[:, :3] + eyes).found
    is_felt = length(offsets[:, :2]) < own[:, RADIUS] + other[:, RADIUS] + 0.1 * ground.size
    seen[rows, columns] = (is_ahead & ~is_hidden) | is_felt
    return seen


def in_company(
    ground: CrowdGround, state: CrowdState, companions: Ints, directions: Floats, speeds: Floats
) -> tuple[Floats, Floats]:
    """Ways and speeds with which companions close up, and the one in front waits, so that they walk abreast."""
    _, alike, inward = urges(state.places, state.discs[: len(directions), VX : VY + 1], companions, 1.0)
    # One who has lost sight of the others goes on alone, lest it be drawn into a wall.
    is_with = ground.is_straight(state.places, state.places + inward).reshape(-1, 1)
    along = (inward[:, :2] * directions).sum(axis=1, keepdims=True)
    aside = inward[:, :2] - along * directions
    count = (companions >= 0).sum(axis=1)
    lack = length(aside) - COMPANY * ground.size * (1 + count)
    is_behind = (along[:, 0] > 0.3 * ground.size) & (count < 3)
    inward_by = np.where(is_behind & (lack < 0), 0.7 * lack, lack.clip(min=0))  # one behind steps out, to come abreast
    aside = unit(aside) * inward_by[:, None]
    lead = np.interp(along / ground.size, (-3.0, -1.2, 0.0, 0.6), (0.6, 0.92, 1.0, HURRY))
    preferred = directions * np.where(is_with, lead, 1.0)
    preferred += ((COHESION * aside + ALIGNMENT * alike) * is_with / ground.size).clip(-0.25, 0.25)
    return preferred / (length(preferred)[:, None] + 1e-9), speeds * length(preferred)


def turned(yaws: Floats, velocities: Floats, directions: Floats, tempo: float) -> Floats:
    """At speed one faces where it goes. Slowly, it side-steps or backs, and faces its way, if it has one."""
    speeds = length(velocities) / tempo
    directions = np.where(directions.any(axis=1, keepdims=True), directions, ahead_of(yaws)[:, :2])
    looks = velocities / tempo + directions * np.interp(speeds, (0.45, 0.9), (0.75, 0.1))[:, None]
    turns = 0.6 * wrapped(yaw_of(looks) - yaws) * np.minimum(length(looks) / 0.6, 1) * (speeds > 0)
    return yaws + turns.clip(-TURNING * TICK, TURNING * TICK)
