"""Build things that have a handle, and a few that have none, as arrays. Each is one mesh of overlapping parts."""

import numpy as np

SIDES = 12  # of a tube or a vessel


def _skinned(rings):
    """Return the vertices and the triangles of a closed surface through some rings of points."""
    rings = np.array(rings)
    count = rings.shape[1]
    vertices = np.vstack([*rings, rings[0].mean(axis=0), rings[-1].mean(axis=0)])
    pairs, last = [(i, (i + 1) % count) for i in range(count)], len(vertices) - 2 - count
    faces = [(b, a, last + count) for a, b in pairs] + [(last + a, last + b, last + count + 1) for a, b in pairs]
    for ring in range(0, last, count):
        faces += [f for a, b in np.add(pairs, ring).tolist() for f in ((a, b, b + count), (a, b + count, a + count))]
    return vertices, np.array(faces)


def tube(path, radius, broad=None, sides=SIDES):
    """Return a tube along a path in the XZ plane. `broad` is its radius along Y, if that differs."""
    path = np.array([(x, 0, z) for x, z in path])
    along = np.gradient(path, axis=0)
    normals = np.cross(along / np.linalg.norm(along, axis=1, keepdims=True), (0, 1, 0))
    angles = (np.arange(sides) + 0.5) * 2 * np.pi / sides
    across = np.outer(np.sin(angles), (0, broad or radius, 0))
    return _skinned([p + radius * np.outer(np.cos(angles), n) + across for p, n in zip(path, normals, strict=True)])


def block(low, high):
    (x0, y0, z0), (x1, y1, z1) = low, high
    return _skinned([[(x0, y0, z), (x1, y0, z), (x1, y1, z), (x0, y1, z)] for z in (z0, z1)])


def vessel(profile):
    """Return a solid of revolution from (radius, height) pairs."""
    angles = np.arange(2 * SIDES) * np.pi / SIDES
    return _skinned([[(r * np.cos(a), r * np.sin(a), z) for a in angles] for r, z in profile])


def cup(radius, height):
    return vessel([(0.9 * radius, 0), (radius, height), (radius - 0.004, height), (0.9 * radius - 0.004, 0.005)])


def arc(x, z, wide, high, first, last):
    angles = np.radians(np.linspace(first, last, 13))
    return np.column_stack([x + wide * np.cos(angles), z + high * np.sin(angles)])


def _sword(blade, hilt, girth):
    return [
        tube([(-hilt, 0.024), (0, 0.024)], girth),
        tube([(-hilt - 0.035, 0.024), (-hilt, 0.024)], 0.024),
        block((0, -0.1, 0.015), (0.02, 0.1, 0.033)),
        tube([(0.02, 0.024), (blade, 0.024)], 0.004, 0.024),
    ]


# By name: the parts, and the middle of the handle or None.
THINGS = {
    "sword": (_sword(0.75, 0.12, 0.015), (-0.06, 0, 0.024)),
    "longsword": (_sword(1.0, 0.22, 0.017), (-0.11, 0, 0.024)),
    "knife": (
        [tube([(-0.115, 0.01), (0, 0.01)], 0.01, 0.014), tube([(0, 0.01), (0.19, 0.01)], 0.0012, 0.018)],
        (-0.058, 0, 0.01),
    ),
    "hammer": (
        [tube([(-0.3, 0.017), (0, 0.017)], 0.013, 0.016), block((0, -0.06, 0), (0.034, 0.06, 0.034))],
        (-0.15, 0, 0.017),
    ),
    "pan": ([cup(0.125, 0.045), tube([(0.12, 0.038), (0.31, 0.07)], 0.009, 0.014)], (0.22, 0, 0.055)),
    "saucepan": ([cup(0.085, 0.1), tube([(0.08, 0.085), (0.25, 0.1)], 0.012)], (0.17, 0, 0.093)),
    "mug": ([cup(0.041, 0.1), tube(arc(0.038, 0.052, 0.036, 0.032, -90, 90), 0.004, 0.006)], (0.074, 0, 0.052)),
    "jug": ([cup(0.075, 0.22), tube(arc(0.07, 0.125, 0.062, 0.07, -90, 90), 0.008, 0.011)], (0.132, 0, 0.125)),
    "kettle": (
        [
            vessel([(0.09, 0), (0.09, 0.08), (0.05, 0.13)]),
            tube([(0.07, 0.05), (0.18, 0.13)], 0.011),
            tube(arc(0, 0.11, 0.07, 0.1, 0, 180), 0.008),
        ],
        (0, 0, 0.21),
    ),
    "bottle": ([vessel([(0.038, 0), (0.038, 0.18), (0.014, 0.22), (0.014, 0.31)])], (0, 0, 0.265)),
    "bucket": ([cup(0.14, 0.26), tube(arc(0, 0.25, 0.14, 0.14, 0, 180), 0.004)], (0, 0, 0.39)),
    "bag": (
        [block((-0.17, -0.06, 0), (0.17, 0.06, 0.28)), tube(arc(0, 0.28, 0.08, 0.11, 0, 180), 0.007)],
        (0, 0, 0.39),
    ),
    "case": (
        [
            block((-0.25, -0.07, 0), (0.25, 0.07, 0.36)),
            tube([(-0.07, 0.36), (-0.07, 0.405), (-0.058, 0.415), (0.058, 0.415), (0.07, 0.405), (0.07, 0.36)], 0.01),
        ],
        (0, 0, 0.415),
    ),
    "stick": ([tube([(-0.25, 0.012), (0.25, 0.012)], 0.012)], None),
    "bowl": ([cup(0.11, 0.07)], None),
    "crate": ([block((-0.2, -0.15, 0), (0.2, 0.15, 0.3))], None),
    "board": ([block((-0.2, -0.1, 0), (0.2, 0.1, 0.012))], None),
}


def arrays(name):
    """Return the vertices and the triangles of one of the `THINGS`."""
    parts = THINGS[name][0]
    firsts = np.cumsum([0, *(len(vertices) for vertices, _ in parts)])
    return np.vstack([v for v, _ in parts]), np.vstack([f + n for (_, f), n in zip(parts, firsts, strict=False)])
