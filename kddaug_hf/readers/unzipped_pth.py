"""The `.pth` files of torch before 1.6, which torch itself now loads only by letting them run code.

Such a file is five pickles, and then the values of each tensor's storage. Here a pickle can name only the few
functions below, which build arrays of numbers.
"""

import pickle
from collections import OrderedDict
from io import BytesIO
from pathlib import Path
from typing import Any

import numpy as np

_HEADER_PICKLES = 3  # A magic number, a version and a description of the machine.
_STORAGE_TYPES = {"Half": "<f2", "Float": "<f4", "Double": "<f8", "Int": "<i4", "Long": "<i8"}
NUMBER_TYPES = ("f2", "f4", "f8", "i4", "i8")


def load_unzipped(path: Path) -> dict[Any, Any]:
    """The dict in the file, with NumPy arrays for its tensors and arrays."""
    file = BytesIO(path.read_bytes())
    storages: dict[str, np.ndarray] = {}
    *_, content, storage_order = (_Unpickler(file, storages).load() for _ in range(_HEADER_PICKLES + 2))
    for key in storage_order:
        file.read(8)  # Its length, which the pickle gave too.
        storage = storages.pop(key)
        if file.readinto(storage.data) < storage.nbytes:
            raise pickle.UnpicklingError("The file is cut short.")
    if storages:
        raise pickle.UnpicklingError("A tensor has no values.")
    return {name: value.array if isinstance(value, _Array) else value for name, value in content.items()}


class _Unpickler(pickle.Unpickler):
    """Adds each storage that the pickle names, still empty, to `storages`."""

    def __init__(self, file: BytesIO, storages: dict[str, np.ndarray]) -> None:
        super().__init__(file, encoding="latin1")  # Python 2 saved an array's bytes as text.
        self._storages = storages
        self._file_size = len(file.getvalue())

    def find_class(self, module: str, name: str) -> Any:
        if module == "torch":
            return _STORAGE_TYPES[name.removesuffix("Storage")]
        return _ALLOWED[f"{module}.{name}"]

    def persistent_load(self, saved: Any) -> np.ndarray:
        _, number_type, key, _, length, view = saved
        if number_type not in _STORAGE_TYPES.values() or length > self._file_size or view:
            raise pickle.UnpicklingError("A storage is not one of numbers in this file.")
        return self._storages.setdefault(key, np.empty(length, number_type))


class _NumberType:
    """Stands in for `numpy.dtype`, whose other types can hold objects."""

    def __init__(self, name: str, *_: Any) -> None:
        if name not in NUMBER_TYPES:
            raise pickle.UnpicklingError("An array is not of numbers.")
        self._name = name

    def __setstate__(self, state: tuple[Any, ...]) -> None:
        self.dtype = np.dtype(self._name).newbyteorder(state[1])


class _Array:
    """Stands in for an array, which a pickle first makes and then fills."""

    def __init__(self, *_: Any) -> None:
        self.array: np.ndarray | None = None

    def __setstate__(self, state: tuple[Any, ...]) -> None:
        _, shape, number_type, is_by_column, values = state
        flat = np.frombuffer(_as_bytes(values), number_type.dtype)
        self.array = flat.reshape(shape, order="F" if is_by_column else "C").copy()


def _as_bytes(values: str | bytes, *_: Any) -> bytes:
    return values.encode("latin1") if isinstance(values, str) else values


def _tensor(storage: np.ndarray, start: int, shape: tuple[int, ...], steps: tuple[int, ...], *_: Any) -> np.ndarray:
    """NumPy checks that it stays within the storage."""
    size = storage.itemsize
    return np.ndarray(shape, storage.dtype, storage, start * size, [step * size for step in steps])


_ALLOWED: dict[str, Any] = {
    "collections.OrderedDict": OrderedDict,
    "_codecs.encode": _as_bytes,
    "numpy.dtype": _NumberType,
    "numpy.ndarray": _Array,
    "numpy.core.multiarray._reconstruct": _Array,
    "numpy._core.multiarray._reconstruct": _Array,
    "torch._utils._rebuild_tensor_v2": _tensor,
    "torch._utils._rebuild_parameter": lambda tensor, *_: tensor,
}
