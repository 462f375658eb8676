"""Plan for an arm of three links in a plane. It needs the package, and no Blender."""

import numpy as np

from waypose.planners import BoxSpace, rrt_connect, shortcut

POSTS = np.array([1.5 + 1.4j, -0.2 + 2.2j, 1.8 - 1.0j])  # points of the plane, as complex numbers


def is_clear(angles: np.ndarray) -> bool:
    points = np.cumsum(np.repeat(np.exp(1j * np.cumsum(angles)), 10) / 10)  # ten along each link
    return np.abs(points[:, None] - POSTS).min() > 0.4


space = BoxSpace(low=[-3, -2.6, -2.6], high=[3, 2.6, 2.6], is_valid=is_clear, resolution=0.02)
path = rrt_connect(space, start=[0, 0, 0], goals=[2.5, 0, 0], seed=1)
print(shortcut(space, path.waypoints).round(2))
