import numpy as np
import pytest

import jsr
from jsr import InputError
from jsr.data.sources import open_source, read_all, sets_in
from tests.helpers import picture, save

LAYOUTS = {
    "edsr": ["HR/{n}.png", "LR_bicubic/X{s}/{n}x{s}.png"],
    "basicsr": ["GTmod12/{n}.png", "LRbicx{s}/{n}.png", "original/{n}.png"],
    "selfexsr": [
        "image_SRF_{s}/{n}_SRF_{s}_HR.png",
        "image_SRF_{s}/{n}_SRF_{s}_LR.png",
        "image_SRF_{s}/{n}_SRF_{s}_glasner.png",
    ],
    "rcan": ["HR/Set5/x{s}/{n}_HR_x{s}.png", "LR/LRBI/Set5/x{s}/{n}_LRBI_x{s}.png", "LR/LRBD/Set5/x3/{n}_LRBD_x3.png"],
    "div2k": [
        "DIV2K_valid_HR/{n}.png",
        "DIV2K_valid_LR_bicubic/X{s}/{n}x{s}.png",
        "DIV2K_valid_LR_unknown/X{s}/{n}x{s}.png",
    ],
    "archives": ["Set5_HR/{n}.png", "Set5_LR_x{s}/{n}.png"],
    "basicsr by scale": ["GTmod{s}/{n}.png", "LRbicx{s}/{n}.png"],
    "selfexsr in folders": ["image_SRF_{s}/HR/{n}_SRF_{s}_HR.png", "image_SRF_{s}/LR/{n}_SRF_{s}_LR.png"],
    "pbvs": ["GT/{n}.bmp", "LR_x{s}/{n}.bmp", "LR_x16/{n}.bmp"],
    "beside": ["{n}.png", "lr/x{s}/{n}.PNG"],
}


def lay_out(folder, patterns, scales=(2, 3, 4)):
    """HR images hold 10, the wanted LR images 100 and their scale, and everything else 0."""
    for scale in scales:
        for name in ("baby", "box2"):
            for index, pattern in enumerate(patterns):
                side, value = [(24, 10), (24 // scale, 100 + scale), (8, 0)][index]
                save(folder / pattern.format(n=name, s=scale), np.full((side, side), value, np.uint8))
    return str(folder)


def values(source, scale, degradation="bicubic"):
    return [(pair.hr.max(), pair.lr.max()) for pair in read_all(open_source(source, scale, degradation=degradation))]


@pytest.mark.parametrize("layout", LAYOUTS)
def test_a_benchmark_gives_its_hr_images_with_their_own_lr_images(tmp_path, layout, capsys):
    source = lay_out(tmp_path, LAYOUTS[layout])
    for scale in (2, 3, 4):
        assert values(source, scale) == [(10, 100 + scale)] * 2
    assert "laid out as a benchmark: 2 HR images" in capsys.readouterr().out


@pytest.mark.parametrize("layout", [*LAYOUTS, "kair"])
def test_a_parent_folder_gives_a_column_for_each_set(tmp_path, layout):
    for name in ("Set5", "Urban100"):
        patterns = LAYOUTS.get(layout, ["{n}.bmp"])
        lay_out(tmp_path, [each.replace("Set5", name) if "Set5" in each else f"{name}/{each}" for each in patterns])
    scores = jsr.evaluate("bicubic", tmp_path, scale=2)
    assert [each["data"].removeprefix(f"{tmp_path}/").split("/")[0] for each in scores["results"]] == [
        "Set5",
        "Urban100",
    ]
    assert [len(each["images"]) for each in (scores, *scores["results"])] == [4, 2, 2]
    assert scores["psnr"] == (None if layout == "kair" else pytest.approx(20 * np.log10(255 / 92)))


def test_the_pbvs_challenges_give_their_truth_and_leave_other_cameras_and_the_hidden_split(tmp_path):
    for split in ("train", "test"):
        for camera, side in ("640_flir_hr", 48), ("320_axis_mr", 24), ("160_domo_lr", 12):
            save(tmp_path / f"2020/{split}/{camera}/0001.jpg", picture(side, side))
    assert sets_in(str(tmp_path / "2020")) == ["test/640_flir", "train/640_flir"]
    ((pair,),) = [reader() for reader in open_source(str(tmp_path / "2020/test"), 4)]
    assert (pair.name, pair.lr.shape) == ("640_flir_hr/0001.jpg", (12, 12, 1))
    for split in ("train", "val"):
        lay_out(tmp_path / "2024/thermal" / split, LAYOUTS["pbvs"], scales=[8])
    save(tmp_path / "2024/thermal/test/sisr_x8/LR_x8/a.bmp", picture(8, 8))
    assert sets_in(str(tmp_path / "2024/thermal")) == ["train", "val"]
    assert values(str(tmp_path / "2024/thermal/val"), 8) == [(10, 108)] * 2


def test_lr_images_are_made_where_none_fit(tmp_path):
    source = lay_out(tmp_path / "a", LAYOUTS["edsr"], scales=(2, 3))
    assert values(source, 4) == values(source, 3, "bd") == [(10, 10)] * 2
    assert values(lay_out(tmp_path / "b", LAYOUTS["rcan"]), 3, "bd") == [(10, 0)] * 2
    assert values(lay_out(tmp_path / "c", LAYOUTS["rcan"][:1]), 3) == [(10, 10)] * 2


def test_a_plain_folder_loses_no_file_to_its_name(tmp_path):
    for name in ("hr_office", "lr_sofa", "box2", "wall_x4", "gt/car"):
        save(tmp_path / f"{name}.png", np.zeros((24, 24), np.uint8))
    assert len(values(str(tmp_path), 2)) == 5


def test_other_images_among_the_pairs_are_not_dropped_in_silence(tmp_path):
    save(tmp_path / "holiday.png", np.zeros((24, 24), np.uint8))
    with pytest.raises(InputError, match=r"also .*holiday\.png"):
        values(lay_out(tmp_path, LAYOUTS["edsr"]), 2)
