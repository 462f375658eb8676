"""One pose check against 200,000 triangles, beside the same check through `mathutils.BVHTree`.

The peer poses the same joints with `mathutils` matrices and tests the same spheres, against the scenery and each
other. It is given the sphere hierarchy too, and its joint rotations ready made. It checks no limits or balance.
"""

import time
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import judge
import numpy as np
import scenes
from mathutils import Matrix, Vector

from waypose import api
from waypose.planners.geometry import rotations
from waypose.planners.motion.motion import Motion

POSES = 300


def peer_check(space: Any, surface: Any, hierarchy: bool) -> Callable[[list[Matrix]], bool]:
    spheres, links, pairs = space.body.spheres
    parents = space.body.skeleton.parents.tolist()
    planted = space.allowed_contacts.unchecked.tolist()
    slack = 0.0015 * space.size
    centres, outer, inner = [Vector(row[:3]) for row in spheres], spheres[:, 3].tolist(), spheres[:, 4].tolist()
    joints, ends = links.T.tolist()
    allowed = (np.minimum(space.allowed_contacts.pair_gaps, 0) - slack).tolist()

    def children(node: int) -> Iterator[int]:
        child = node + 1
        while child < ends[node]:
            yield child
            child = ends[child]

    def check(local: list[Matrix]) -> bool:
        frames: list[Matrix] = []
        for parent, matrix in zip(parents, local, strict=True):
            frames.append(frames[parent] @ matrix if parent >= 0 else matrix)
        node = 0
        while node < len(joints):
            is_leaf = ends[node] == node + 1
            near = not planted[joints[node]]
            if near and (is_leaf or hierarchy):
                near = surface.find_nearest(frames[joints[node]] @ centres[node], outer[node] - slack)[0] is not None
            if near and is_leaf:
                return False
            node = node + 1 if near else ends[node]
        for pair, least in zip(pairs.tolist(), allowed, strict=True):
            stack = [pair]
            while stack:
                a, b = stack.pop()
                if (frames[joints[a]] @ centres[a] - frames[joints[b]] @ centres[b]).length - inner[a] - inner[
                    b
                ] < least:
                    a, b = (b, a) if ends[a] == a + 1 or (ends[b] > b + 1 and inner[b] > inner[a]) else (a, b)
                    if ends[a] == a + 1:
                        return False
                    stack += [(child, b) for child in children(a)]
        return True

    return check


def best_time(check: Callable[[Any], Any], items: Any) -> float:
    times = []
    for _ in range(7):
        began = time.perf_counter()
        for item in items:
            check(item)
        times.append((time.perf_counter() - began) / len(items))
    return min(times)


def measure(rig: Path | None, seed: int) -> Iterator[str]:
    scenes.new_file()
    armature = scenes.character(rig)
    furniture = [
        scenes.floor(),
        *scenes.bookcase(),
        scenes.bumpy_sheet("Relief", 200_000, 2.2, (-0.62, 0, 1.1)),
    ]
    furniture[-1].rotation_euler.z = np.pi / 2
    model, surface = api.capture(armature), judge.surface(furniture)
    space, rng = model.space, np.random.default_rng(seed)
    poses = np.array([q for q in space.sample(rng, 30 * POSES) if model.is_valid(q)][:POSES])  # no early way out
    local = rotations.to_4x4(Motion(space.frames(poses), space.body.skeleton.parents, 1).local())
    ready = [[Matrix(matrix) for matrix in pose] for pose in local.tolist()]

    ours = best_time(model.is_valid, poses)
    yield f"{len(space.tree.triangles):,} triangles, {len(space.body.shapes.spheres)} spheres: {1e6 * ours:.1f} µs"
    for label, hierarchy in (("every sphere", False), ("with our sphere hierarchy", True)):
        check = peer_check(space, surface, hierarchy)
        theirs, agreed = best_time(check, ready), sum(map(check, ready))
        yield f"BVHTree, {label}: {1e6 * theirs:.0f} µs, ratio {theirs / ours:.1f}; agrees on {agreed} of {len(poses)}"
