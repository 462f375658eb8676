"""A pytest plug-in. The judges hand whole meshes to Blender as lists, each of which would set the collector off."""

import gc

gc.set_threshold(200_000, 20, 100)
