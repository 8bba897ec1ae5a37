"""The networks that the two papers compare with, written from their own papers. Each file here registers one."""

import importlib
import pkgutil

for _rival in pkgutil.iter_modules(__path__):
    importlib.import_module(f"{__name__}.{_rival.name}")
