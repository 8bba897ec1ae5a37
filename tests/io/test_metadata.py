"""exiftool writes each photo's tags, and reads its result's."""

import json
import shutil
import subprocess
from pathlib import Path

import pytest

import jsr
from tests.helpers import picture, save
from tests.io import camera_files as made

pytestmark = [
    pytest.mark.usefixtures("in_empty_folder"),
    pytest.mark.skipif(not shutil.which("exiftool"), reason="needs exiftool"),
]

KEPT = {
    "GPS:GPSLatitude": 47.5,
    "GPS:GPSLatitudeRef": "S",
    "GPS:GPSLongitude": 8.25,
    "GPS:GPSLongitudeRef": "E",
    "GPS:GPSAltitude": 512.5,
    "GPS:GPSAltitudeRef": 0,
    "IFD0:Make": "Maker",
    "IFD0:ImageDescription": "Dach, Süd",
    "IFD0:XPKeywords": "屋根",
    "ExifIFD:FocalLength": 13.5,
    "ExifIFD:ExposureCompensation": -0.5,
    "ExifIFD:DateTimeOriginal": "2024:05:06 07:08:09",
    "XMP-drone-dji:GimbalYawDegree": -12.5,
    "XMP-dc:Title": "Toit <été> & co",
    "IPTC:Keywords": "roof",
}
IN_PIXELS = {"ExifIFD:FocalPlaneXResolution": 833.25, "XMP-drone-dji:CalibratedFocalLength": 1125.5}


def tags_of(path):
    arguments = ["exiftool", "-j", "-n", "-G1", "-a", "-validate", "-warning", "-all", path]
    return json.loads(subprocess.run(arguments, capture_output=True, check=True).stdout)[0]


def tagged(path, **more):
    settings = [f"-{name}={value}" for name, value in (KEPT | IN_PIXELS | more).items()]
    subprocess.run(["exiftool", "-q", "-n", "-overwrite_original", *settings, path], check=True)
    return path


@pytest.mark.parametrize(
    ("source", "out"),
    [("a.jpg", "b.tif"), ("a.jpg", "b.jpg"), ("a.tif", "b.png"), ("a.png", "b.tif"), ("flir.jpg", "b.tif")],
)
def test_place_lens_attitude_and_titles_reach_the_result_with_its_record(cli, source, out):
    if source == "flir.jpg":
        Path(source).write_bytes(made.jpeg(segments=made.flir_segments(made.fff()), zoom=1))
    else:
        save(Path(source), picture(48, 64), **({"metadata": None} if source == "a.tif" else {}))
    cli("upscale", tagged(source), "--out", out, "--scale=3", "--model=bicubic").succeeded()
    found = tags_of(out)
    assert {name: found.get(name) for name in KEPT} == KEPT
    assert {name: float(found[name]) / 3 for name in IN_PIXELS} == IN_PIXELS
    assert (found["ExifIFD:ExifImageWidth"], found["ExifIFD:ExifImageHeight"]) == (192, 144)
    record = [
        found[f"XMP-jsr:{name}"]
        for name in ("Program", "UpscalingModel", "Scale", "MeasuredMinimum", "MeasuredMaximum")
    ]
    assert record[:3] == [f"jsr {jsr.__version__}", "bicubic", 3]
    assert record[3:] == pytest.approx([-10, 60] if source == "flir.jpg" else [30, 220], abs=4)


def test_the_sensor_keeps_its_size_when_the_picture_was_enlarged_and_turned(cli):
    Path("a.jpg").write_bytes(made.jpeg(segments=made.flir_segments(made.fff()), orientation=6, zoom=4))
    cli("upscale", tagged("a.jpg", FocalPlaneYResolution=100, **{"XMP-tiff:Orientation": 6})).succeeded()
    found = tags_of("a_x2.tif")
    assert [found[f"ExifIFD:FocalPlane{axis}Resolution"] for axis in "XY"] == [50, 833.25 / 2]
    assert (found["XMP-tiff:Orientation"], "IFD0:Orientation" in found) == (1, False)


def test_a_recordings_frames_get_their_time_and_place(cli):
    Path("a.seq").write_bytes(made.fff(place=(33.5, 70.25, -20)) * 2)
    cli("upscale", "a.seq", "--model=bicubic").succeeded()
    found = tags_of("a_x2.tif")
    assert found["Composite:SubSecDateTimeOriginal"] == "2017:07:14 04:40:00.250+02:00"
    assert [found[f"Composite:GPS{axis}"] for axis in ("Latitude", "Longitude", "Altitude")] == [-33.5, -70.25, -20]


def test_a_photo_whose_place_points_at_its_details_keeps_the_details_and_gains_no_place(cli, shared):
    cli("upscale", shared / "data/user_files/sunflower_flir_e40bx.jpg", "--out=a.tif").succeeded()
    found = tags_of("a.tif")
    assert found["ExifIFD:DateTimeOriginal"] == "2015:12:30 12:37:21"
    assert not [name for name in found if name.startswith("GPS")]
