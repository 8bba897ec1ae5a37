"""A palette as a curve through colour space: (n, 3) float32 colours, whose index is the level."""

import functools

import numpy as np

LEVELS = 256
ROUNDING = 1.5  # How far whole numbers may put a palette's own colour from its curve.
_CHUNK = 2048
_NODE_RADIUS, _LONGEST_LINK, _MOST_NODES = 18, 70, 96


def paint(curve: np.ndarray, levels: np.ndarray) -> np.ndarray:
    """The colours of fractional levels. Those beyond an end get that end's colour."""
    levels = levels.clip(0, len(curve) - 1)
    below = np.minimum(levels.astype(np.intp), len(curve) - 2)
    share = (levels - below).astype(np.float32)[..., None]
    return curve.take(below, 0) + share * np.diff(curve, axis=0).take(below, 0)


def locate(curve: np.ndarray, colours: np.ndarray) -> np.ndarray:
    """The fractional level at which the curve comes nearest to each of the (..., 3) colours."""
    flat, half_squares = colours.reshape(-1, curve.shape[1]), np.square(curve).sum(1) / 2
    chunks = np.split(flat, range(_CHUNK, len(flat), _CHUNK))
    nodes = np.concatenate([(chunk @ curve.T - half_squares).argmax(1) for chunk in chunks])
    tangents = np.gradient(curve, axis=0)
    tangents /= np.square(tangents).sum(1, keepdims=True) + 1e-6
    steps = np.einsum("nc,nc->n", flat - curve.take(nodes, 0), tangents.take(nodes, 0)).clip(-0.5, 0.5)
    return (nodes + steps).clip(0, len(curve) - 1).astype(np.float32).reshape(colours.shape[:-1])


def distance(curve: np.ndarray, colours: np.ndarray) -> np.ndarray:
    return norm(colours - paint(curve, locate(curve, colours)))


def norm(vectors: np.ndarray) -> np.ndarray:
    return np.sqrt(np.einsum("...c,...c->...", vectors, vectors))


def travelled(curve: np.ndarray) -> np.ndarray:
    """The length of the curve up to each level."""
    return np.r_[0, norm(np.diff(curve, axis=0)).cumsum()]


def evenly(curve: np.ndarray, count: int = LEVELS) -> np.ndarray:
    """The same path in equal steps."""
    return respaced(curve, travelled(curve), count)


def respaced(curve: np.ndarray, places: np.ndarray, count: int = LEVELS) -> np.ndarray:
    """The same path in equal steps of `places`, which rise along it."""
    return paint(curve, np.interp(np.linspace(places[0], places[-1], count), places, np.arange(len(curve))))


def bend(curve: np.ndarray, levels: np.ndarray, errors: np.ndarray, tolerance: float, stiffness: float) -> np.ndarray:
    """The curve, moved by the mean of the (n, 3) errors found within about `stiffness` levels.

    Errors far beyond `tolerance` belong to other things than the palette, and hardly count.
    """
    weights, nodes = 1 / (1 + np.square(norm(errors) / tolerance)) ** 2, levels.round().astype(np.intp)
    sums = np.stack([np.bincount(nodes, weights * each, len(curve)) for each in (*errors.T, 1)], 1)
    near = _closeness(len(curve), stiffness) @ sums.astype(np.float32)
    return (curve + near[:, :3] / (near[:, 3:] + 1)).clip(0, 255).astype(np.float32)


@functools.cache
def _closeness(count: int, stiffness: float) -> np.ndarray:
    """Long tails carry a move smoothly across levels that the picture lacks."""
    places = np.arange(count, dtype=np.float32) / stiffness
    return 1 / np.square(1 + np.square(places[:, None] - places) / 2)


def fit(curve: np.ndarray, colours: np.ndarray, steps: tuple[tuple[float, float], ...]) -> np.ndarray:
    """The curve, drawn into the (n, 3) colours by one `bend` for each tolerance and stiffness."""
    for tolerance, stiffness in steps:
        levels = locate(curve, colours)
        curve = bend(curve, levels, colours - paint(curve, levels), tolerance, stiffness)
    return curve


def trace(colours: np.ndarray) -> np.ndarray | None:
    """The longest unbroken path through the (n, 3) colours, for a palette that is like no known one."""
    nodes = _clusters(colours)
    if len(nodes) < 2:
        return None
    gaps = norm(nodes[:, None] - nodes)
    # Prim's spanning tree from the fullest cluster, with the distance along it between any two nodes.
    along, joined = np.zeros_like(gaps), [0]
    gaps[:, 0] = np.inf
    while (open_gaps := gaps[joined]).min() < _LONGEST_LINK:
        row, new = divmod(int(open_gaps.argmin()), len(nodes))
        along[new, joined] = along[joined, new] = along[joined[row], joined] + open_gaps[row, new]
        joined.append(new)
        gaps[:, new] = np.inf
    first, last = divmod(int(along.argmax()), len(nodes))
    path = [node for node in joined if along[first, node] + along[node, last] < along[first, last] + 1]
    return evenly(nodes[sorted(path, key=along[first].__getitem__)]) if len(path) > 1 else None


def _clusters(colours: np.ndarray) -> np.ndarray:
    """The centres of crowds of colours, the fullest first."""
    cells = (colours // 16).astype(np.intp) @ (256, 16, 1)
    counts = np.bincount(cells)
    order = np.argsort(-counts, kind="stable")[: min((counts > 1).sum(), 4 * _MOST_NODES)]
    weights = counts[order]
    means = (np.stack([np.bincount(cells, each)[order] for each in colours.T], 1) / weights[:, None]).astype(np.float32)
    free, centres = np.ones(len(order), bool), list[np.ndarray]()
    while free.any() and len(centres) < _MOST_NODES:
        apart = norm(means - means[free.argmax()])
        crowd = weights * (apart < _NODE_RADIUS)
        centres.append(crowd @ means / crowd.sum())
        free &= apart >= 1.4 * _NODE_RADIUS
    return np.array(centres, np.float32)
