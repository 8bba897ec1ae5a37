import io
import signal
import socket
import subprocess
import sys
import zipfile
from urllib.parse import quote, unquote

import numpy as np
import pytest
import rasterio
from PIL import Image

from tests.helpers import ROOT, picture, save, texture
from tests.page.serving import Server


def as_npy(array):
    np.save(file := io.BytesIO(), array)
    return file.getvalue()


@pytest.mark.parametrize(
    "headers",
    [
        {"Host": "example.test"},
        {"Host": "localhost.example.test"},
        {"Origin": "http://example.test"},
        {"Origin": "null"},
        {"Origin": "http://127.0.0.1"},
        {"Sec-Fetch-Site": "cross-site"},
    ],
)
def test_another_sites_request_is_refused(server, headers):
    assert server.request("GET", "/api/state", headers=headers).status == 403
    assert server.request("POST", "/api/sample", headers=headers).status == 403
    assert server.json("GET", "state")["items"] == []


def test_it_listens_only_on_the_loopback_address():
    from jsr.page.server import _listen

    with _listen(0) as listener:
        assert listener.getsockname()[0] == "127.0.0.1"


def test_a_port_in_use_is_refused_in_one_line(cli):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        cli("serve", f"--port={taken.getsockname()[1]}", "--no-browser").refused("another program", "--port")


def test_no_request_names_a_path(server, tmp_path):
    private = save(tmp_path / "private.tif", np.float32(texture(8, 9)))
    for path in ("/../routes.py", "/%2e%2e/routes.py", f"/{private}", f"/api/results?item={quote(str(private))}"):
        assert server.request("GET", path).status == 404
    drop = server.json("POST", "drops")["drop"]
    for name in ("../out.png", "a/../../out.png", str(tmp_path / "out.png"), "", "a\0.png"):
        assert server.request("PUT", f"/api/drops/{drop}?name={quote(name)}", b"x").status == 400
    assert not [*server.folder.rglob("out.png"), *tmp_path.glob("out.png")]

    vrt = '<VRTDataset rasterXSize="9" rasterYSize="8"><VRTRasterBand dataType="Float32" band="1"><SimpleSource>'
    vrt += '<SourceFilename relativeToVRT="{}">{}</SourceFilename></SimpleSource></VRTRasterBand></VRTDataset>'
    files = {"far.vrt": vrt.format(0, private), "nested.vrt": vrt.format(1, "far.vrt")}
    server.add(files | {"own.vrt": vrt.format(1, "part.tif"), "part.tif": private.read_bytes()})
    statuses = {item["name"]: item["status"] for item in server.finished()["items"]}
    assert statuses == {"far.vrt": "failed", "nested.vrt": "failed", "own.vrt": "done", "part.tif": "done"}


def test_a_file_past_the_limit_is_refused_before_it_is_sent(server):
    drop, limit = server.json("POST", "drops")["drop"], server.json("GET", "constants")["largestFile"]
    response = server.request("PUT", f"/api/drops/{drop}?name=a.tif", headers={"Content-Length": str(limit + 1)})
    assert (response.status, limit) == (413, 20 * 10**9)
    assert b"20,000,000,000" in response.body


@pytest.mark.parametrize(
    "body", ['{"scale": 7}', '{"scale": true}', '{"model": "../run"}', '{"model": []}', '{"other": 1}', "[1]", "{"]
)
def test_a_bad_setting_changes_nothing(server, body):
    before = server.json("GET", "state")["settings"]
    assert server.request("PATCH", "/api/settings", body).status == 400
    assert server.json("GET", "state")["settings"] == before


def test_a_name_stays_text_in_a_header(server):
    name = 'Küche"; a=b\r\nX-Other: 1'
    server.add({f"{name}.npy": as_npy(texture(8, 9))})
    response = server.request("GET", f"/api/results?item={server.finished()['current']['id']}")
    assert response.getheader("X-Other") is None
    assert unquote(response.getheader("Content-Disposition").split("''")[1]) == f"{name}_x2.npy"


