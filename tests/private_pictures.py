"""Pictures in every accepted format, with a secret wherever that format has room for one."""

import io
import struct
import zlib

import numpy as np
import pillow_heif
from PIL import ExifTags, Image, ImageCms, PngImagePlugin

SECRET = b"Private-Street-12"
TEXT = SECRET.decode()
XMP = b'<x:xmpmeta xmlns:x="adobe:ns:meta/"><dc:creator>' + SECRET + b"</dc:creator></x:xmpmeta>"
PROFILE = ImageCms.ImageCmsProfile(ImageCms.createProfile("sRGB")).tobytes()
TURNED = 6  # The EXIF orientation of a phone that is held upright.


def noise(mode="RGB", seed=0, size=(40, 24)):
    values = np.random.default_rng(seed).integers(0, 256, (size[1], size[0], 4), np.uint8)
    if mode in ("I;16", "F"):
        return Image.fromarray((values[..., 0] * 200.0).astype(np.uint16 if mode == "I;16" else np.float32))
    return Image.fromarray(values).convert(mode)


def exif(orientation=TURNED):
    block = Image.Exif()
    block[ExifTags.Base.Orientation] = orientation
    block[ExifTags.Base.Artist] = TEXT
    block[ExifTags.IFD.GPSInfo] = {ExifTags.GPS.GPSLatitudeRef: "N", ExifTags.GPS.GPSMapDatum: TEXT}
    return block.tobytes()


def saved(picture, kind, **options):
    file = io.BytesIO()
    picture.save(file, kind, **options)
    return file.getvalue()


def segment(marker, body):
    return struct.pack(">BBH", 0xFF, marker, len(body) + 2) + body


def jpeg(mode="RGB", seed=0, **options):
    """It also has IPTC data, a preview, a maker's own segment, a comment before its last scan and a trailer."""
    content = saved(noise(mode, seed), "JPEG", exif=exif(), comment=SECRET, xmp=XMP, **options)
    preview = saved(noise(size=(8, 8)), "JPEG", comment=SECRET)
    added = segment(0xED, b"Photoshop 3.0\0" + SECRET) + segment(0xE0, b"JFXX\0\x10" + preview) + segment(0xE9, SECRET)
    last_scan = content.rindex(b"\xff\xda")
    return content[:2] + added + content[2:last_scan] + segment(0xFE, SECRET) + content[last_scan:] + SECRET


def png(mode="RGB", **options):
    texts = PngImagePlugin.PngInfo()
    texts.add_text("Author", TEXT)
    texts.add_text("Comment", TEXT, zip=True)
    texts.add_itxt("XML:com.adobe.xmp", XMP.decode())
    content = saved(noise(mode), "PNG", pnginfo=texts, exif=exif(), **options)
    chunk = b"prVt" + SECRET
    late = struct.pack(">I", len(SECRET)) + chunk + struct.pack(">I", zlib.crc32(chunk))
    return content[:-12] + late + content[-12:] + SECRET


def webp(mode="RGB", **options):
    content = saved(noise(mode), "WEBP", exif=exif(), xmp=XMP, **options)
    body = content[8:] + b"NOTE" + struct.pack("<I", len(SECRET) + 1) + SECRET + b"\0"
    return b"RIFF" + struct.pack("<I", len(body)) + body + SECRET


def tiff(mode="RGB", **options):
    tags = {ExifTags.Base.Artist: TEXT, ExifTags.Base.XMLPacket: XMP, ExifTags.Base.Orientation: TURNED}
    return saved(noise(mode), "TIFF", tiffinfo=tags, **options)


def heic():
    file = io.BytesIO()
    pillow_heif.from_pillow(noise()).save(file, exif=exif(), xmp=XMP, icc_profile=PROFILE)
    return file.getvalue()


def more_frames():
    return {"save_all": True, "append_images": [noise(seed=1)]}


# The name says whether a clean copy keeps the compressed pixels, and whether there is a colour profile.
REBUILT = {
    "jpeg with profile": lambda: jpeg(icc_profile=PROFILE),
    "progressive jpeg": lambda: jpeg(progressive=True),
    "jpeg with restarts": lambda: jpeg(restart_marker_blocks=1),
    "cmyk jpeg": lambda: jpeg("CMYK"),
    "rgb-coded jpeg": lambda: jpeg(keep_rgb=True),
    "mpo": lambda: saved(noise(), "MPO", exif=exif(), **more_frames()),
    "png with profile": lambda: png(icc_profile=PROFILE),
    "palette png": lambda: png("P", transparency=3),
    "16-bit png": lambda: png("I;16"),
    "animated png": lambda: png(**more_frames()),
    "webp with profile": lambda: webp(icc_profile=PROFILE),
    "transparent webp": lambda: webp("RGBA"),
    "lossless webp": lambda: webp("RGBA", lossless=True),
}
COPIED = {
    "animated webp": lambda: webp(**more_frames()),
    "gif": lambda: saved(noise("P"), "GIF", comment=SECRET, transparency=3, **more_frames()),
    "bmp": lambda: saved(noise(), "BMP") + SECRET,
    "tiff with profile": lambda: tiff(icc_profile=PROFILE, **more_frames()),
    "16-bit tiff": lambda: tiff("I;16"),
    "float tiff": lambda: tiff("F"),
    "cmyk tiff": lambda: tiff("CMYK"),
    "avif with profile": lambda: saved(noise(), "AVIF", exif=exif(), xmp=XMP, icc_profile=PROFILE),
    "heic with profile": heic,
}


def write_photos(folder, names):
    """A source with two questions about each of these pictures, and one about a file that cannot be read."""
    folder.mkdir()
    files = {f"{position}.photo.jpg": (REBUILT | COPIED)[name]() for position, name in enumerate(names)}
    files[f"{TEXT}.jpg"] = b"not a picture"
    lines = ["image_id,image,question,answer"]
    for position, (name, content) in enumerate(files.items()):
        (folder / name).write_bytes(content)
        image = TEXT if TEXT in name else position
        lines += [f"{image},{name},Is it a photo?,yes", f"{image},{name},How many dots are there?,{position}"]
    (folder / "questions.csv").write_text("\n".join(lines))
    return folder
