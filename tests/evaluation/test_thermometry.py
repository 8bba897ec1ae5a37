import csv
import json

import numpy as np
import pytest

from jsr.data.sources import make_pair
from jsr.evaluation import thermometry
from tests.helpers import folder_of_pictures, save, texture


def test_each_figure_of_a_result_with_known_faults():
    truth = np.full((20, 20, 1), 20.0)
    truth[4, 4], truth[15, 15] = 60, 12
    result = truth.copy()
    result[4, 4], result[5, 4], result[15, 15], result[10, 0] = 20, 52, 9, 64  # The last is far from the true spot.
    found = thermometry.measure(make_pair("", "", truth, None, 2, "sensor"), result)
    assert found.rms_error == pytest.approx(((40**2 + 32**2 + 3**2 + 44**2) / 400) ** 0.5)
    assert found[2:] == (-8, -3, 4, 11)


def test_a_set_is_summed_up_by_its_means_and_its_worst_frame():
    frames = [(1, 0.5, -3, 1, 0, 0), (3, 2, 2, -1.5, 4, 0.1), (2, np.nan, 0, 0, 0, 0)]
    assert thermometry.overall([*map(thermometry.Thermometry._make, frames)]) == pytest.approx((2, 1, -3, -1.5, 4, 0.1))


def test_the_command_gives_temperatures_errors_in_its_text_json_and_report(cli, tmp_path):
    save(tmp_path / "frames/wall.tif", np.float32(15 + 20 * texture(40, 48)))
    outputs = ("--json", tmp_path / "scores.json", "--report", tmp_path / "report")
    command = ("eval", "--model", "ldasr-x2", "bicubic", "--data", tmp_path / "frames", *outputs)

    def scores(*flags):
        text = cli(*command, *flags).succeeded()
        return text, [each["thermometry"] for each in json.loads((tmp_path / "scores.json").read_text())["results"]]

    text, (bare, _) = scores()
    assert ("Networks are bare" in text, bare["moved"] > 0.01) == (True, True)
    text, (kept, bicubic) = scores("--degradation=sensor")
    assert ("Readings moved" in text, "Networks are bare" in text) == (True, False)
    assert kept["moved"] < 1e-5 < 0.01 < bicubic["moved"]
    assert bicubic["over_bicubic"] == pytest.approx(1, abs=1e-4)
    assert kept["over_bicubic"] == pytest.approx(kept["rms_error"] / bicubic["rms_error"], abs=1e-4)
    assert "Hottest spot" in (tmp_path / "report/index.html").read_text(encoding="utf-8")
    first, _ = csv.DictReader((tmp_path / "report/scores.csv").read_text().splitlines())
    assert float(first["hottest_error"]) == kept["hottest_error"]


def test_pictures_have_no_thermometry(cli, tmp_path):
    text = cli("eval", "--model=bicubic", "--scale=2", "--data", folder_of_pictures(tmp_path, 1)).succeeded()
    assert "Thermometry" not in text
