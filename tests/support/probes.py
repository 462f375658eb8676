"""Place small obstacles, and ask how far the scenery that Waypose captures is from them."""

import bpy
import numpy as np
import scenes

from waypose import api
from waypose.planners.geometry import queries

SPOT = (0.9, -0.8, 1.0)


def distance(figure, point=SPOT, **options):
    """Return the distance from a point to the scenery that is captured for a character, up to 0.9 m."""
    return queries.nearest(api.capture(figure, **options).space.tree, point, 0.9).distance[0]


def cube(at=(0, 0, 0)):
    """Add a cube 0.2 m wide round a point."""
    return scenes.box("Cube", np.subtract(at, 0.1), np.add(at, 0.1))


def instance_of(obj, location):
    """Move an object into a collection outside the scene, and return a new instance of that collection."""
    collection = bpy.data.collections.new("Kit")
    bpy.context.scene.collection.objects.unlink(obj)
    collection.objects.link(obj)
    holder = scenes.add("Instance", location=location)
    holder.instance_type, holder.instance_collection = "COLLECTION", collection
    return holder
