"""Store named arrays as bytes in a user's file. The format is numpy's .npz: numbers with checksums, and no pickles."""

import base64
import io
import zipfile
from collections.abc import Mapping
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from .errors import PlanError

FORMAT = 2  # the version that is written into each archive


class Unusable(Exception):
    """Stored data that cannot be used. The message completes a sentence such as "The roadmap ..."."""


def pack(arrays: Mapping[str, ArrayLike]) -> bytes:
    """Return an archive of some arrays. The same arrays always give the same bytes."""
    stream = io.BytesIO()
    with zipfile.ZipFile(stream, "w") as archive:  # not `savez`, which stamps each member with the time
        for name, array in {"version": FORMAT, **arrays}.items():
            with archive.open(zipfile.ZipInfo(f"{name}.npy"), "w") as member:
                np.lib.format.write_array(member, np.asarray(array), allow_pickle=False)
    return stream.getvalue()


def to_text(data: bytes) -> str:
    """Encode bytes as base64, so that a Blender string property can hold them."""
    return base64.b64encode(data).decode()


def from_text(text: str) -> bytes:
    """Decode base64. Other text is returned as its own bytes, which `Archive` will report as damaged."""
    try:
        return base64.b64decode(text, validate=True)
    except ValueError:
        return text.encode(errors="replace")


class Archive:
    """An archive that has been read, whose arrays are each validated as they are taken.

    Damaged data raises `Unusable`. A newer format raises `PlanError` instead, so that it is not overwritten.
    """

    def __init__(self, data: bytes) -> None:
        try:
            with np.load(io.BytesIO(data), allow_pickle=False) as stored:
                self._arrays = {name: stored[name] for name in stored.files}
        except Exception:  # a flipped bit can raise nearly anything, from zipfile, zlib or the header's parser
            raise Unusable("was damaged") from None
        self.version = int(self.take("version", np.int64, (), below=2**31))
        if self.version > FORMAT:
            raise PlanError(
                "bad_input",
                "What the character has learned was stored by a newer Waypose. "
                "Update the extension, choose another planner, or press Forget.",
            )

    def texts(self, name: str) -> list[str]:
        """Return an array of texts as a list, or raise `Unusable` if it is missing or malformed."""
        array = self._arrays.get(name)
        if not (isinstance(array, np.ndarray) and array.ndim == 1 and array.dtype.kind == "U"):
            raise Unusable("was damaged")
        return list(map(str, array))

    def take(self, name: str, kind: type, shape: tuple[int | None, ...], below: int | None = None) -> NDArray[Any]:
        """Return a copy of an array as the type `kind`, or raise `Unusable` if it is missing or malformed.

        The array must be finite and have `shape`, in which None stands for any length. With `below`, it must hold
        indices from zero up to but not including that count.
        """
        array = self._arrays.get(name)
        if not (
            isinstance(array, np.ndarray)
            and np.can_cast(array.dtype, kind)
            and array.ndim == len(shape)
            and all(wanted in (None, side) for wanted, side in zip(shape, array.shape, strict=True))
            and np.isfinite(array).all()
            and (below is None or ((array >= 0) & (array < below)).all())
        ):
            raise Unusable("was damaged")
        return np.array(array, kind)
