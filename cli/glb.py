"""Correct a .glb file that Blender has written.

Its exporter ignores the scene's unit, multiplies the frame rate by its base where it should divide, and writes the
particles of an object only together with that object.
"""

import json
import struct
from pathlib import Path
from typing import Any

import numpy as np

HEADER = struct.Struct("<4sII")  # the magic word, the version, and the length of the file
CHUNK = struct.Struct("<I4s")  # the length of a chunk, and its kind


def correct(path: Path, unit: float, seconds: float, unwanted: set[str]) -> None:
    """Rewrite a file, given the metres in its unit, the length of its animation, and top nodes not to show."""
    data = path.read_bytes()
    start = HEADER.size + CHUNK.size
    end = start + CHUNK.unpack_from(data, HEADER.size)[0]
    document, binary = json.loads(data[start:end]), bytearray(data[end:])
    for scene in (scene for scene in document["scenes"] if scene.get("nodes")):
        for node in (document["nodes"][number] for number in scene["nodes"]):
            if node.get("name") in unwanted:
                node.pop("mesh", None)
    _retime(document, binary, seconds)
    if unit != 1:
        _rescale(document, unit)
    text = json.dumps(document, separators=(",", ":")).encode()
    text += b" " * (-len(text) % 4)
    header = HEADER.pack(b"glTF", 2, start + len(text) + len(binary)) + CHUNK.pack(len(text), b"JSON")
    path.write_bytes(header + text + binary)


def _retime(document: dict[str, Any], binary: bytearray, seconds: float) -> None:
    """Scale the times of all keys in place, so that the animation lasts some seconds."""
    numbers = {sampler["input"] for animation in document.get("animations", ()) for sampler in animation["samplers"]}
    inputs = [document["accessors"][number] for number in numbers]
    written = max((accessor["max"][0] - accessor["min"][0] for accessor in inputs), default=0)
    if not written or abs(seconds / written - 1) < 1e-5:
        return
    places = [
        document["bufferViews"][one["bufferView"]].get("byteOffset", 0) + one.get("byteOffset", 0) for one in inputs
    ]
    source = bytes(binary)  # accessors may share their times
    for accessor, place in zip(inputs, places, strict=True):
        times = np.frombuffer(binary, "<f4", accessor["count"], CHUNK.size + place)
        times[:] = np.frombuffer(source, "<f4", accessor["count"], CHUNK.size + place) * (seconds / written)
        accessor["min"], accessor["max"] = [float(times[0])], [float(times[-1])]


def _rescale(document: dict[str, Any], unit: float) -> None:
    """Put each scene under a node that scales it to metres."""
    for scene in (scene for scene in document["scenes"] if scene.get("nodes")):
        document["nodes"].append({"name": "Unit Scale", "scale": [unit] * 3, "children": scene["nodes"]})
        scene["nodes"] = [len(document["nodes"]) - 1]
    for camera in document.get("cameras", ()):  # a camera takes no notice of its node's scale
        lens = camera[camera["type"]]
        lens |= {name: lens[name] * unit for name in ("znear", "zfar", "xmag", "ymag") if name in lens}
