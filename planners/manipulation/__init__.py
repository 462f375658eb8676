"""Plan motions with the feet planted: reaching, relaxing and standing idle. Start reading at `reach.plan_reach`.

A *posture* is a vector of coordinates in a `BodySpace`, and a *pose* is the (joints, 3, 4) joint frames in the world. A
*busy* hand is one that the motion moves on purpose. A length in "metres in an adult" is multiplied by the body's size.
"""
