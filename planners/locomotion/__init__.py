"""Plan a walk: footprints along a route, and a gait that follows them. Start reading at `walk.plan_walk`.

Tuned values are given for an adult. Lengths in "metres in an adult" are multiplied by the character's size, or by its
step scale where they concern steps. Times and speeds are multiplied by `Walker.time_scale`. Side 0 is the left.
"""
