"""The humanoid: its skeleton, joint limits, collision shapes, IK, balance and configuration space."""
