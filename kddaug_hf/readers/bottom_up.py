"""Bottom-up features in their two TSV layouts."""

import binascii
import re
from collections import Counter, defaultdict
from collections.abc import Collection, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

import numpy as np

from kddaug_hf.errors import KddaugError, some
from kddaug_hf.files import open_source
from kddaug_hf.limits import LONGEST_LINE, MOST_REGION_VALUES, MOST_REGIONS
from kddaug_hf.progress import bar, log
from kddaug_hf.readers.finding import image_id
from kddaug_hf.readers.regions import Labels, Regions

_CUT = "the download may be cut short."
_LONGEST_HEADING = 1000


@dataclass
class _Line:
    """A line whose fields have the right lengths, not yet decoded."""

    place: str
    image_id: str
    fields: list[bytes]
    regions: int
    size: int | None

    @property
    def labelled(self) -> bool:
        return len(self.fields) == 10


class _Seen(NamedTuple):
    """What is kept of a line until it is decoded."""

    path: Path
    number: int
    place: str
    size: int | None
    regions: int
    labelled: bool


class TsvFeatures:
    """The lines of some TSV files that belong to `wanted` images.

    Making one checks the shape of every line without decoding any, so a fault shows before the long work.
    """

    def __init__(self, paths: list[Path], wanted: Collection[str], labelled_elsewhere: Collection[str] = ()) -> None:
        self._paths = paths
        self.labelled: set[str] = set()
        self.stored_bytes = 0
        sizes = Counter[int | None]()
        found: dict[str, list[_Seen]] = defaultdict(list)
        damaged: dict[str, KddaugError] = {}
        for path in paths:
            for number, image, text in bar(f"Checking {path.name}", _lines(path)):
                try:
                    line = _split(path, number, image, text)
                except KddaugError as error:
                    if text.count(b"\t") not in (5, 9) and number == 1 and not image.isdigit():
                        raise
                    damaged.setdefault(image, error)
                    continue
                found[line.image_id].append(_Seen(path, number, line.place, line.size, line.regions, line.labelled))
                sizes[line.size] += bool(line.size)

        # The official test file repeats some images, once damaged and once whole.
        self._size = max((size for size in sizes if size), key=lambda size: (sizes[size], size), default=1)
        self._lines: dict[str, list[tuple[Path, int]]] = {}
        for image, lines in found.items():
            if odd := next((seen for seen in lines if seen.size not in (None, self._size)), None):
                message = (
                    f"{odd.place}: a region has {odd.size} values, but {self._size} elsewhere; one may be cut short."
                )
                damaged.setdefault(image, KddaugError(message))
                lines[:] = [seen for seen in lines if seen.size in (None, self._size)]
            best = [seen for seen in lines if seen.labelled] or ([] if image in labelled_elsewhere else lines)
            if best and image in wanted:
                self._lines[image] = [(seen.path, seen.number) for seen in best]
                if best[0].labelled:
                    self.labelled.add(image)
                self.stored_bytes += best[0].regions * self._size  # Half of float16's: many values are 0.
        if lost := [error for image, error in damaged.items() if not found.get(image)]:
            raise KddaugError(f"{lost[0]}" + (f" {len(lost) - 1:,} more lines are damaged." if lost[1:] else ""))
        if damaged:
            log.warning("Image %s: a damaged line and a whole one; using the whole one.", some(damaged))
        self.image_ids = set(self._lines)
        self.unused = len(found.keys() - wanted)

    def __iter__(self) -> Iterator[Regions]:
        chosen = {place for places in self._lines.values() for place in places}
        done = set()
        for path in self._paths:
            for number, image, text in _lines(path):
                if (path, number) not in chosen or image in done:
                    continue
                try:
                    regions = _decode(_split(path, number, image, text), self._size)
                except KddaugError as error:
                    if (path, number) == self._lines[image][-1]:
                        raise
                    log.warning("%s Using the image's next line.", error)
                    continue
                done.add(image)
                yield regions


def seems_features(path: Path) -> bool:
    """Whether a line near the start has an image's two sizes, and then base64."""
    with open_source(path) as file:
        return bool(re.search(rb'\t"?\d+"?\t"?\d+"?\t.*[A-Za-z0-9+/]{22}', file.read(1 << 16)))


