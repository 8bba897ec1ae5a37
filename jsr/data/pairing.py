"""Matching real LR images to their HR partners by name, never by order."""

import re
import unicodedata
from collections import defaultdict
from collections.abc import Callable
from pathlib import Path

from jsr.errors import InputError, first_few


def _stem(name: str) -> str:
    return unicodedata.normalize("NFC", name.rpartition(".")[0]).casefold()


def bare_name(name: str, scale: int | str = r"\d") -> str:
    """Without its folder, extension, letter case, and marks such as `x3`, `_LR` and `_HR`."""
    marks = rf"^(hr|lr|gt)[_\- ]|([_\- ]?x{scale}|[_\- ](hr|lr|gt|lrbi|lrbd|srf_{scale}))+$"
    return re.sub(marks, "", _stem(name).rpartition("/")[2])


def shortened_names(name: str, scale: int | str = r"\d") -> list[str]:
    """The bare name, and then without each last word in turn: tools add their own, as in `baby_x4_SwinIR`."""
    stem = _stem(name).rpartition("/")[2]
    ends = [len(stem), *(match.start() for match in reversed(list(re.finditer(r"[_\- .]", stem))))]
    return [bare_name(f"{stem[:end]}.", scale) for end in ends]


def match_by_name(hr: dict[str, Path], lr: dict[str, Path], scale: int) -> dict[str, Path]:
    """Each HR name's LR file. Both mappings go from a path within the folder to the file.

    Names match if their bare names do, but a closer match always wins.
    """
    keys: list[Callable[[str], str]] = [
        str,
        _stem,
        lambda name: f"{_stem(name).rpartition('/')[0]}/{bare_name(name, scale)}",
        lambda name: bare_name(name, scale),
    ]
    hr, lr, partners = dict(hr), dict(lr), {}
    for key in keys:
        groups: dict[str, tuple[list[str], list[str]]] = defaultdict(lambda: ([], []))
        for side, names in enumerate((hr, lr)):
            for name in names:
                groups[key(name)][side].append(name)
        for highs, lows in groups.values():
            if len(highs) == len(lows) == 1:
                partners[highs[0]] = lr.pop(lows[0])
                del hr[highs[0]]
            elif highs and lows:
                files = [*(hr[name] for name in highs), *(lr[name] for name in lows)]
                raise InputError(f"{first_few(files, 4)} share a name, so their pairing is ambiguous; rename them.")
    alone = [f"no {kind} partner for {first_few([*rest.values()])}" for kind, rest in (("LR", hr), ("HR", lr)) if rest]
    if alone:
        raise InputError(f"Pairs are matched by name, and there is {', and '.join(alone)}.")
    return partners
