"""Use the planner on its own, with Waypose installed by pip: find a path between two postures."""

import numpy as np

from waypose import api, planners

character, _ = api.demo_scene()
model = api.capture(character)

goal = next(q for q in model.space.sample(np.random.default_rng(1), 200) if model.is_valid(q))
path = planners.rrt_connect(model.space, model.start, goal, seed=1)
waypoints = planners.shortcut(model.space, path.waypoints)

print(f"{len(model.names)} coordinates, among {', '.join(model.obstacles)}")
print(f"{len(waypoints)} waypoints; the right fingertip ends at {model.fingertip(goal, 'R').round(2)}")
