"""The samplers that draw the configurations toward which a roadmap grows. Each yields batches without end."""

from collections.abc import Callable, Iterator
from functools import partial

import numpy as np

from ..arrays import Bools, Floats
from ..errors import PlanError
from .space import Space

BATCH = 256  # samples in a batch: a power of two, as Sobol points need
BRIDGE_BATCHES = 8  # batches of pairs that the bridge test tries for each batch of ordinary samples (tuned)
MIN_ORDINARY = 8  # ordinary samples in a mixed batch, however few special ones were found (tuned)

Sampler = Callable[[Space, np.random.Generator, float], Iterator[Floats]]
"""A function of a space, a random generator, and the width in the space's metric of the passages that are sought."""


def coupled(space: Space, rng: np.random.Generator, width: float) -> Iterator[Floats]:
    """Yield the space's own samples. A body's are whole postures, in which the spine and the knees suit the arms."""
    while True:
        yield space.sample(rng, BATCH)


def uniform(space: Space, rng: np.random.Generator, width: float) -> Iterator[Floats]:
    """Yield samples that are uniform within the space's bounds."""
    low, high = _bounds(space)
    while True:
        yield rng.uniform(low, high, (BATCH, len(low)))


def _low_discrepancy(engine: str, space: Space, rng: np.random.Generator, width: float) -> Iterator[Floats]:
    """Yield a low-discrepancy sequence, which leaves no large hole (Branicky and others, 2001). It ignores the seed."""
    from scipy.stats import qmc  # takes half a second to import

    low, high = _bounds(space)
    sequence = getattr(qmc, engine)(len(low), rng=0)  # scrambled, or Halton's higher axes would move as one
    while True:
        yield low + sequence.random(BATCH) * (high - low)


def gaussian(space: Space, rng: np.random.Generator, width: float) -> Iterator[Floats]:
    """Yield ordinary samples mixed with samples near obstacles (Boor and others, 1999).

    A sample near an obstacle is the valid one of a close pair whose other one is invalid.
    """
    for ordinary in coupled(space, rng, width):
        first, second = _pairs(space, rng, width, BATCH)
        valid = _valid(space, first)
        near = np.where(valid[:, None], first, second)[valid != _valid(space, second)]
        yield _mixed(rng, near, ordinary)


def bridge(space: Space, rng: np.random.Generator, width: float) -> Iterator[Floats]:
    """Yield ordinary samples mixed with samples in narrow passages (Hsu and others, 2003).

    A sample in a passage is the valid midpoint of a close pair that are both invalid.
    """
    for ordinary in coupled(space, rng, width):
        first, second = _pairs(space, rng, 2 * width, BRIDGE_BATCHES * BATCH)
        blocked = np.flatnonzero(~_valid(space, first))
        middles = ((first + second) / 2)[blocked[~_valid(space, second[blocked])]]
        yield _mixed(rng, middles[_valid(space, middles)], ordinary)


SAMPLERS: dict[str, Sampler] = {
    "coupled": coupled,
    "uniform": uniform,
    "halton": partial(_low_discrepancy, "Halton"),
    "sobol": partial(_low_discrepancy, "Sobol"),
    "gaussian": gaussian,
    "bridge": bridge,
}


def _bounds(space: Space) -> Floats:
    if not hasattr(space, "bounds"):
        raise PlanError("bad_input", "This sampler needs a space with `bounds`. Add those, or choose 'coupled'.")
    return np.asarray(space.bounds, float)


def _valid(space: Space, configurations: Floats) -> Bools:
    return np.fromiter(map(space.is_valid, configurations), bool, len(configurations))


def _pairs(space: Space, rng: np.random.Generator, spread: float, count: int) -> tuple[Floats, Floats]:
    """Draw `count` pairs of configurations whose distances are half-normal with the scale `spread`.

    The second of a pair lies toward another sample, and so inside the convex space.
    """
    first = space.sample(rng, count)
    points = space.embed(first)
    distances = np.linalg.norm(np.roll(points, 1, axis=0) - points, axis=1) + 1e-300
    shares = np.minimum(np.abs(rng.normal(0, spread, count)) / distances, 1)
    return first, first + shares[:, None] * (np.roll(first, 1, axis=0) - first)


def _mixed(rng: np.random.Generator, special: Floats, ordinary: Floats) -> Floats:
    """Shuffle special samples with as many ordinary ones, since the open space between passages must be covered too."""
    return rng.permutation(np.vstack([special, ordinary[: max(len(special), MIN_ORDINARY)]]))
