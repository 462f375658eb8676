"""Read the solid triangles that some objects show: neither volumes nor ground cover."""

from collections.abc import Callable, Collection, Iterable, Iterator
from typing import Any, NamedTuple

import bpy
import numpy as np

from ...planners.arrays import Bools, Floats
from ...planners.errors import PlanError
from ...planners.geometry import cover
from ...planners.geometry.world import Mesh, Obstacle, overlap, transformed_bounds
from ..animation.timeline import read
from ..stored import lookup
from .meshes import MeshReader, MeshTracker, mesh_of, triangle_count
from .visibility import Visibility, is_volume

MOST_TRIANGLES = 25_000_000  # near the character; each takes about 400 bytes while the tree is built
INSTANCING = ("NODES", "PARTICLE_SYSTEM")  # the modifiers that can add instances


class MeshInstance(NamedTuple):
    """One mesh at one place. It is valid only until the next is asked for."""

    owner: Any  # the object of the scene that shows it
    evaluated: Any
    matrix: Any
    is_instance: bool


class _MeshSummary(NamedTuple):
    """What is known of a mesh before it is read."""

    bounds: Floats
    triangles: int
    volumes: tuple[bool, ...]  # for each material slot

    @property
    def signature(self) -> tuple[int, bytes]:
        """It is the same for copies of a mesh."""
        return self.triangles, self.bounds.tobytes()


def shown(
    objects: Collection[Any], visibility: Visibility, uninstanced: Collection[Any] = ()
) -> Iterator[MeshInstance]:
    """Yield each mesh that the viewport shows of some objects, but for the instances of the `uninstanced` ones.

    Curves, text and metaballs come as instances of the mesh that they evaluate to.
    """
    graph, instancers = bpy.context.evaluated_depsgraph_get(), {}
    for obj in objects:
        if obj.type == "MESH" and (obj in uninstanced or not _may_instance(obj)):
            if visibility.shows_itself(obj):
                evaluated = obj.evaluated_get(graph)
                yield MeshInstance(obj, evaluated, evaluated.matrix_world, False)
        else:
            instancers[obj] = visibility.unseen_members(obj)
    for item in graph.object_instances if instancers else ():
        evaluated, is_instance = item.object, item.is_instance
        owner = (item.parent if is_instance else evaluated).original
        if owner in instancers and evaluated.type == "MESH" and item.show_self:
            counts = evaluated.original not in instancers[owner] if is_instance else visibility.shows_itself(owner)
            if counts:
                yield MeshInstance(owner, evaluated, item.matrix_world, is_instance)


def _may_instance(obj: Any) -> bool:
    return obj.instance_type != "NONE" or any(modifier.type in INSTANCING for modifier in obj.modifiers)


def bounds(evaluated: Any) -> Floats:
    corners = evaluated.bound_box
    return np.array([corners[0][:], corners[6][:]], float)  # the lowest and the highest


def stacked(matrices: Iterable[Any]) -> Floats:
    """Return Blender's matrices as (n, 4, 4). This is several times as fast as `np.array`."""
    return np.array([row[:] for matrix in matrices for row in matrix[:]], float).reshape(-1, 4, 4)


