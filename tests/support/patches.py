"""Cull a skin's triangles for the judge, which then hands Blender's trees only those that can matter.

The culling is conservative: it never drops a triangle that could change an answer.
"""

import numpy as np

PATCHES_ALONG = 22  # patches along a skin's longest side; tuned for speed alone
ROUNDING = 0.001  # added to each radius in Blender units, since Blender's trees have single precision


class Patches:
    """A skin's triangles in small groups. Any grouping gives the same answers, and a compact one gives them sooner."""

    def __init__(self, vertices, faces):
        size = np.ptp(vertices, axis=0).max() / PATCHES_ALONG
        cells = np.floor((vertices - vertices.min(axis=0)) / size).astype(np.int64) @ [1, 1 << 8, 1 << 16]
        self.faces = faces
        self._patch_of_face = np.unique(cells[faces[:, 0]], return_inverse=True)[1].astype(np.int64)
        pairs = np.unique(self._patch_of_face[:, None] * len(vertices) + faces)
        patches, self._members = np.divmod(pairs, len(vertices))
        self._starts = np.unique(patches, return_index=True)[1]

    def spheres(self, vertices):
        """Return the (n, 3) centres and the radii of spheres that hold the patches in a pose."""
        columns = [column[self._members] for column in vertices.T]
        low = np.column_stack([np.minimum.reduceat(column, self._starts) for column in columns])
        high = np.column_stack([np.maximum.reduceat(column, self._starts) for column in columns])
        return (low + high) / 2, np.linalg.norm(high - low, axis=1) / 2 + ROUNDING

    def part(self, vertices, chosen):
        """Return the vertices and triangles of the patches whose flag is set in `chosen`, as a mesh of their own."""
        used, faces = np.unique(self.faces[np.asarray(chosen)[self._patch_of_face]], return_inverse=True)
        return vertices[used], faces.reshape(-1, 3)


_known = {}


def patches_of(vertices, faces):
    """Return the patches of a skin. Skins with the same triangles share them."""
    key = len(vertices), faces.tobytes()
    if key not in _known:
        _known[key] = Patches(vertices, faces)
    return _known[key]
