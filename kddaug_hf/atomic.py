"""Writing files and folders so that an interrupted run leaves the old version or the new one."""

import os
import re
import shutil
import uuid
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext, suppress
from pathlib import Path
from tempfile import TemporaryDirectory, gettempdir

from filelock import FileLock
from safetensors import SafetensorError

from kddaug_hf.errors import KddaugError, first_line, some

WORK = ".work"
_PENDING = ".pending"


@contextmanager
def atomic_file(path: Path) -> Iterator[Path]:
    """Yield a temporary path that becomes `path` if the block ends well."""
    path.parent.mkdir(parents=True, exist_ok=True)
    temporary = path.with_name(f".{path.name}.{uuid.uuid4().hex}")
    try:
        with _writing(path):
            yield temporary
        temporary.replace(path)
    finally:
        temporary.unlink(missing_ok=True)


@contextmanager
def lock_for_creation(path: Path) -> Iterator[bool]:
    """Yield whether `path` is still to be made. Other processes wait for the block, and so find it done."""
    path.parent.mkdir(parents=True, exist_ok=True)
    with FileLock(path.with_name(f".{path.name}.lock")):
        yield not path.exists()


@contextmanager
def scratch_near(folder: Path | None) -> Iterator[Path]:
    """A hidden temporary folder on the disk that holds `folder`, or will. Those of killed runs are removed."""
    parent = next(place for place in folder.resolve().parents if place.exists()) if folder else Path(gettempdir())
    for earlier in parent.glob(".kddaug-scratch-*/lock"):
        with suppress(OSError), FileLock(earlier, timeout=0):
            shutil.rmtree(earlier.parent)
    with TemporaryDirectory(prefix=".kddaug-scratch-", dir=parent) as name, FileLock(Path(name) / "lock"):
        yield Path(name) / "files"


def require_ours(folder: Path, marker: str, kind: str) -> None:
    """Refuse to write into `folder` unless it is new, empty, or holds our `marker` file."""
    if folder.is_file():
        raise KddaugError(f"{folder} is a file; a {kind} needs a folder.")
    finish_update(folder)
    is_ours = (folder / marker).is_file()
    if is_ours and marker.endswith(".json"):  # Another tool may have a file of this name too.
        is_ours = b'"format_version"' in (folder / marker).read_bytes()
    if folder.exists() and not is_ours:
        others = sorted(path.name for path in folder.iterdir() if not path.name.startswith("."))
        if others:
            raise KddaugError(f"{folder} is not a {kind} and holds other files ({some(others)}); choose another --out.")


def require_replaceable(path: Path, signature: str) -> None:
    """Refuse to write the file `path` over one whose start does not match the pattern `signature`."""
    if path.is_dir():
        raise KddaugError(f"{path} is a folder; give the name of a file.")
    if path.exists():
        with path.open(encoding="utf-8", errors="replace") as file:
            if (start := file.read(2000)) and not re.search(signature, start):
                raise KddaugError(f"{path} exists and was not written by this command; choose another name.")


@contextmanager
def update_folder(folder: Path) -> Iterator[Path]:
    """Yield an empty folder whose entries replace their namesakes in `folder`, all or none.

    An empty subfolder removes its namesake. One rename commits the update; if the process dies
    while the entries move, `finish_update` moves the rest.
    """
    with _lock(folder):
        _move_pending(folder)
        stage = folder / WORK / "stage"
        shutil.rmtree(stage, ignore_errors=True)
        stage.mkdir()
        try:
            with _writing(folder):
                yield stage
            _keep_strays(folder, stage)
            stage.rename(folder / _PENDING)
        finally:
            shutil.rmtree(stage, ignore_errors=True)
        _move_pending(folder)


def finish_update(folder: Path) -> None:
    """Complete an update of `folder` that was committed and then interrupted."""
    if (folder / _PENDING).is_dir():
        with _lock(folder):
            _move_pending(folder)


def hold_still(folder: Path) -> AbstractContextManager[object]:
    """Make other runs' updates of `folder` wait for the end of the block."""
    return _lock(folder) if os.access(folder, os.W_OK) else nullcontext()


@contextmanager
def _writing(path: Path) -> Iterator[None]:
    """safetensors reports a full disk by an error of its own."""
    try:
        yield
    except SafetensorError as error:
        raise OSError(f"{path} cannot be written ({first_line(error)}).") from error


def _lock(folder: Path) -> FileLock:
    (folder / WORK).mkdir(parents=True, exist_ok=True)
    return FileLock((folder / WORK / "lock").resolve(), is_singleton=True)


def _keep_strays(folder: Path, stage: Path) -> None:
    """Carry over what people put beside the shards in a subfolder that is about to be replaced."""
    for staged in stage.iterdir():
        if not (folder / staged.name).is_dir():
            continue
        for path in (folder / staged.name).iterdir():
            if (staged / path.name).exists() or re.fullmatch(r"\w+-\d{5}\.parquet", path.name):
                continue
            if path.is_dir():
                shutil.copytree(path, staged / path.name)
            else:
                shutil.copy2(path, staged / path.name)


def _move_pending(folder: Path) -> None:
    pending = folder / _PENDING
    trash = folder / WORK / "trash"
    if not pending.is_dir():
        return
    trash.mkdir(exist_ok=True)
    for entry in sorted(pending.iterdir(), key=Path.is_file):  # Data first, then the files that describe it.
        target = folder / entry.name
        if target.is_dir():
            target.rename(trash / uuid.uuid4().hex)
        if entry.is_dir() and not any(entry.iterdir()):
            entry.rmdir()
        else:
            entry.replace(target)
    pending.rmdir()
    shutil.rmtree(trash)
