"""Named arrays as bytes, for keeping in a user's file. It is numpy's .npz: plain numbers with checksums, no pickles."""

import base64
import io
import zipfile
from collections.abc import Mapping
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from .errors import PlanError

FORMAT = 1


class Unusable(Exception):
    """What was stored cannot serve. The message completes the sentence "The roadmap ..."."""


def pack(arrays: Mapping[str, ArrayLike]) -> bytes:
    stream = io.BytesIO()
    with zipfile.ZipFile(stream, "w") as archive:  # not `savez`, which stamps each member with the time
        for name, array in {"version": FORMAT, **arrays}.items():
            with archive.open(zipfile.ZipInfo(f"{name}.npy"), "w") as member:
                np.lib.format.write_array(member, np.asarray(array), allow_pickle=False)
    return stream.getvalue()


def to_text(data: bytes) -> str:
    return base64.b64encode(data).decode()


def from_text(text: str) -> bytes:
    """Text that is no base64 is passed on as it is, to be found damaged."""
    try:
        return base64.b64decode(text, validate=True)
    except ValueError:
        return text.encode(errors="replace")


class Archive:
    """Nothing in it is trusted: each array is checked as it is taken. A later format is refused, and so left alone."""

    def __init__(self, data: bytes) -> None:
        try:
            with np.load(io.BytesIO(data), allow_pickle=False) as stored:
                self._arrays = {name: stored[name] for name in stored.files}
        except Exception:  # a flipped bit can raise nearly anything, from zipfile, zlib or the header's parser
            raise Unusable("was damaged") from None
        if self.take("version", np.int64, (), below=2**31) > FORMAT:
            raise PlanError(
                "bad_input",
                "What the character has learned was stored by a newer Waypose. "
                "Update the extension, choose another planner, or press Forget.",
            )

    def take(self, name: str, kind: type, shape: tuple[int | None, ...], below: int | None = None) -> NDArray[Any]:
        """An array of finite numbers, with None for a side of any length. Indices must be `below` some count."""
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
