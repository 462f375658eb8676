"""Read the solid triangles that some objects show, without volumes such as mist, or ground cover such as grass."""

from collections.abc import Callable, Collection, Hashable, Iterable, Iterator
from typing import Any, NamedTuple, TypeAlias

import bpy
import numpy as np
from bpy.types import Object
from mathutils import Matrix

from ...planners.arrays import Bools, Floats
from ...planners.errors import PlanError
from ...planners.geometry import cover
from ...planners.geometry.world import Mesh, Obstacle, overlap, transformed_bounds
from ..animation.timeline import read
from ..stored import lookup
from .meshes import MeshReader, MeshTracker, mesh_of, triangle_count
from .visibility import Visibility, is_volume

MOST_TRIANGLES = 25_000_000  # that may be near the character; each takes about 400 bytes while the tree is built
INSTANCING = ("NODES", "PARTICLE_SYSTEM")  # the modifiers that can add instances

_MeshKey: TypeAlias = tuple[int, Object]
"""The address of an evaluated mesh, and the object of the scene that shows it. Many instances may share one key."""


class MeshInstance(NamedTuple):
    """One evaluated mesh at one place in the world. Blender keeps it valid only until the next is asked for."""

    owner: Object  # the object of the scene that shows it
    evaluated: Object  # the evaluated object whose data is the mesh
    matrix: Matrix
    is_instance: bool  # it is not the owner's own mesh


class _MeshSummary(NamedTuple):
    """The facts about a mesh that are known before its vertices are read."""

    bounds: Floats  # (2, 3), in its own space
    triangles: int  # 0 if all of its materials are volumes
    volumes: tuple[bool, ...]  # for each material slot, whether it is a volume

    @property
    def signature(self) -> tuple[int, bytes]:
        """A value that is the same for all copies of a mesh."""
        return self.triangles, self.bounds.tobytes()


def shown(
    objects: Collection[Object], visibility: Visibility, uninstanced: Collection[Object] = ()
) -> Iterator[MeshInstance]:
    """Yield each mesh that the viewport shows of some objects, but for the instances of the `uninstanced` ones.

    Curves, text and metaballs come as instances of the mesh that they evaluate to.
    """
    graph = bpy.context.evaluated_depsgraph_get()
    instancers = {}  # for each object that may have instances, the members of its collection that do not count
    for obj in objects:
        if obj.type == "MESH" and (obj in uninstanced or not _may_instance(obj)):
            if visibility.shows_itself(obj):
                evaluated = obj.evaluated_get(graph)
                yield MeshInstance(obj, evaluated, evaluated.matrix_world, False)
        else:
            instancers[obj] = visibility.unseen_members(obj)
    item: Any  # the stubs make each of its objects optional
    for item in graph.object_instances if instancers else ():
        evaluated, is_instance = item.object, item.is_instance
        owner = (item.parent if is_instance else evaluated).original
        if owner in instancers and evaluated.type == "MESH" and item.show_self:
            counts = evaluated.original not in instancers[owner] if is_instance else visibility.shows_itself(owner)
            if counts:
                yield MeshInstance(owner, evaluated, item.matrix_world, is_instance)


def _may_instance(obj: Object) -> bool:
    return obj.instance_type != "NONE" or any(modifier.type in INSTANCING for modifier in obj.modifiers)


def bounds(evaluated: Any) -> Floats:
    """Return the (2, 3) box round an evaluated object, in its own space."""
    corners = evaluated.bound_box
    return np.array([corners[0][:], corners[6][:]], float)  # the lowest and the highest


def stacked(matrices: Iterable[Matrix]) -> Floats:
    """Return Blender's matrices as (n, 4, 4). This is several times as fast as `np.array`."""
    return np.array([row[:] for matrix in matrices for row in matrix[:]], float).reshape(-1, 4, 4)


