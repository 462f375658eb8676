"""Turn each agent's intent into its next velocity: perception, the preferred velocity, and then collision avoidance."""

from dataclasses import dataclass, field

import numpy as np

from ..arrays import Bools, Floats, Ints
from ..geometry import queries
from ..geometry.rotations import Z, length, unit
from ..geometry.yaws import ahead_of, wrapped, yaw_of
from . import neighbours
from .avoidance import AvoidanceSettings, new_velocities
from .choices import CORRIDORS
from .flocking import flocking_rules
from .global_planner import CrowdState
from .ground import CrowdGround
from .neighbours import HORIZON, LEAST_SPEED, RADIUS, TOP_SPEED, VX, VY
from .preferred_velocity import IS_PUSHING, PRIORITY, SPEED, PreferredVelocitySettings, adjust_intents, make_way
from .tracks import TICK

# Lengths and speeds are for an adult, and are scaled to the character's size.
NEIGHBOURS = 10  # that each agent heeds; tuned
NEIGHBOUR_RANGE = 4.5  # metres within which neighbours are sought; tuned
FLOOR_SEPARATION = 1.3  # metres of height from which two discs are on different floors; tuned
EYE_HEIGHT = 1.6  # metres; tuned
FIELD_OF_VIEW = np.radians(200)  # radians; tuned
FELT_GAP = 0.1  # metres between two discs within which each notices the other unseen; tuned
INHERITANCE_ROUNDS = 8  # of making way, in one tick; tuned

RELAXATION_TIME = 0.3  # seconds in an adult in which the velocity follows the preferred one; tuned
BRAKING_FACTOR = 1.8  # times as fast that it follows when the agent slows down; tuned
STOP_SPEED = 0.05  # m/s under which an agent stands still; tuned
PUSHING_STOP_SHARE = 0.2  # of that speed for a pushing agent, since a jam comes apart slowly; tuned
START_SPEED = 0.14  # m/s that a standing agent must want before it starts to walk; tuned
TOP_SPEED_FACTOR = 1.15  # an agent's top speed over its free speed; tuned
MOST_TURN_RATE = 2.2  # rad/s; tuned
FACING_COSINES = (0.0, 0.85)  # between an agent's facing and its direction; tuned
FACING_SPEED_FACTORS = (0.38, 1.0)  # on its top speed at those cosines, so that it turns before it speeds up; tuned

HORIZON_SPEEDS = (0.3, 1.1)  # m/s between which the time horizon grows; tuned
HORIZON_SHARES = (0.25, 1.0)  # of the full time horizon at those speeds, since a slow agent can stop at once; tuned
WALL_HORIZON = 0.15  # the time horizon for walls, in seconds; tuned
WALL_MARGIN = 0.1  # metres of clearance that an agent keeps where there is room; tuned
WALL_GAIN = 1.5  # the share of its speed with which it leaves a wall, for each metre that it lacks; tuned
UNYIELDING_MARGIN = 0.2  # metres that an agent keeps from unyielding discs; tuned

GROUP_ALIGNMENT = 0.3  # the gain on the difference from the companions' velocity; tuned
GROUP_COHESION = 0.6  # the gain on the sideways offset to the companions; tuned
GROUP_SPACING = 0.4  # metres to its companions' centre that an agent likes, for each member of the group; tuned
GROUP_LAGS = (-3.0, -1.2, 0.0, 0.6)  # metres by which an agent is behind its companions; tuned
GROUP_SPEED_FACTORS = (0.6, 0.92, 1.0, TOP_SPEED_FACTOR)  # at those lags; tuned
MOST_GROUP_STEERING = 0.25  # the share of the preferred velocity that those gains may change; tuned

FACING_SPEEDS = (0.45, 0.9)  # m/s between which an agent's facing goes over from its direction to its velocity; tuned
DIRECTION_WEIGHTS = (0.75, 0.1)  # m/s that its direction counts for against its velocity, at those speeds; tuned
TURN_SHARE = 0.6  # of the turn to that facing, which it makes in one tick; tuned


@dataclass(frozen=True)
class SteeringSettings:
    """The choices by which a crowd's agents find their way and avoid each other."""

    routes: str = CORRIDORS  # one of `choices.GLOBAL_PLANNERS`
    vision: bool = False  # whether agents heed only the neighbours that they see
    preferences: PreferredVelocitySettings = field(default_factory=PreferredVelocitySettings)
    horizon: float = 0.9  # the time horizon of collision avoidance at full speed, in seconds; tuned


