"""Files that were dropped together. They lie as they did on the user's disk, so that a map finds its companions."""

import contextlib
import os
import re
from collections.abc import Iterator
from pathlib import Path

from jsr.errors import InputError
from jsr.inference.plan import make_plan
from jsr.io.files import find_files
from jsr.io.maps import vrt
from jsr.io.maps.recognising import driver_of
from jsr.page.items import Failure, Item

LARGEST_FILE = 20 * 10**9
_PLANNED_SCALE = 2


def place_for(folder: Path, name: str) -> Path:
    """Where the file that the browser calls `name` goes. No name leads out of the folder."""
    parts = name.split("/")
    forbidden = r'[\0-\x1f<>:"\\|?*]|[. ]$' if os.name == "nt" else r"\0"
    if any(part in ("", ".", "..") or re.search(forbidden, part) for part in parts):
        raise InputError("Its name cannot be used for a file.")
    return folder.joinpath(*parts)


def items_in(folder: Path) -> list[Item]:
    """One for each file that the command would upscale, fail on or pass over, if it were given the folder."""
    items = [Item(folder, path, failure=Failure(words)) for path, words in _take_out_strays(folder)]
    plan = make_plan([str(folder)], None, _PLANNED_SCALE)
    for loose in [path for path in plan.passed_over if path.parent == folder]:  # As if named to the command.
        if jobs := make_plan([str(loose)], None, _PLANNED_SCALE).jobs:
            plan.jobs.extend(jobs)
            plan.passed_over.remove(loose)
    for job in plan.jobs:
        stem = job.target.stem.removesuffix(f"_x{_PLANNED_SCALE}")
        items.append(Item(folder, job.source, stem, job.target.suffix))
    skipped = dict.fromkeys(plan.passed_over, "It is not a kind of file that jsr reads.")
    skipped |= dict.fromkeys(plan.earlier_results, "It is an earlier result of one of these files.")
    items += [Item(folder, path, failure=Failure(words, skipped=True)) for path, words in skipped.items()]
    for path in set(find_files(folder, lambda _: True)) - {item.source for item in items}:
        if failure := next((str(each) for each in plan.failures if f"{path} " in str(each)), None):
            items.append(Item(folder, path, failure=Failure(failure)))
    if not items:
        raise InputError("There are no images, tables or videos in that.")
    return sorted(items, key=lambda item: item.source)


def _take_out_strays(folder: Path) -> Iterator[tuple[Path, str]]:
    """A VRT may name any file on the machine, and the page shows only what it was given."""
    for path in sorted(folder.rglob("*")):
        with contextlib.suppress(InputError):  # The reader will refuse it for the same cause.
            named = vrt.sources(path) if path.is_file() and driver_of(path) == "VRT" else []
            if not all(Path(os.path.normpath(each)).is_relative_to(folder) for each in named):
                path.unlink()
                yield path, "It names files that were not added with it. Add a folder that it names its parts within."
