"""A colour profile without what identifies the machine that it came from."""

import struct

_HEADER_BYTES = 128
_TAG = struct.Struct(">4sII")  # Its name, and its data's start and length.
_COLOUR_TAGS = b"""
    rXYZ gXYZ bXYZ rTRC gTRC bTRC kTRC wtpt bkpt chad chrm cicp lumi gamt meas view tech rig0 rig2 ciis clro clrt
    A2B0 A2B1 A2B2 B2A0 B2A1 B2A2 D2B0 D2B1 D2B2 D2B3 B2D0 B2D1 B2D2 B2D3
"""
_NAMING_TAGS = b"desc cprt dmnd dmdd vued"  # Which profile this is, and under what terms it may be passed on.
_KEPT_TAGS = frozenset([*_COLOUR_TAGS.split(), *_NAMING_TAGS.split()])


def clean_profile(profile: bytes | None) -> bytes | None:
    """The ICC `profile` with only its standard colour and naming tags, or None if it is no valid profile.

    A screenshot's profile, for example, has the monitor's serial number in a private tag. Kept tags stay
    where they are, so a standard profile comes back byte for byte.
    """
    if not profile or len(profile) < _HEADER_BYTES + 4 or profile[36:40] != b"acsp":
        return None
    size = int.from_bytes(profile[:4], "big")
    count = int.from_bytes(profile[_HEADER_BYTES : _HEADER_BYTES + 4], "big")
    table_start = _HEADER_BYTES + 4
    table_end = table_start + count * _TAG.size
    if not table_end <= size <= len(profile):
        return None
    tags = [tag for tag in _TAG.iter_unpack(profile[table_start:table_end]) if tag[0] in _KEPT_TAGS]
    if any(start < table_end or start + length > size for _, start, length in tags):
        return None

    cleaned = bytearray(size)
    head = profile[:_HEADER_BYTES] + len(tags).to_bytes(4, "big") + b"".join(_TAG.pack(*tag) for tag in tags)
    cleaned[: len(head)] = head
    for _, start, length in tags:
        cleaned[start : start + length] = profile[start : start + length]
    if len(tags) < count:
        cleaned[84:100] = bytes(16)  # The profile's checksum, where zeros mean that it has none.
    return bytes(cleaned)
