"""Temperatures from the user's own copy of the DJI Thermal SDK, whose conversion is not published."""

import os
import re
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np

from jsr.errors import InputError
from jsr.io.cameras.conditions import Conditions
from jsr.io.cameras.files import Bytes

OPTIONS = {
    "emissivity": "--emissivity",
    "reflected": "--reflection",
    "distance": "--distance",
    "humidity": "--humidity",
}
_PROGRAM = "windows/release_x64/dji_irp.exe" if sys.platform == "win32" else "linux/release_x64/dji_irp"
_MOST_SECONDS = 120


def find(folder: str | os.PathLike[str] | None) -> Path | None:
    """The program, in this folder or else in that of JSR_DJI_SDK. None if neither is given."""
    origin, folder = ("--dji-sdk", folder) if folder else ("JSR_DJI_SDK", os.environ.get("JSR_DJI_SDK"))
    if not folder:
        return None
    root, inside = Path(os.path.expanduser(folder)).absolute(), f"utility/bin/{_PROGRAM}"
    places = [root / inside, *sorted(root.glob(f"*/{inside}")), root / Path(inside).name]  # An archive adds a level.
    if not (program := next(filter(Path.is_file, places), None)):
        raise InputError(f"{origin} is {folder}, which holds no {inside}; give the folder that DJI's SDK unpacks to.")
    if not os.access(program, os.X_OK):
        raise InputError(f"{origin} is {folder}, but {program} may not be run; allow that with chmod +x.")
    return program


def measure(program: Path, photo: Path, conditions: Conditions) -> np.ndarray:
    """In °C, with the photo's own settings except for these."""
    libraries = os.pathsep.join(filter(None, [str(program.parent), os.environ.get("LD_LIBRARY_PATH")]))
    options = [word for name, value in conditions.items() for word in (OPTIONS[name], f"{value:g}")]
    with tempfile.TemporaryDirectory() as folder:
        # A plain name cannot pass for an option, and needs no encoding.
        source, out = shutil.copyfile(photo, Path(folder, "photo.jpg")), Path(folder, "celsius.raw")
        try:
            run = subprocess.run(
                [program, "-s", source, "-a", "measure", "--measurefmt", "float32", "-o", out, *options],
                cwd=folder,
                env=os.environ | {"LD_LIBRARY_PATH": libraries},
                stdin=subprocess.DEVNULL,
                capture_output=True,
                text=True,
                errors="replace",
                timeout=_MOST_SECONDS,
            )
        except subprocess.TimeoutExpired:
            raise InputError(f"DJI's SDK gave no answer in {_MOST_SECONDS} s") from None
        except OSError as error:
            raise InputError(f"DJI's SDK does not start: {program}: {error.strerror}") from error
        lines = (run.stdout + run.stderr).strip().splitlines()
        if run.returncode or not out.exists():
            causes = [line for line in lines if re.search("error|fail", line, re.IGNORECASE)] or lines[-1:]
            raise InputError(f"DJI's SDK failed with status {run.returncode}: {'; '.join(causes[:2]) or 'no message'}")
        data = Bytes(out.read_bytes())
    sides = [re.search(rf"image\s+{side}\s*:\s*(\d+)", run.stdout) for side in ("height", "width")]
    height, width = (int(side[1]) if side else 0 for side in sides)
    if not 0 < data.size == 4 * height * width:
        raise InputError(f"DJI's SDK wrote {data.size:,} bytes for {width}×{height} temperatures")
    return data.grid(0, height, width, "<f4")
