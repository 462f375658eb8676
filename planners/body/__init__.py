"""The humanoid: its skeleton, joint limits, collision shapes, IK, balance and configuration space.

A *pose* is a (joints, 3, 4) array of joint frames in the world, and is called `frames` in the code. A *posture* is a
point `q` of the configuration space. `coordinates` maps a posture to channels, and `kinematics` maps those to a pose.
A length that is given "in an adult" is multiplied by `Skeleton.size` before use.
"""
