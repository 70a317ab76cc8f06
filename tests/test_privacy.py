import io
import struct
from contextlib import suppress

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from PIL import ExifTags, Image, ImageCms
from private_pictures import COPIED, PROFILE, REBUILT, SECRET, TEXT, jpeg, noise, saved

from kddaug_hf import KddaugError
from kddaug_hf.pictures import open_picture
from kddaug_hf.privacy import clean_picture

PICTURES = REBUILT | COPIED


@pytest.mark.parametrize("name", PICTURES)
def test_a_clean_picture_looks_the_same_and_tells_nothing_else(name):
    content = PICTURES[name]()
    clean = clean_picture(content)
    assert SECRET in content
    assert SECRET not in clean
    assert np.array_equal(open_picture(clean), open_picture(content))
    assert clean_picture(clean) == clean
    with Image.open(io.BytesIO(clean)) as file:
        file.load()
        assert TEXT not in repr(file.info)  # Compressed text is unpacked here.
        assert getattr(file, "n_frames", 1) == 1
        assert file.info.get("icc_profile") == (PROFILE if "profile" in name else None)
        if file.format != "TIFF":  # Its own structure is in such tags.
            assert set(file.getexif()) <= {ExifTags.Base.Orientation}


@pytest.mark.parametrize("name", REBUILT)
def test_compressed_pixels_are_copied_as_they_are(name):
    content = REBUILT[name]()
    clean = clean_picture(content)
    middle = len(clean) - 150  # Each of these files ends with more compressed pixels than that.
    assert clean[middle : middle + 20] in content
    assert clean[:3] == content[:3]
    assert len(clean) < len(content)


def test_an_orientation_that_only_xmp_gives_is_kept():
    content = saved(noise(), "JPEG", xmp=b'<x tiff:Orientation="6" creator="' + SECRET + b'"/>')
    assert SECRET not in clean_picture(content)
    assert open_picture(clean_picture(content)).size == open_picture(content).size == (24, 40)


def test_a_jpeg_whose_end_is_not_marked_loses_what_follows_its_pixels():
    content = saved(noise(), "JPEG")[:-2] + bytes(64) + SECRET
    assert SECRET not in clean_picture(content)
    assert open_picture(clean_picture(content)).tobytes() == open_picture(content).tobytes()


def test_a_colour_profile_loses_its_private_tags_and_still_works():
    profile = bytearray(PROFILE + SECRET)
    last_tag = 132 + 12 * (int.from_bytes(PROFILE[128:132], "big") - 1)
    profile[:4] = struct.pack(">I", len(profile))
    profile[last_tag : last_tag + 12] = struct.pack(">4sII", b"mmod", len(PROFILE), len(SECRET))
    clean = clean_picture(saved(noise(), "PNG", icc_profile=bytes(profile)))
    kept = Image.open(io.BytesIO(clean)).info["icc_profile"]
    assert SECRET not in kept
    converted = [ImageCms.profileToProfile(noise(), io.BytesIO(one), io.BytesIO(PROFILE)) for one in (kept, PROFILE)]
    assert converted[0].tobytes() == converted[1].tobytes()
    assert SECRET not in clean_picture(jpeg(icc_profile=SECRET * 20))


@pytest.mark.filterwarnings("ignore")
@given(st.sampled_from(["jpeg with profile", "png with profile", "webp with profile"]), st.floats(0, 1), st.binary())
def test_a_damaged_picture_that_still_opens_keeps_its_pixels(name, place, damage):
    content = REBUILT[name]()
    cut = int(place * len(content))
    damaged = content[:cut] + damage + content[cut + len(damage) :]
    try:
        before = open_picture(damaged)
    except KddaugError:
        with suppress(KddaugError):  # It may be refused, but by no other error.
            clean_picture(damaged)
    else:
        assert np.array_equal(open_picture(clean_picture(damaged)), before)
