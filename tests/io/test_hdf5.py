from pathlib import Path

import numpy as np
import pytest

h5py = pytest.importorskip("h5py")
pytestmark = pytest.mark.usefixtures("in_empty_folder")
VALUES = np.arange(400, dtype="u1").reshape(20, 20)
VRT = """<VRTDataset rasterXSize="20" rasterYSize="20"><VRTRasterBand dataType="Byte" band="1"><SimpleSource>
<SourceFilename relativeToVRT="1">a.nc</SourceFilename></SimpleSource></VRTRasterBand></VRTDataset>"""


def external_storage(group):
    VALUES.tofile("private.bin")
    group.create_dataset("t", VALUES.shape, "u1", external=[(Path("private.bin").absolute(), 0, VALUES.size)])


def external_link(group):
    group["t"] = h5py.ExternalLink("private.h5", "own")


def virtual_dataset(group):
    layout = h5py.VirtualLayout(VALUES.shape, "u1")
    layout[:] = h5py.VirtualSource("private.h5", "own", VALUES.shape)
    group.create_virtual_dataset("t", layout)


@pytest.mark.parametrize("add", [external_storage, external_link, virtual_dataset])
@pytest.mark.parametrize("name", ["a.nc", "a.vrt"])
def test_a_netcdf_file_cannot_draw_another_files_bytes_into_its_result(cli, add, name):
    with h5py.File("private.h5", "w") as private, h5py.File("a.nc", "w") as file:
        private["own"] = file["own"] = VALUES
        add(file.create_group("inner"))
    Path("a.vrt").write_text(VRT)
    cli("upscale", name).refused(name, "inner/t lies in another file")
    assert not list(Path().glob("a_x2*"))


def test_a_link_within_the_file_is_followed(cli):
    with h5py.File("a.nc", "w") as file:
        file["own"], file["alias"] = VALUES, h5py.SoftLink("/own")
    cli("upscale", "a.nc").succeeded()
