"""Read what a crowd's agents do, and what a crowd has added to the file."""

import bpy
import judge
import numpy as np

KINDS = ("objects", "collections", "meshes", "armatures", "actions", "node_groups")


def inventory():
    return {kind: set(getattr(bpy.data, kind).keys()) for kind in KINDS}


def hips(agents, span):
    return np.stack([judge.joints(agent, span)["hips"] for agent in agents], axis=1)


def keys(agents):
    return [judge.keys(agent.animation_data.action) for agent in agents]