class SolidReader:
    """Reads objects that have been revealed, on one frame or on one after another."""

    def __init__(self, visibility: Visibility, meshes: MeshReader | MeshTracker, keeps_cover: bool = False) -> None:
        self._visibility, self._meshes, self._keeps_cover = visibility, meshes, keeps_cover
        self._overgrown: set[Any] = set()  # objects whose instances are all cover, and need not be gone through again
        self._cover: dict[int, tuple[Mesh, Bools | None]] = {}  # by the identity of a mesh's faces
        self.immaterial: set[Any] = set()  # objects that have shown cover or volumes, and nothing else

    def read(
        self, objects: Collection[Any], to_plan: Floats, where: Floats | Callable[[Any], bool] | None = None
    ) -> dict[Any, list[Obstacle]]:
        """Return the solid pieces of each object, within a box or of the objects that pass a test.

        Meshes elsewhere are not read, but their places count toward a patch of cover.
        """
        kinds: dict[tuple[int, Any], _MeshSummary] = {}
        rows, shared = (
            [],
            dict[Any, _MeshSummary](),
        )  # by the mesh and its materials, which many objects may have in common
        for item in shown(objects, self._visibility, self._overgrown):
            if (key := (item.evaluated.data.as_pointer(), item.owner)) not in kinds:
                content = key[0], *(slot.material for slot in item.evaluated.material_slots)
                kinds[key] = shared[content] = shared.get(content) or _kind_of(item.evaluated)
            if kinds[key].triangles:
                rows.append((key, item.matrix.copy(), item.is_instance))
        misty = {owner for (_, owner), kind in kinds.items() if any(kind.volumes)}
        self.immaterial |= misty - {owner for (_, owner), kind in kinds.items() if kind.triangles}
        if not rows:
            return {}
        keys, placed, are_instances = zip(*rows, strict=True)
        matrices = to_plan @ stacked(placed)
        boxes = transformed_bounds(np.array([kinds[key].bounds for key in keys]), matrices)
        if callable(where):
            near = np.flatnonzero([where(owner) for _, owner in keys]).tolist()
        else:
            near = list(range(len(keys))) if where is None else np.flatnonzero(overlap(boxes, where)).tolist()
        wanted = dict.fromkeys(keys[i] for i in near)
        _refuse_too_many(list({key[0]: (key[1].name, kinds[key].triangles) for key in wanted}.values()))
        whole = self._read_meshes(wanted, kinds)
        bare = whole | self._stripped(whole, kinds, keys, matrices)

        found: dict[Any, list[Obstacle]] = {}
        covered, scattering = set(), set()
        for i in near:
            key, owner = keys[i], keys[i][1]
            mesh = bare[key]
            if mesh is None and boxes[i, 1, 2] - boxes[i, 0, 2] > 2 * cover.MAX_BLADE_SIZE and are_instances[i]:
                mesh = (
                    whole[key] if kinds[key].triangles < cover.MIN_PATCH_BLADES else None
                )  # one blade that was made a giant
            if mesh is not None:
                found.setdefault(owner, []).append(Obstacle(owner.name, mesh, matrices[i]))
                scattering.update([owner] * are_instances[i])
            elif whole[key] is not None:
                covered.add(owner)
        unjudged = {key[1] for key in kinds if key not in wanted and kinds[key].triangles}
        self._overgrown |= covered - scattering - unjudged
        self.immaterial |= covered - unjudged - found.keys()
        _refuse_too_many([(piece.name, len(piece.mesh.faces)) for pieces in found.values() for piece in pieces])
        return found

    def _read_meshes(self, wanted: Collection[Any], kinds: dict[Any, _MeshSummary]) -> dict[Any, Mesh | None]:
        """Read some meshes without the faces that only bound a volume."""
        meshes: dict[Any, Mesh | None] = {}
        known: dict[Any, Mesh | None] = {}
        for item in shown(dict.fromkeys(owner for _, owner in wanted), self._visibility, self._overgrown):
            if (key := (item.evaluated.data.as_pointer(), item.owner)) in wanted and key not in meshes:
                if (content := (key[0], kinds[key].volumes)) not in known:
                    with mesh_of(item.evaluated) as data:
                        known[content] = self._surfaces(data, kinds[key].volumes)
                meshes[key] = known[content]
                if len(meshes) == len(wanted):
                    break
        return meshes

    def _surfaces(self, data: Any, volumes: tuple[bool, ...]) -> Mesh | None:
        mesh = self._meshes.mesh(data)
        if not any(volumes):
            return mesh
        slots = read(data.loop_triangles, "material_index", 1, np.int32)[:, 0]
        return cover.without_faces(mesh, np.array(volumes)[slots.clip(0, len(volumes) - 1)])

    def _stripped(
        self, meshes: dict[Any, Mesh | None], kinds: dict[Any, _MeshSummary], keys: tuple[Any, ...], matrices: Floats
    ) -> dict[Any, Mesh | None]:
        """Return those of some meshes that have cover, without it. One that only deforms is judged once."""
        judged = {key: mesh for key, mesh in meshes.items() if mesh and not lookup.deformer(key[1])}
        if self._keeps_cover or not judged:
            return {}
        if new := {id(mesh.faces): key for key, mesh in judged.items() if id(mesh.faces) not in self._cover}:
            signatures, rows = {key: kind.signature for key, kind in kinds.items()}, dict[Any, list[int]]()
            for row, key in enumerate(keys):
                rows.setdefault(signatures[key], []).append(row)
            scatters = [cover.Scatter(judged[k], matrices[rows[signatures[k]]], k[1].name) for k in new.values()]
            for scatter, faces in zip(scatters, cover.find_cover(scatters), strict=True):
                self._cover[id(scatter.mesh.faces)] = scatter.mesh, faces
        masks = ((key, mesh, self._cover[id(mesh.faces)][1]) for key, mesh in judged.items())
        return {key: cover.without_faces(mesh, faces) for key, mesh, faces in masks if faces is not None}


def _kind_of(evaluated: Any) -> _MeshSummary:
    with mesh_of(evaluated) as data:
        count = triangle_count(data)
    volumes = tuple(is_volume(slot.material) for slot in evaluated.material_slots)
    return _MeshSummary(bounds(evaluated), 0 if volumes and all(volumes) else count, volumes)


def _refuse_too_many(counts: list[tuple[str, int]]) -> None:
    if (total := sum(count for _, count in counts)) > MOST_TRIANGLES:
        weights: dict[str, int] = {}
        for name, count in counts:
            weights[name] = weights.get(name, 0) + count
        heaviest = ", ".join(
            f"'{name}' ({weights[name]:,})" for name in sorted(weights, key=weights.__getitem__)[:-4:-1]
        )
        raise PlanError(
            "out_of_budget",
            f"There are {total:,} triangles near the character, and the limit is {MOST_TRIANGLES:,}. The heaviest "
            f"objects are {heaviest}. Ignore or exclude them, or give simpler stand-ins as the obstacle collection.",
        )
