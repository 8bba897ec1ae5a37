"""A NetCDF-4 file is HDF5, which can take a variable's values from any other file. They would end up in the result.

The netCDF library follows such names and does not tell, so the HDF5 library that comes with it is asked.
"""

import ctypes
import functools
import inspect
import threading
from pathlib import Path
from typing import Any

import netCDF4

from jsr.errors import InputError

ONE_AT_A_TIME = threading.RLock()  # Neither library is safe for threads.

_ID = ctypes.c_int64
_HARD_LINK, _SOFT_LINK, _DATASET, _VIRTUAL, _DEFAULT = 0, 1, 5, 3, _ID(0)
_VISITOR = ctypes.CFUNCTYPE(ctypes.c_int, _ID, ctypes.c_char_p, ctypes.POINTER(ctypes.c_int), ctypes.c_void_p)


def check_self_contained(path: Path) -> None:
    """A file that HDF5 cannot open is left to the netCDF library, which reads it as classic or says why not."""
    with ONE_AT_A_TIME:
        library, strays = _library(), []
        library.H5Eset_auto2(_DEFAULT, None, None)  # Or it prints its errors.
        if (file := _ID(library.H5Fopen(bytes(path), 0, _DEFAULT))).value < 0:
            return

        def visit(group: int, name: bytes, kind: Any, _: Any) -> int:
            if kind[0] != _SOFT_LINK and (kind[0] != _HARD_LINK or _is_stored_elsewhere(_ID(group), name)):
                strays.append(name.decode(errors="replace"))
            return len(strays)

        failed = library.H5Lvisit2(file, 0, 2, _VISITOR(visit), None) < 0
        library.H5Fclose(file)
    if strays:
        raise InputError(f"its variable {strays[0]} lies in another file; copy it into this one, as nccopy does")
    if failed:
        raise InputError("it is damaged (its variables cannot be listed)")


def _is_stored_elsewhere(group: _ID, name: bytes) -> bool:
    library = _library()
    item, elsewhere = _ID(library.H5Oopen(group, name, _DEFAULT)), False
    if library.H5Iget_type(item) == _DATASET:
        settings = _ID(library.H5Dget_create_plist(item))
        elsewhere = library.H5Pget_external_count(settings) != 0 or library.H5Pget_layout(settings) == _VIRTUAL
        library.H5Pclose(settings)
    library.H5Oclose(item)
    return elsewhere


@functools.cache
def _library() -> Any:
    """Its functions are found through the extension that links it, except on Windows."""
    beside = Path(netCDF4.__file__).parents[1].glob("netcdf4.libs/hdf5-*.dll")
    library = ctypes.CDLL(str(next(beside, inspect.getfile(netCDF4.Dataset))))
    library.H5Fopen.restype = library.H5Oopen.restype = library.H5Dget_create_plist.restype = _ID
    return library