def _lines(path: Path) -> Iterator[tuple[int, str, bytes]]:
    """The number, image and text of each line, without empty ones, or a title or header above the first."""
    with open_source(path) as file:
        started = False
        for number, text in enumerate(iter(lambda: file.readline(LONGEST_LINE), b""), 1):
            image = image_id(text.partition(b"\t")[0].decode("utf-8-sig").strip(' "\r\n'))
            if len(text) == LONGEST_LINE:
                raise KddaugError(f"{path}, line {number} is longer than the limit of {LONGEST_LINE:,} bytes.")
            is_short_line = len(text) < _LONGEST_HEADING and text.endswith(b"\n")
            is_heading = not started and is_short_line and not re.search(rb"\t\W*\d", text)
            if text.strip(b' \t\r\n"') and not is_heading:
                started = True
                yield number, image, text
        if not started:
            raise KddaugError(f"{path} holds no bottom-up features, which have 6 or 10 tab-separated columns.")


def _decoded_bytes(field: bytes) -> float:
    return len(field) * 3 / 4 - field[-2:].count(b"=")


def _split(path: Path, number: int, image: str, text: bytes) -> _Line:
    fields = [field.strip(b'"') for field in text.rstrip(b"\r\n").split(b"\t")]
    if len(fields) in (7, 11) and not fields[-1]:
        fields.pop()
    place = f"{path}, line {number} (image {image[:40]})"
    if b"\r" in text.rstrip(b"\r\n"):
        raise KddaugError(f"{path}, line {number}: its lines end in a bare carriage return; save it with LF or CRLF.")
    if len(fields) not in (6, 10):
        raise KddaugError(
            f"{place}: {len(fields)} tab-separated columns, where bottom-up features have 6 or 10; "
            + ("the file may use another separator, or " if len(fields) == 1 else "")
            + _CUT
        )
    if not all(field.strip().isdigit() and len(field) < 10 for field in (fields[1], fields[2], fields[-3])):
        raise KddaugError(f"{place}: the image's size or its number of boxes is not a whole number; {_CUT}")
    if not int(fields[1]) or not int(fields[2]):
        raise KddaugError(f"{place}: the image's width or height is 0.")
    regions = int(fields[-3])
    if regions > MOST_REGIONS or _decoded_bytes(fields[-1]) > 4 * regions * MOST_REGION_VALUES > 0:
        raise KddaugError(f"{place}: the limit is {MOST_REGIONS:,} regions of {MOST_REGION_VALUES:,} values.")
    widths = {"boxes": (-2, 16)}
    if len(fields) == 10:
        widths |= {"object ids": (3, 8), "object scores": (4, 4), "attribute ids": (5, 8), "attribute scores": (6, 4)}
    for name, (column, width) in widths.items():
        if _decoded_bytes(fields[column]) != regions * width:
            raise KddaugError(f"{place}: the {name} do not fit {regions} regions; {_CUT}")
    size, rest = divmod(_decoded_bytes(fields[-1]), 4 * regions) if regions else (None, len(fields[-1]))
    if rest or size == 0 or len(fields[-1]) % 4:
        raise KddaugError(f"{place}: features end early; {_CUT}")
    return _Line(place, image, fields, regions, int(size) if size else None)


def _decode(line: _Line, size: int) -> Regions:
    def column(index: int, dtype: str) -> np.ndarray:
        try:
            return np.frombuffer(binascii.a2b_base64(line.fields[index], strict_mode=True), dtype)
        except ValueError as error:
            raise KddaugError(f"{line.place}: column {index % len(line.fields) + 1} is damaged ({error}).") from error

    width, height = int(line.fields[1]), int(line.fields[2])
    if line.labelled:  # The ten-column layout gives the height first.
        width, height = height, width
    boxes = column(-2, "<f4").reshape(-1, 4) / np.array([width, height, width, height], np.float32)
    regions = Regions(line.place, line.image_id, column(-1, "<f4").reshape(line.regions, size), boxes, width, height)
    if line.labelled:
        regions.objects = Labels(column(3, "<i8"), column(4, "<f4"))
        regions.attributes = Labels(column(5, "<i8"), column(6, "<f4"))
    return regions
