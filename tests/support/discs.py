"""Crowds of bare discs among boxes, which need no Blender."""

from collections.abc import Sequence

import numpy as np

from waypose.planners.arrays import Floats
from waypose.planners.crowd.agents import AgentFlow, Agents, AgentType, create_agents
from waypose.planners.crowd.areas import Area
from waypose.planners.crowd.ground import CrowdGround
from waypose.planners.crowd.layout import lay_out
from waypose.planners.crowd.simulation import Simulation
from waypose.planners.crowd.steering import SteeringSettings
from waypose.planners.crowd.tracks import Tracks
from waypose.planners.geometry.tree import build_tree
from waypose.planners.geometry.world import Mesh, Obstacle, Scenery
from waypose.planners.locomotion.walker import ORDINARY_SPEED
from waypose.planners.navigation.bounding_volume import BoundingVolume
from waypose.planners.progress import Progress

ADULT = AgentType(BoundingVolume(1.0, 0.17, 0.13, 0.25, 1.78, 1.3, 0.32, 0.42, 0.47), ORDINARY_SPEED)


def walls(corners: Sequence[Sequence[float]]) -> Obstacle:
    """Return walls 2.5 m high along the outline of a polygon."""
    count, ring = len(corners), np.array(corners, float)
    a, b = np.arange(count), (np.arange(count) + 1) % count
    vertices = np.vstack([np.column_stack([ring, np.full(count, z)]) for z in (0.0, 2.5)])
    faces = np.vstack([np.column_stack([a, b, b + count]), np.column_stack([a, b + count, a + count])])
    return Obstacle("Wall", Mesh(vertices, faces), np.eye(4))


def block(x: float, y: float, last_x: float, last_y: float) -> Obstacle:
    return walls([(x, y), (last_x, y), (last_x, last_y), (x, last_y)])


def floor(x: float, y: float, last_x: float, last_y: float) -> Obstacle:
    corners = np.array([(x, y, 0), (last_x, y, 0), (last_x, last_y, 0), (x, last_y, 0)], float)
    return Obstacle("Floor", Mesh(corners, np.array([(0, 1, 2), (0, 2, 3)])), np.eye(4))


def area(*corners: float) -> Area:
    triangles = floor(*corners).triangles()
    return Area("the area", triangles.mean(axis=(0, 1)), build_tree(triangles))


def ground_of(obstacles: Sequence[Obstacle]) -> CrowdGround:
    return CrowdGround.of(Scenery(obstacles), ADULT.volume, Progress())


def prepared(
    ground: CrowdGround,
    flows: Sequence[AgentFlow],
    others: Tracks,
    seed: int,
    conduct: SteeringSettings | None = None,
    given: tuple[Agents, Floats] | None = None,
) -> Simulation:
    """Return a simulation that is ready to run. The agents and their starts are drawn, unless they are `given`."""
    people, starts = given or (
        create_agents(flows, [ADULT], seed),
        np.full((sum(flow.count for flow in flows), 3), np.nan),
    )
    layout = lay_out(ground, flows, people, starts, (np.empty((0, 3)), np.empty((0, 3))), seed, Progress())
    return Simulation(ground, people, layout, others, conduct or SteeringSettings(), Progress())