def steer(
    ground: CrowdGround, settings: SteeringSettings, state: CrowdState, intents: Floats, yaws: Floats
) -> tuple[Floats, Bools]:
    """Return the agents' next (n, 2) velocities in m/s, and which of the agents are making way.

    `intents` has a row for each disc. The columns `HORIZON` and `LEAST_SPEED` of the state's discs are set here.
    """
    discs = state.discs
    count = len(state.ids)
    size = ground.size
    tempo = float(np.sqrt(ground.size))
    near = neighbours.nearest(discs, NEIGHBOURS, NEIGHBOUR_RANGE * size, FLOOR_SEPARATION * size)
    seen = in_view(ground, discs, near, yaws) if settings.vision else np.ones(near.shape, bool)
    walls = ground.grid.walls[state.nodes]
    preferences = settings.preferences._replace(size=size)
    adjusted = intents.copy()
    adjust_intents(discs, intents, near, seen, preferences, adjusted[:count])
    make_way(discs, adjusted, near, walls, preferences, INHERITANCE_ROUNDS)
    adjusted = adjusted[:count]
    before = discs[:count, VX : VY + 1]

    facing_factors = np.interp(
        (adjusted[:, :2] * ahead_of(yaws)[:, :2]).sum(axis=1), FACING_COSINES, FACING_SPEED_FACTORS
    )
    preferred = adjusted[:, :2] * np.minimum(adjusted[:, SPEED], facing_factors * discs[:count, TOP_SPEED])[:, None]
    clearance = (walls[..., :2] * state.places[:, None, :2]).sum(axis=2) - walls[..., 2]
    lacking = (WALL_MARGIN * size - clearance).clip(0, 2 * WALL_MARGIN * size)
    off_walls = (walls[..., :2] * lacking[..., None]).sum(axis=1)
    preferred += WALL_GAIN * off_walls * length(preferred)[:, None]
    wanted = length(preferred)[:, None] + 1e-9
    speeds = length(before)[:, None]
    rates = np.where(wanted < speeds, BRAKING_FACTOR, 1.0)
    eased = before + (preferred - before) * rates * TICK / (RELAXATION_TIME * tempo)
    starts = (wanted > START_SPEED * tempo) | (adjusted[:, IS_PUSHING, None] > 0)
    eased = np.where(speeds > 0, eased, starts * preferred * np.minimum(START_SPEED * tempo / wanted, 1))

    discs[:count, HORIZON] = settings.horizon * np.interp(speeds[:, 0] / tempo, HORIZON_SPEEDS, HORIZON_SHARES)
    discs[:count, LEAST_SPEED] = np.where(adjusted[:, IS_PUSHING] > 0, PUSHING_STOP_SHARE, 1) * STOP_SPEED * tempo
    avoidance_settings = AvoidanceSettings(
        TICK, WALL_HORIZON, unyielding_margin=UNYIELDING_MARGIN * size, has_blind_spots=settings.vision
    )
    is_making_way = adjusted[:, PRIORITY] > intents[:count, PRIORITY]
    return new_velocities(discs, eased, near, seen, walls, avoidance_settings), is_making_way


def in_view(ground: CrowdGround, discs: Floats, near: Ints, yaws: Floats) -> Bools:
    """Tell which of its neighbours each agent sees: those in its field of view with nothing between.

    A neighbour within touching distance counts as seen. The result has the shape of `near`.
    """
    seen = np.ones(near.shape, bool)
    rows, columns = np.nonzero(near[: len(yaws)] >= 0)
    own = discs[rows]
    other = discs[near[rows, columns]]
    eyes = EYE_HEIGHT * ground.size * Z
    offsets = other[:, :3] - own[:, :3]
    is_ahead = np.abs(wrapped(yaw_of(offsets) - yaws[rows])) < FIELD_OF_VIEW / 2
    is_hidden = queries.first_crossing(ground.walkable.scenery.tree, own[:, :3] + eyes, other[:, :3] + eyes).found
    is_felt = length(offsets[:, :2]) < own[:, RADIUS] + other[:, RADIUS] + FELT_GAP * ground.size
    seen[rows, columns] = (is_ahead & ~is_hidden) | is_felt
    return seen


def with_group_steering(
    ground: CrowdGround, state: CrowdState, companions: Ints, directions: Floats, speeds: Floats
) -> tuple[Floats, Floats]:
    """Return directions and speeds with which the members of each group come to walk abreast.

    Companions close up sideways, one that is ahead waits, and one that is behind hurries.
    """
    _, alignment, to_centre = flocking_rules(state.places, state.discs[: len(directions), VX : VY + 1], companions, 1.0)
    # An agent that has lost sight of its companions goes on alone, so that it is not drawn into a wall.
    sees_group = ground.is_straight(state.places, state.places + to_centre).reshape(-1, 1)
    along = (to_centre[:, :2] * directions).sum(axis=1, keepdims=True)
    aside = to_centre[:, :2] - along * directions
    count = (companions >= 0).sum(axis=1)
    lack = length(aside) - GROUP_SPACING * ground.size * (1 + count)
    is_behind = (along[:, 0] > 0.3 * ground.size) & (count < 3)
    # An agent that is right behind its companions steps out, to come abreast.
    closing = np.where(is_behind & (lack < 0), 0.7 * lack, lack.clip(min=0))
    aside = unit(aside) * closing[:, None]
    factors = np.interp(along / ground.size, GROUP_LAGS, GROUP_SPEED_FACTORS)
    preferred = directions * np.where(sees_group, factors, 1.0)
    steering = (GROUP_COHESION * aside + GROUP_ALIGNMENT * alignment) * sees_group / ground.size
    preferred += steering.clip(-MOST_GROUP_STEERING, MOST_GROUP_STEERING)
    return preferred / (length(preferred)[:, None] + 1e-9), speeds * length(preferred)


def next_yaws(yaws: Floats, velocities: Floats, directions: Floats, tempo: float) -> Floats:
    """Return the agents' yaws after one tick.

    A fast agent turns to face its velocity. A slow one faces its preferred direction, if it has one, and so steps
    sideways or backward.
    """
    speeds = length(velocities) / tempo
    directions = np.where(directions.any(axis=1, keepdims=True), directions, ahead_of(yaws)[:, :2])
    facings = velocities / tempo + directions * np.interp(speeds, FACING_SPEEDS, DIRECTION_WEIGHTS)[:, None]
    turns = TURN_SHARE * wrapped(yaw_of(facings) - yaws) * np.minimum(length(facings) / 0.6, 1) * (speeds > 0)
    return yaws + turns.clip(-MOST_TURN_RATE * TICK, MOST_TURN_RATE * TICK)
