"""The skill of moving a rigid object: freely, by sliding, as a drone or as a car.

`move.plan_move` is the entry. It sets up a `problem`, has `path_planner` find a smooth path among the static obstacles,
and times that path among the moving ones.
"""