def test_a_maps_tiles_and_readings_are_its_files_own(server, tmp_path):
    """Packed, with holes, wider than a window, and saved in another unit."""
    stored = (texture(41, 1101) * 9000).astype(np.int16)
    stored[5:9, 1030:1040], stored[20, 1077] = -1, 9500
    profile = {"width": 1101, "height": 41, "count": 1, "dtype": "int16", "nodata": -1, "crs": "EPSG:32611"}
    with rasterio.open(tmp_path / "a.tif", "w", transform=rasterio.Affine(2, 0, 9, 0, -2, 99), **profile) as file:
        file.write(stored, 1)
        file.scales, file.offsets, file.units = (0.01,), (250,), ("K",)
    kelvin = np.where(stored == -1, np.nan, stored * 0.01 + 250)
    server.json("PATCH", "settings", {"unit": "°F"})
    server.add({"a.tif": (tmp_path / "a.tif").read_bytes()})
    current = server.finished()["current"]
    with rasterio.MemoryFile(server.request("GET", f"/api/results?item={current['id']}").body) as saved:
        larger = (saved.open().read(1).astype(np.float64) + 459.67) / 1.8

    def tile(film, level, column, rows):
        body = server.request("GET", f"/api/films/{current[film]}/0/{level}/{column}/0").body
        return np.frombuffer(body, "<f4").reshape(rows, -1)

    np.testing.assert_allclose(tile("before", 0, 2, 41), kelvin[:, 1024:], atol=1e-4)
    np.testing.assert_allclose(tile("after", 0, 4, 82), larger[:, 2048:], atol=1e-4)
    np.testing.assert_allclose(tile("after", 1, 2, 41), kelvin[:, 1024:], atol=1e-3)  # The readings are kept.
    markers = [{"kind": "box", "x": 1020, "y": 3, "width": 30, "height": 10}, {"kind": "hottest"}]
    markers.append({"kind": "spot", "x": 1031.5, "y": 6.5})
    box, hottest, hole = server.json("POST", f"films/{current['after']}/0/readings", {"markers": markers})
    for side, part in (("measured", kelvin[3:13, 1020:1050]), ("estimate", larger[6:26, 2040:2100])):
        np.testing.assert_allclose(box[side], [np.nanmin(part), np.nanmean(part), np.nanmax(part)], atol=1e-4)
    assert (hottest["x"], hottest["y"], hottest["measured"][2]) == (1077.5, 20.5, pytest.approx(345))
    assert hole["measured"] is hole["estimate"] is None


def test_a_map_is_saved_with_the_files_beside_it(server, cli, tmp_path):
    source = save(tmp_path / "in/a.png", picture(12, 14))
    source.with_suffix(".pgw").write_text("2\n0\n0\n-2\n101\n199\n")
    assert len(server.add({path.name: path.read_bytes() for path in source.parent.iterdir()})["items"]) == 1
    body = server.request("GET", f"/api/results?item={server.finished()['current']['id']}").body
    cli("upscale", source, f"--out={tmp_path}/out/").succeeded()
    with zipfile.ZipFile(io.BytesIO(body)) as archive:
        saved = {name: archive.read(name) for name in archive.namelist()}
    assert "a_x2.pgw" in saved
    assert saved == {path.name: path.read_bytes() for path in (tmp_path / "out").glob("[!.]*")}


def test_a_report_is_the_commands_picture_with_the_markers_added(server, cli, tmp_path):
    source = save(tmp_path / "a.tif", np.float32(20 + 9 * texture(60, 80)))
    cli("upscale", source, "--palette=lava", "--span=21,27").succeeded()
    expected = np.asarray(Image.open(tmp_path / "a_x2.tif.report.png"))
    server.add({"a.tif": source.read_bytes()})
    item = server.finished()["current"]["id"]
    server.json("PATCH", "settings", {"palette": "lava"})

    def report(**changes):
        server.json("PATCH", f"items/{item}", changes)
        return np.asarray(Image.open(io.BytesIO(server.request("GET", f"/api/reports?item={item}").body)))

    np.testing.assert_array_equal(report(span={"low": 21, "high": 27}), expected)
    marked = report(markers=[{"name": "Box 1", "kind": "box", "x": 10, "y": 20, "width": 30, "height": 25}])
    rows, columns = np.nonzero((marked[: len(expected)] != expected).any(2))
    # Each input pixel has six of the picture's, which starts at 7, 15.
    np.testing.assert_allclose([columns.min(), columns.max(), rows.max()], [7 + 60, 7 + 240, 15 + 270], atol=2)
    assert len(marked) > len(expected)


@pytest.mark.parametrize("kind", [signal.SIGINT, signal.SIGHUP, signal.SIGKILL])
def test_its_files_go_when_it_stops(tmp_path, kind):
    with Server(tmp_path) as server:
        server.add({"a.npy": as_npy(texture(8, 9))})
        assert list(tmp_path.rglob("a.npy"))
        server.stop(kind)
    assert list(tmp_path.iterdir()) == []


def test_it_serves_and_upscales_without_jax(tmp_path):
    code = "import sys, pathlib; from jsr.page import routes, runner, server, tasks; folder = pathlib.Path(sys.argv[1])"
    code += "; tasks.upscale_file(float, folder / 'a.tif', folder / 'b.tif', {'model': None}); print(*sys.modules)"
    save(tmp_path / "a.tif", np.float32(texture(8, 9)))
    assert "jax" not in subprocess.check_output([sys.executable, "-c", code, tmp_path], cwd=ROOT, text=True).split()
