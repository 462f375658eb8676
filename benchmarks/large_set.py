"""A set of 2 million triangles in 1,000 instances, all within the character's range."""

import time
from collections.abc import Iterator
from pathlib import Path

import judge
import numpy as np
import scenes
from latency import SHELVES, chains
from mathutils.bvhtree import BVHTree

from waypose import api


def measure(rig: Path | None, seed: int) -> Iterator[str]:
    scenes.new_file()
    armature, rng = scenes.character(rig), np.random.default_rng(seed)
    scenes.floor(), scenes.bookcase()
    chains(armature, range(1))
    bare = np.median(chains(armature, range(6))[:, 0])

    tiles = [scenes.bumpy_sheet("Tile", 2000, 0.2, (0, 1.5, 1))]
    for turn, radius, height in rng.uniform((0, 1.0, 0.1), (2 * np.pi, 1.9, 2.5), (999, 3)):
        tiles.append(scenes.add("Tile", tiles[0].data, (radius * np.cos(turn), radius * np.sin(turn), height)))
    vertices, faces = (array.tolist() for array in judge.geometry(set(tiles)))
    began = time.perf_counter()
    BVHTree.FromPolygons(vertices, faces, all_triangles=True)
    theirs, count = time.perf_counter() - began, len(faces)
    del vertices, faces

    api.clear(armature)
    began = time.perf_counter()
    api.reach(armature, SHELVES[0], hand="R")
    first = time.perf_counter() - began
    later = np.median(chains(armature, range(6))[:, 0])
    yield f"{count:,} triangles: first reach {first:.2f} s, BVHTree {theirs:.2f} s, ratio {first / theirs:.2f}"
    yield f"later reaches {later:.3f} s, in the bare bookcase {bare:.3f} s, ratio {later / bare:.2f}"
