"""Stable hashes: cache keys, and random choices that depend on nothing but their subject."""

import json
from collections.abc import Iterable
from pathlib import Path
from typing import Any

import numpy as np
import xxhash


def digest(*parts: Any) -> str:
    """A short name for JSON-like values."""
    return xxhash.xxh3_128_hexdigest(json.dumps(parts, sort_keys=True, default=str).encode())[:20]


def content_digest(content: bytes) -> str:
    """A name for a picture's bytes, which is the same in every corpus."""
    return xxhash.xxh3_128_hexdigest(content)


def file_stamp(path: Path) -> str:
    """A text that changes when the file does, and costs no reading."""
    status = path.stat()
    return f"{path}:{status.st_size}:{status.st_mtime_ns}:{status.st_ctime_ns}"


def files_digest(paths: Iterable[Path]) -> str:
    """A short name for the contents of files."""
    state = xxhash.xxh3_128()
    for path in paths:
        with path.open("rb") as file:
            while block := file.read(1 << 22):
                state.update(block)
    return state.hexdigest()[:20]


def hashes(texts: Iterable[str], seed: int = 0) -> np.ndarray:
    """One uniform uint64 for each text."""
    return np.fromiter((xxhash.xxh3_64_intdigest(text.encode(), seed) for text in texts), np.uint64)


def lowest_share(texts: list[str], share: float, seed: int) -> list[str]:
    """A random `share` of `texts` that does not depend on their order."""
    return sorted(texts[i] for i in np.argsort(hashes(texts, seed))[: round(share * len(texts))])
