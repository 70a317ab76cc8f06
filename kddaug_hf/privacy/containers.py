"""JPEG, PNG and WebP files, rebuilt around their compressed pixels.

Each function copies only the parts that a decoder needs, and adds the `exif` block and colour `profile`
that it is given. It raises `CannotRebuildError` where it cannot tell the pixels from the rest.
"""

import re
import struct
import zlib
from collections.abc import Iterator

_EXIF_PREFIX = b"Exif\0\0"

_START_OF_IMAGE, _END_OF_IMAGE, _START_OF_SCAN = 0xD8, 0xD9, 0xDA
_JFIF, _EXIF, _ICC, _ADOBE = 0xE0, 0xE1, 0xE2, 0xEE
# Frame headers, coding tables, quantisation tables, the number of lines and the restart interval.
_JPEG_KEPT = frozenset({*range(0xC0, 0xD0), 0xDB, 0xDC, 0xDD}) - {0xC8}
# Within a scan, 0xFF is followed only by a zero or a restart number. More 0xFF bytes are padding.
_JPEG_MARKER = re.compile(rb"\xff[^\x00\xd0-\xd7\xff]")
_PLAIN_JFIF = b"JFIF\0" + struct.pack(">BBBHHBB", 1, 1, 0, 1, 1, 0, 0)  # Version 1.1, square pixels, no thumbnail.
_ICC_PART_BYTES = 65_519

_PNG_SIGNATURE = b"\x89PNG\r\n\x1a\n"
_PNG_KEPT = frozenset(b"IHDR PLTE tRNS IDAT gAMA cHRM sRGB sBIT cICP mDCV cLLI".split())

_WEBP_PIXELS = (b"ALPH", b"VP8 ", b"VP8L")
_WEBP_HAS_PROFILE, _WEBP_HAS_ALPHA, _WEBP_HAS_EXIF = 0x20, 0x10, 0x08


class CannotRebuildError(Exception):
    """The file is animated, cut short or oddly built."""


def rebuild_jpeg(content: bytes, exif: bytes | None, profile: bytes | None) -> bytes:
    """The first picture of the file. Previews, depth maps and videos lie in other segments, or after its end."""
    colour_space = {}
    coded = []
    for marker, body, scan in _jpeg_segments(content):
        if marker in _JPEG_KEPT or marker == _START_OF_SCAN:
            coded += [_jpeg_segment(marker, body), scan]
        # Whether these two are there, and Adobe's last byte, tell a decoder the colour space.
        elif marker == _JFIF and body.startswith(b"JFIF\0"):
            colour_space[_JFIF] = _PLAIN_JFIF
        elif marker == _ADOBE and body.startswith(b"Adobe"):
            colour_space[_ADOBE] = body[:12]

    headers = sorted(colour_space.items())
    if exif:
        headers.append((_EXIF, _EXIF_PREFIX + exif))
    if profile:
        parts = [profile[start : start + _ICC_PART_BYTES] for start in range(0, len(profile), _ICC_PART_BYTES)]
        headers += [(_ICC, b"ICC_PROFILE\0" + bytes([i + 1, len(parts)]) + part) for i, part in enumerate(parts)]
    return b"".join([b"\xff\xd8", *(_jpeg_segment(*header) for header in headers), *coded, b"\xff\xd9"])


def _jpeg_segments(content: bytes) -> Iterator[tuple[int, bytes, bytes]]:
    """Each segment's marker, its body, and the compressed pixels that follow it if it starts a scan."""
    found = _JPEG_MARKER.search(content, 2)
    while found and (marker := found[0][1]) != _START_OF_IMAGE:
        if marker == _END_OF_IMAGE:
            return
        start = found.end()
        end = start + max(2, int.from_bytes(content[start : start + 2], "big"))
        found = _JPEG_MARKER.search(content, end)
        scan = content[end : found.start()] if found and marker == _START_OF_SCAN else b""
        yield marker, content[start + 2 : end], scan
    raise CannotRebuildError


def _jpeg_segment(marker: int, body: bytes) -> bytes:
    return struct.pack(">BBH", 0xFF, marker, len(body) + 2) + body


def rebuild_png(content: bytes, exif: bytes | None, profile: bytes | None) -> bytes:
    """The still picture of the file, which is the first frame of an animated one."""
    kept = []
    position = len(_PNG_SIGNATURE)
    while (name := content[position + 4 : position + 8]) != b"IEND":
        end = position + 12 + int.from_bytes(content[position : position + 4], "big")
        if end > len(content):
            raise CannotRebuildError
        if name in _PNG_KEPT:
            kept.append(content[position:end])
        position = end

    added = []
    if profile:
        added.append(_png_chunk(b"iCCP", b"ICC Profile\0\0" + zlib.compress(profile)))
    if exif:
        added.append(_png_chunk(b"eXIf", exif))
    return b"".join([_PNG_SIGNATURE, *kept[:1], *added, *kept[1:], _png_chunk(b"IEND", b"")])


def _png_chunk(name: bytes, body: bytes) -> bytes:
    return struct.pack(">I4s", len(body), name) + body + struct.pack(">I", zlib.crc32(name + body))


def rebuild_webp(content: bytes, exif: bytes | None, profile: bytes | None) -> bytes:
    chunks: dict[bytes, bytes] = {}
    position = 12
    end = min(len(content), 8 + int.from_bytes(content[4:8], "little"))
    while position + 8 <= end:
        name, length = struct.unpack_from("<4sI", content, position)
        chunks.setdefault(name, content[position + 8 : position + 8 + length])
        position += 8 + length + length % 2
    kept = [(name, body) for name, body in chunks.items() if name in _WEBP_PIXELS]
    if not kept:  # An animation has its pixels inside its frames' chunks.
        raise CannotRebuildError

    if extended := chunks.get(b"VP8X"):  # Only a file with this header can have a profile or an orientation.
        flags = extended[0] & _WEBP_HAS_ALPHA
        if profile:
            flags |= _WEBP_HAS_PROFILE
            kept.insert(0, (b"ICCP", profile))
        if exif:
            flags |= _WEBP_HAS_EXIF
            kept.append((b"EXIF", exif))
        canvas_size = extended[4:10]
        kept.insert(0, (b"VP8X", struct.pack("<I", flags) + canvas_size))
    return _riff_chunk(b"RIFF", b"WEBP" + b"".join(_riff_chunk(name, body) for name, body in kept))


def _riff_chunk(name: bytes, body: bytes) -> bytes:
    return struct.pack("<4sI", name, len(body)) + body + bytes(len(body) % 2)