class SolidReader:
    """A reader of the solid meshes of objects, on one frame or on one frame after another.

    The objects must have been revealed by `Visibility.revealed`. With `keeps_cover`, ground cover counts as solid.
    """

    def __init__(self, visibility: Visibility, meshes: MeshReader | MeshTracker, keeps_cover: bool = False) -> None:
        self._visibility = visibility
        self._meshes = meshes
        self._keeps_cover = keeps_cover
        self._overgrown: set[Object] = set()  # objects whose instances are all cover, and need not be listed again
        # By the identity of a mesh's faces: the mesh, which keeps that identity alive, and which faces are cover.
        self._cover: dict[int, tuple[Mesh, Bools | None]] = {}
        self.immaterial: set[Object] = set()  # objects that have shown cover or volumes, and nothing else

    def read(
        self, objects: Collection[Object], to_plan: Floats, where: Floats | Callable[[Object], bool] | None = None
    ) -> dict[Object, list[Obstacle]]:
        """Return the solid pieces of each object that has any, in the planners' space.

        `where` limits that to the pieces in a (2, 3) box, or to the objects that pass a test. Other meshes are not
        read, but their places count toward a patch of cover.
        """
        summaries, rows = self._list_meshes(objects)
        with_volumes = {owner for (_, owner), summary in summaries.items() if any(summary.volumes)}
        self.immaterial |= with_volumes - {owner for (_, owner), summary in summaries.items() if summary.triangles}
        if not rows:
            return {}
        keys, placed, are_instances = zip(*rows, strict=True)
        matrices = to_plan @ stacked(placed)
        boxes = transformed_bounds(np.array([summaries[key].bounds for key in keys]), matrices)

        if callable(where):
            near = np.flatnonzero([where(owner) for _, owner in keys]).tolist()
        else:
            near = list(range(len(keys))) if where is None else np.flatnonzero(overlap(boxes, where)).tolist()
        wanted = dict.fromkeys(keys[i] for i in near)
        _refuse_too_many(list({key[0]: (key[1].name, summaries[key].triangles) for key in wanted}.values()))
        whole = self._read_meshes(wanted, summaries)
        solid = whole | self._without_cover(whole, summaries, keys, matrices)

        found: dict[Object, list[Obstacle]] = {}
        covered = set()  # the owners of meshes that are all cover
        with_solid_instances = set()
        for i in near:
            key, owner = keys[i], keys[i][1]
            mesh = solid[key]
            if mesh is None and boxes[i, 1, 2] - boxes[i, 0, 2] > 2 * cover.MAX_BLADE_SIZE and are_instances[i]:
                # An instance of a blade that has been scaled far beyond the size of grass is solid after all.
                mesh = whole[key] if summaries[key].triangles < cover.MIN_PATCH_BLADES else None
            if mesh is not None:
                found.setdefault(owner, []).append(Obstacle(owner.name, mesh, matrices[i]))
                if are_instances[i]:
                    with_solid_instances.add(owner)
            elif whole[key] is not None:
                covered.add(owner)
        # An object with meshes that were not read may yet have something solid.
        unjudged = {key[1] for key in summaries if key not in wanted and summaries[key].triangles}
        self._overgrown |= covered - with_solid_instances - unjudged
        self.immaterial |= covered - unjudged - found.keys()
        _refuse_too_many([(piece.name, len(piece.mesh.faces)) for pieces in found.values() for piece in pieces])
        return found

    def _list_meshes(
        self, objects: Collection[Object]
    ) -> tuple[dict[_MeshKey, _MeshSummary], list[tuple[_MeshKey, Matrix, bool]]]:
        """Return a summary of each mesh that some objects show, and a row for each place at which it has triangles.

        A row has the mesh's key, its world matrix, and whether it is an instance.
        """
        summaries: dict[_MeshKey, _MeshSummary] = {}
        shared: dict[Hashable, _MeshSummary] = {}  # by the mesh and its materials, which many objects may share
        rows = []
        for item in shown(objects, self._visibility, self._overgrown):
            if (key := (item.evaluated.data.as_pointer(), item.owner)) not in summaries:
                content = key[0], *(slot.material for slot in item.evaluated.material_slots)
                summaries[key] = shared[content] = shared.get(content) or _summary_of(item.evaluated)
            if summaries[key].triangles:
                rows.append((key, item.matrix.copy(), item.is_instance))
        return summaries, rows

    def _read_meshes(
        self, wanted: Collection[_MeshKey], summaries: dict[_MeshKey, _MeshSummary]
    ) -> dict[_MeshKey, Mesh | None]:
        """Return some meshes without the faces that only bound a volume. One that has no other faces is None."""
        meshes: dict[_MeshKey, Mesh | None] = {}
        known: dict[Hashable, Mesh | None] = {}
        for item in shown(dict.fromkeys(owner for _, owner in wanted), self._visibility, self._overgrown):
            if (key := (item.evaluated.data.as_pointer(), item.owner)) in wanted and key not in meshes:
                if (content := (key[0], summaries[key].volumes)) not in known:
                    with mesh_of(item.evaluated) as data:
                        known[content] = self._surfaces(data, summaries[key].volumes)
                meshes[key] = known[content]
                if len(meshes) == len(wanted):
                    break
        return meshes

    def _surfaces(self, data: bpy.types.Mesh, volumes: tuple[bool, ...]) -> Mesh | None:
        mesh = self._meshes.mesh(data)
        if not any(volumes):
            return mesh
        slots = read(data.loop_triangles, "material_index", 1, np.int32)[:, 0]
        return cover.without_faces(mesh, np.array(volumes)[slots.clip(0, len(volumes) - 1)])

    def _without_cover(
        self,
        meshes: dict[_MeshKey, Mesh | None],
        summaries: dict[_MeshKey, _MeshSummary],
        keys: tuple[_MeshKey, ...],
        matrices: Floats,
    ) -> dict[_MeshKey, Mesh | None]:
        """Return those of some meshes that have ground cover, with that cover removed.

        `keys` and `matrices` list every place at which a mesh is shown. A mesh that only deforms is judged once, and a
        skinned one is never cover.
        """
        judged = {key: mesh for key, mesh in meshes.items() if mesh and not lookup.deformer(key[1])}
        if self._keeps_cover or not judged:
            return {}
        if new := {id(mesh.faces): key for key, mesh in judged.items() if id(mesh.faces) not in self._cover}:
            signatures = {key: summary.signature for key, summary in summaries.items()}
            rows: dict[tuple[int, bytes], list[int]] = {}
            for row, key in enumerate(keys):
                rows.setdefault(signatures[key], []).append(row)
            scatters = [cover.Scatter(judged[k], matrices[rows[signatures[k]]], k[1].name) for k in new.values()]
            for scatter, faces in zip(scatters, cover.find_cover(scatters), strict=True):
                self._cover[id(scatter.mesh.faces)] = scatter.mesh, faces
        masks = ((key, mesh, self._cover[id(mesh.faces)][1]) for key, mesh in judged.items())
        return {key: cover.without_faces(mesh, faces) for key, mesh, faces in masks if faces is not None}


def _summary_of(evaluated: Object) -> _MeshSummary:
    with mesh_of(evaluated) as data:
        count = triangle_count(data)
    volumes = tuple(is_volume(slot.material) for slot in evaluated.material_slots)
    return _MeshSummary(bounds(evaluated), 0 if volumes and all(volumes) else count, volumes)


def _refuse_too_many(counts: list[tuple[str, int]]) -> None:
    """Refuse meshes that have too many triangles in all. `counts` has the owner's name and the count for each."""
    if (total := sum(count for _, count in counts)) > MOST_TRIANGLES:
        totals: dict[str, int] = {}
        for name, count in counts:
            totals[name] = totals.get(name, 0) + count
        three_heaviest = sorted(totals, key=totals.__getitem__)[::-1][:3]
        heaviest = ", ".join(f"'{name}' ({totals[name]:,})" for name in three_heaviest)
        raise PlanError(
            "out_of_budget",
            f"There are {total:,} triangles near the character, and the limit is {MOST_TRIANGLES:,}. The heaviest "
            f"objects are {heaviest}. Ignore or exclude them, or give simpler stand-ins as the obstacle collection.",
        )
