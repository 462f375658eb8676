"""Read what a crowd's agents do, and what a crowd has added to the file."""

import bpy
import judge
import numpy as np

KINDS = ("objects", "collections", "meshes", "armatures", "actions", "node_groups")


def inventory():
    """Return the names of the file's data-blocks, for each kind that a crowd adds."""
    return {kind: set(getattr(bpy.data, kind).keys()) for kind in KINDS}


def hips(agents, span):
    """Return the (frames, agents, 3) world positions of the hips."""
    return np.stack([judge.joints(agent, span)["hips"] for agent in agents], axis=1)


def keys(agents):
    """Return the keys of each agent's active action."""
    return [judge.keys(agent.animation_data.action) for agent in agents]
