"""The names of a band's classes. GDAL keeps them in XML, and rasterio gives no access to them."""

import itertools
from collections.abc import Mapping
from pathlib import Path
from xml.etree import ElementTree

from jsr.io.maps.recognising import beside, driver_of

type Legends = Mapping[int, list[ElementTree.Element]]  # By the band's number.

_PIXEL_COUNT = "1"  # GDAL's code for such a column.


def read_legends(path: Path) -> Legends:
    legends = {}
    for file in [path] if driver_of(path) == "VRT" else beside(path, "*.aux.xml"):
        try:
            bands = [each for each in ElementTree.parse(file).getroot() if each.tag.endswith("RasterBand")]
        except ElementTree.ParseError:  # GDAL passes over such a file too.
            continue
        for band in bands:
            parts = [part for part in band if part.tag in ("CategoryNames", "GDALRasterAttributeTable")]
            if parts := [part for part in parts if part.get("tableType") != "athematic"]:
                legends[int(band.get("band", 1))] = parts
    return legends


def write_legends(path: Path, legends: Legends, scale: int) -> None:
    if not legends:
        return
    file = path.with_name(f"{path.name}.aux.xml")
    root = ElementTree.parse(file).getroot() if file.exists() else ElementTree.Element("PAMDataset")
    for number, parts in legends.items():
        if (band := root.find(f"PAMRasterBand[@band='{number}']")) is None:
            band = ElementTree.SubElement(root, "PAMRasterBand", band=str(number))
        band.extend(parts)
        for table in parts:
            counts = [field.findtext("Usage") == _PIXEL_COUNT for field in table.iter("FieldDefn")]
            for row in table.iter("Row"):
                for cell in itertools.compress(row, counts):
                    cell.text = f"{float(cell.text or 0) * scale**2:.0f}"
    file.write_bytes(ElementTree.tostring(root, "utf-8"))
