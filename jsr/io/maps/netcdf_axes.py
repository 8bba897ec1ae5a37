"""Which dimensions of a NetCDF file run across the ground, and where their finer cells lie."""

import re
from collections.abc import Iterator
from typing import Any

import netCDF4
import numpy as np

_NAMES = {
    "X": r"x[ct]?|x_?dim|[rn]?lon(gitude)?s?(_?\d+)?|easting|west_east|n?col(umn)?s?|n?i|nx|grid_longitude"
    r"|projection_x_coordinate|degrees?_?e(ast)?",
    "Y": r"y[ct]?|y_?dim|[rn]?lat(itude)?s?(_?\d+)?|northing|south_north|n?rows?|n?j|ny|grid_latitude"
    r"|projection_y_coordinate|degrees?_?n(orth)?",
}
_NOT_GROUND = re.compile(r"t|time.*|z|lev.*|depth|height|stations?|obs.*|n?v|b(ou)?nds|band")


def groups_in(group: Any) -> Iterator[Any]:
    yield group
    for child in group.groups.values():
        yield from groups_in(child)


def attributes_of(owner: Any) -> dict[str, Any]:
    return {name: owner.getncattr(name) for name in owner.ncattrs()}


def path_of(part: Any) -> str:
    """A variable's or a dimension's name, after its group's."""
    return f"{part.group().path}/{part.name}".lstrip("/")


def is_numeric(variable: Any) -> bool:
    return not isinstance(variable.datatype, netCDF4.VLType) and variable.dtype.kind in "iuf"


def axis_named_by(variable: Any) -> str | None:
    """X or Y, if the variable holds positions along one."""
    attributes = attributes_of(variable)
    words = [attributes.get(key, "") for key in ("axis", "standard_name", "units")]
    return _axis_in([*words, variable.name] if variable.ndim == 1 or re.search("(?i)lat|lon", variable.name) else words)


def coordinate_of(dimension: Any) -> Any:
    variable = dimension.group().variables.get(dimension.name)
    return variable if variable is not None and variable.ndim == 1 and is_numeric(variable) else None


class Ground:
    """The file's horizontal dimensions, and the part that each variable plays."""

    def __init__(self, file: Any) -> None:
        self.variables = [variable for group in groups_in(file) for variable in group.variables.values()]
        self._bounds = {str(getattr(variable, "bounds", "")) for variable in self.variables}
        self._axes: dict[str, str] = {}
        for group in groups_in(file):
            for dimension in group.dimensions.values():
                coordinate = coordinate_of(dimension)
                if axis := _axis_in([dimension.name]) if coordinate is None else axis_named_by(coordinate):
                    self._axes[path_of(dimension)] = axis
        if not self.maps():  # By convention they are the last two, of a swath's positions or of the largest variable.
            planes = [variable for variable in self.variables if variable.ndim > 1 and is_numeric(variable)]
            best = max(planes, key=lambda each: (bool(axis_named_by(each)), each.size), default=None)
            last = best.get_dims()[-2:] if best is not None else ()
            if not any(_NOT_GROUND.fullmatch(dimension.name.lower()) for dimension in last):
                self._axes = dict(zip(map(path_of, last), "YX", strict=False))

    def spans(self, dimension: Any) -> bool:
        return path_of(dimension) in self._axes

    def axes_of(self, variable: Any) -> list[str]:
        """X, Y or nothing, for each of its dimensions."""
        return [self._axes.get(path_of(dimension), "") for dimension in variable.get_dims()]

    def is_bounds(self, variable: Any) -> bool:
        return variable.name in self._bounds

    def holds_positions(self, variable: Any) -> bool:
        own = variable.ndim == 1 and variable.dimensions[0] == variable.name
        return is_numeric(variable) and any(self.axes_of(variable)) and (own or bool(axis_named_by(variable)))

    def maps(self) -> list[Any]:
        return [
            variable
            for variable in self.variables
            if sorted(filter(None, self.axes_of(variable))) == ["X", "Y"]
            and is_numeric(variable)
            and not (self.is_bounds(variable) or self.holds_positions(variable))
        ]


def step_of(centres: np.ndarray) -> float | None:
    """The spacing, if it is even as far as float32 can tell."""
    if len(centres) < 2:
        return None
    even, step = np.linspace(centres[0], centres[-1], len(centres), retstep=True)
    tolerance = max(abs(step) / 1000, 2 * np.spacing(np.float32(np.abs(centres).max())))
    return float(step) if step and np.abs(centres - even).max() <= tolerance else None


def finer_centres(centres: np.ndarray, axis: int, scale: int, wraps: bool) -> np.ndarray:
    """Straight lines between the centres, carried on at both ends. Longitudes may jump by 360 between neighbours."""
    size = centres.shape[axis]
    if centres.ndim == 1 and step_of(centres):
        centres = np.linspace(centres[0], centres[-1], size)  # Without float32's jitter.
    own = np.arange(size).repeat(scale)
    places = (np.arange(size * scale) + 0.5) / scale - 0.5
    before = np.floor(places).astype(int).clip(0, max(size - 2, 0))
    slopes = centres.take(np.minimum(before + 1, size - 1), axis) - centres.take(before, axis)
    if wraps:
        slopes = np.where(np.abs(slopes) > 180, slopes - np.copysign(360, slopes), slopes)
    return centres.take(own, axis) + slopes * (places - own).reshape(-1, *[1] * (centres.ndim - axis - 1))


def finer_bounds(bounds: np.ndarray, scale: int, ascending: bool) -> np.ndarray:
    """(n, 2) edges with each cell cut evenly. A cell's two edges may be listed against the axis's direction."""
    against = (bounds[0, 1] > bounds[0, 0]) != ascending
    start, stop = bounds.T[::-1] if against else bounds.T
    edges = np.linspace(start, stop, scale + 1, axis=1)
    finer = np.stack([edges[:, :-1].ravel(), edges[:, 1:].ravel()], 1)
    return finer[:, ::-1] if against else finer


def _axis_in(words: list[Any]) -> str | None:
    named = (axis for word in words for axis, names in _NAMES.items() if re.fullmatch(names, str(word).lower()))
    return next(named, None)
