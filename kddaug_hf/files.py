"""Opening source files, gzipped or not."""

import gzip
import io
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import IO, Any

import ijson

from kddaug_hf.errors import KddaugError, first_line
from kddaug_hf.limits import most_unpacked


class _Unpacking(io.RawIOBase):
    """A gzip file's content, up to the limit for its size."""

    def __init__(self, path: Path) -> None:
        self._path = path
        self._file = gzip.open(path)  # noqa: SIM115
        self._most = most_unpacked(path)

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        if self._file.tell() > self._most:
            raise KddaugError(f"{self._path} unpacks to over {self._most:,} bytes, past the limit for its size.")
        return self._file.readinto(buffer)

    def close(self) -> None:
        self._file.close()
        super().close()


@contextmanager
def open_source(path: Path, mode: str = "rb") -> Iterator[IO[Any]]:
    """Open `path` for streaming. A fault met while reading it becomes an error that names it."""
    try:
        is_packed = path.suffix.lower() == ".gz"
        with io.BufferedReader(_Unpacking(path), 1 << 20) if is_packed else path.open("rb") as file:
            yield file if mode == "rb" else io.TextIOWrapper(file, "utf-8-sig")
    except UnicodeError as error:
        raise KddaugError(f"{path} is not UTF-8 text; save it as UTF-8.") from error
    except ijson.JSONError as error:
        raise KddaugError(
            f"{path} is not valid JSON ({first_line(error)}); it may be damaged or cut short, or hold NaN."
        ) from error
    except (EOFError, zlib.error, gzip.BadGzipFile) as error:
        raise KddaugError(f"{path} is damaged ({first_line(error)}); the download may be cut short.") from error
