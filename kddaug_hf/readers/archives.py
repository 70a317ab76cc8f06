"""Reading a source whose files are in zip archives, as the official downloads are."""

import re
import shutil
import zipfile
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path, PurePosixPath
from typing import Any

from filelock import FileLock

from kddaug_hf.atomic import scratch_near
from kddaug_hf.errors import KddaugError, first_line
from kddaug_hf.limits import MOST_ARCHIVED_FILES, most_unpacked, require_space
from kddaug_hf.pictures import ENDINGS
from kddaug_hf.progress import bar, log
from kddaug_hf.readers.finding import files_below, named
from kddaug_hf.readers.table_files import TABLE_FILES
from kddaug_hf.settings.importing import ImportSettings

_USEFUL = re.compile(
    rf"({TABLE_FILES}|.*\.tsv\.\d+|.*\.pth|.*vocab\.txt)(\.gz)?|.*({'|'.join(ENDINGS)})", re.IGNORECASE
)
_PATH_OPTIONS = ("images", "features", "boxes", "scenes", "unlabelled")


def given_paths(source: str | Path, settings: ImportSettings) -> list[Path]:
    """The files and folders that the user named, and that exist."""
    values = [source, *(getattr(settings, option) for option in _PATH_OPTIONS)]
    names = (name for value in values for name in (value if isinstance(value, tuple) else [value]))
    return [Path(name) for name in names if name and Path(name).exists()]


def archives_in(top: Path) -> list[Path]:
    return named(files_below(top), r".*\.zip")


@contextmanager
def unpacked(source: str | Path, settings: ImportSettings, out: Path) -> Iterator[tuple[str | Path, ImportSettings]]:
    """The source and settings, with each path that holds an archive replaced by a temporary, unpacked copy."""
    tops = [top for top in given_paths(source, settings) if archives_in(top)]
    if not tops:
        yield source, settings
        return
    with scratch_near(out) as scratch:
        copies = {top: _unpack_tree(top, scratch / str(number) / top.resolve().stem) for number, top in enumerate(tops)}

        def moved(value: Any) -> Any:
            """An option's value, which is a path, several or none, with copies in place of their originals."""
            if isinstance(value, tuple):
                return tuple(map(moved, value))
            return str(copies.get(Path(value), value)) if value else value

        changes = {option: moved(getattr(settings, option)) for option in _PATH_OPTIONS}
        try:
            yield copies.get(Path(source), source), replace(settings, **changes)
        except KddaugError as error:
            message = str(error)
            for top, copy in copies.items():
                message = message.replace(str(copy), str(top))
            raise KddaugError(message) from error


def _unpack_tree(top: Path, copy: Path) -> Path:
    """Link the plain files of `top` into `copy`, with each archive as a folder of its name."""
    copy.mkdir(parents=True)
    for path in files_below(top):
        _place(path, copy / path.relative_to(top), beside=() if path == top else (path.parent, path.with_suffix("")))
    return copy


def unpack_download(files: dict[str, Path], folder: Path) -> None:
    """Make `folder`, once, of links to `files` by their names, with each archive as a folder of its name."""
    with FileLock(f"{folder}.lock"), scratch_near(folder) as scratch:
        if folder.exists():
            return
        scratch.mkdir()
        for name, path in files.items():
            _place(path, scratch / name, beside=())
        scratch.rename(folder)


def _place(path: Path, target: Path, beside: tuple[Path, ...]) -> None:
    if path.suffix.lower() == ".zip":
        _unpack(path, target, beside)
    else:
        target.parent.mkdir(parents=True, exist_ok=True)
        try:
            target.symlink_to(path.resolve())
        except OSError:  # exFAT has no links, and Windows allows them only to some users.
            require_space(target.parent, path.stat().st_size, f"Copying {path}")
            shutil.copyfile(path, target)


def _is_copy(member: zipfile.ZipInfo, path: Path) -> bool:
    if not path.is_file() or path.stat().st_size != member.file_size:
        return False
    checksum = 0
    with path.open("rb") as file:
        while block := file.read(1 << 22):
            checksum = zlib.crc32(block, checksum)
    return checksum == member.CRC


def _unpack(path: Path, folder: Path, beside: tuple[Path, ...]) -> None:
    try:
        with zipfile.ZipFile(path) as archive:
            members = [member for member in archive.infolist() if _USEFUL.fullmatch(member.filename)]
            size = sum(member.file_size for member in members)
            if len(members) > MOST_ARCHIVED_FILES or size > most_unpacked(path):
                raise KddaugError(
                    f"{path} holds {len(members):,} files of {size:,} bytes, past the limit for an archive of its size."
                )
            if any(".." in PurePosixPath(member.filename).parts for member in members):
                raise KddaugError(f"{path} has a file that lies outside the archive's folder.")
            if any(all(_is_copy(m, place / m.filename.lstrip("/")) for m in members) for place in beside):
                return  # It was unpacked there already, or holds nothing of use.
            require_space(folder, size, f"Unpacking {path}")
            log.info("Unpacking %s.", path)
            for member in bar("Unpacking", members):
                archive.extract(member, folder)
    except (zipfile.BadZipFile, zlib.error, EOFError, RuntimeError) as error:
        raise KddaugError(f"{path} cannot be unpacked ({first_line(error)}); the download may be cut short.") from error
