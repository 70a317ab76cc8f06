"""Telling which pictures are the same one, resized, re-encoded, turned, mirrored or barely changed.

A fingerprint is a tiny copy of the picture. Hashes of a few bits would not do: they take most X-rays of one
body part for one picture.
"""

from collections.abc import Iterator, Mapping, Sequence

import numpy as np
from PIL import Image
from scipy import sparse
from scipy.sparse.csgraph import connected_components
from scipy.spatial import KDTree

_SIDE = 32
_COLOUR_SIDE = 8
_GREYS = _SIDE**2
# Copies differ by a small share of their contrast. Plain pictures get some more room, for compression's noise.
_SHARE, _NOISE, _MOST_SHARE = 0.08, 2.0, 0.25
_MOST_IN_ONE_SPOT = 32  # A copy's errors are spread out; an object that was added or moved is not.
_NEIGHBOURS = 8
_CHUNK = 1000
# A copy's errors are mostly fine detail, so its outline is much nearer than it may be. That allows a rough search.
_SLACK = 3


def fingerprint(picture: Image.Image) -> bytes:
    """The brightness of an RGB picture in 32 x 32 cells, then its colour in 8 x 8."""
    small = picture.resize((_SIDE, _SIDE), Image.Resampling.BICUBIC, reducing_gap=4)
    grey, *colours = small.convert("YCbCr").split()
    return grey.tobytes() + b"".join(colour.reduce(_SIDE // _COLOUR_SIDE).tobytes() for colour in colours)


def look_the_same(one: bytes, other: bytes) -> bool:
    """Whether two fingerprints are of one picture, perhaps resized or re-encoded, but neither turned nor mirrored."""
    return bool(_are_close(_values([one]), _values([other]))[0])


def copies_among(fingerprints: Mapping[str, bytes], others: Mapping[str, bytes]) -> set[str]:
    """The images of `fingerprints` that are copies or near copies of one of the `others`."""
    images = list(fingerprints)
    pairs = _near_pairs(list(fingerprints.values()), list(dict.fromkeys(others.values())))
    return {images[one] for one, _ in pairs}


def copy_groups(fingerprints: Mapping[str, bytes]) -> list[list[str]]:
    """The images in groups, so that near copies of each other are in one group. Most groups have one image."""
    distinct = list(dict.fromkeys(fingerprints.values()))
    ones, others = np.array(list(_near_pairs(distinct, distinct)), np.int64).reshape(-1, 2).T
    links = sparse.coo_array((np.ones(len(ones)), (ones, others)), shape=(len(distinct), len(distinct)))
    group_of = dict(zip(distinct, connected_components(links, directed=False)[1], strict=True))
    groups: dict[int, list[str]] = {}
    for image, value in fingerprints.items():
        groups.setdefault(group_of[value], []).append(image)
    return list(groups.values())


def _near_pairs(queries: Sequence[bytes], known: Sequence[bytes]) -> Iterator[tuple[int, int]]:
    """The positions of each query and its near copies. Only its nearest neighbours by outline are compared."""
    if not queries or not known:
        return
    outlines = [_outlines(_values(known[start : start + _CHUNK])) for start in range(0, len(known), _CHUNK)]
    tree = KDTree(np.concatenate(outlines))
    for start in range(0, len(queries), _CHUNK):
        values = _values(queries[start : start + _CHUNK])
        # Outlines differ no more than fingerprints do, so what is farther than this cannot be a copy.
        reach = _tolerances(values) * np.sqrt(tree.m) + 1e-3
        for turned in _orientations(values):
            distances, nearest = tree.query(
                _outlines(turned), _NEIGHBOURS, eps=_SLACK, distance_upper_bound=reach.max()
            )
            ones, ranks = np.nonzero(distances <= reach[:, None])
            others = nearest[ones, ranks]
            close = _are_close(turned[ones], _values([known[other] for other in others]))
            yield from zip((ones[close] + start).tolist(), others[close].tolist(), strict=True)


def _orientations(values: np.ndarray) -> Iterator[np.ndarray]:
    """The fingerprints in all eight orientations. Many tools drop a photo's EXIF orientation when they resize it."""
    grey = values[:, :_GREYS].reshape(-1, 1, _SIDE, _SIDE)
    colour = values[:, _GREYS:].reshape(-1, 2, _COLOUR_SIDE, _COLOUR_SIDE)
    for planes in ([grey, colour], [grey[..., ::-1], colour[..., ::-1]]):
        for turns in range(4):
            yield np.concatenate([np.rot90(part, turns, (2, 3)).reshape(len(values), -1) for part in planes], 1)


def _values(fingerprints: Sequence[bytes]) -> np.ndarray:
    joined = np.frombuffer(b"".join(fingerprints), np.uint8)
    return joined.reshape(-1, _GREYS + 2 * _COLOUR_SIDE**2).astype(np.float32)


def _outlines(values: np.ndarray) -> np.ndarray:
    """The brightness in 4 x 4 cells, and the mean colour: (pictures, 18)."""
    grey = values[:, :_GREYS].reshape(-1, 4, _SIDE // 4, 4, _SIDE // 4).mean((2, 4)).reshape(-1, 16)
    colour = values[:, _GREYS:].reshape(-1, 2, _COLOUR_SIDE**2).mean(2)
    return np.concatenate([grey, colour], 1)


def _tolerances(values: np.ndarray) -> np.ndarray:
    """How far each picture's copies may be from it, as a root mean square. A blank one has only exact copies."""
    contrast = values[:, :_GREYS].std(1)
    return np.minimum(np.maximum(_SHARE * contrast, _NOISE), _MOST_SHARE * contrast)


def _are_close(ones: np.ndarray, others: np.ndarray) -> np.ndarray:
    squares = (ones - others) ** 2
    distance = np.sqrt(np.maximum(squares[:, :_GREYS].mean(1), squares[:, _GREYS:].mean(1)))
    is_spread_out = squares.max(1) <= _MOST_IN_ONE_SPOT**2
    return is_spread_out & (distance <= np.minimum(_tolerances(ones), _tolerances(others)))
