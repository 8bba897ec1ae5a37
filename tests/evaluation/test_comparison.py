import base64
import csv
import html.parser
import io
import json

import numpy as np
import pytest
from PIL import Image

import jsr
from jsr.data.resize import imresize
from tests.helpers import picture, save

HOSTILE = "=<img src=x onerror=alert(1)>&{{7}}.png"


@pytest.fixture
def sets(tmp_path, monkeypatch):
    """Two sets with a name in common, and another tool's results for both, which are bicubic's."""
    monkeypatch.chdir(tmp_path)
    names = {"one": ["a.png", "a_2.png", HOSTILE], "two": ["a.png"]}
    for seed, (folder, name) in enumerate((key, each) for key in names for each in names[key]):
        hr = picture(40, 48, seed, 3 if folder == "two" else None)
        save(tmp_path / folder / name, hr)
        sr = np.atleast_3d(imresize(imresize(hr, 20, 24), 40, 48))
        save(tmp_path / "tool" / folder.upper() / f"{name[:-4]}_x2_Tool.PNG", np.broadcast_to(sr, (40, 48, 3)))
    return tmp_path


class Page(html.parser.HTMLParser):
    def __init__(self, text):
        super().__init__()
        self.sources, self.texts = [], []
        self.feed(text)

    def handle_starttag(self, tag, attributes):
        self.sources += [value for name, value in attributes if name in ("src", "href")]

    def handle_data(self, data):
        self.texts.append(data.strip())


def test_models_and_folders_of_results_are_compared_on_several_sets(cli, sets):
    command = ["eval", "--model", "ldasr-x2", "tool", "--model=lrra", "--data", "one", "two", "--report=report"]
    printed = cli(*command, "--json=all.json").succeeded()
    scores = {(row["model"], row["data"]): row for row in json.loads((sets / "all.json").read_text())["results"]}
    assert len(scores) == 8
    for source in ("one", "two"):
        assert scores["tool", source]["images"] == scores["bicubic", source]["images"]
    cli("eval", "--model=ldasr-x2", "--data=two", "--json=alone.json").succeeded()
    alone = json.loads((sets / "alone.json").read_text())
    assert scores["ldasr-x2", "two"] == alone
    row = next(line for line in printed.splitlines() if line.startswith("ldasr-x2"))
    assert row.split()[1:4] == ["×2", "338,761", "29.3"]
    assert row.endswith(f"{alone['psnr']:.2f} / {alone['ssim']:.4f}")

    page = Page((sets / "report/index.html").read_text(encoding="utf-8"))
    assert HOSTILE in page.texts
    assert len(page.sources) == 4 * (6 + 4)  # Each image has the input, four results and the truth, and four errors.
    assert all(source.startswith("data:image/png;base64,") for source in page.sources)
    truth = Image.open(io.BytesIO(base64.b64decode(page.sources[35].partition(",")[2])))
    np.testing.assert_array_equal(truth.convert("RGB"), picture(40, 48, 3, 3))
    rows = list(csv.DictReader((sets / "report/scores.csv").read_text(encoding="utf-8").splitlines()))
    assert (len(rows), rows[0]["image"]) == (16, f"'{HOSTILE}")
    assert float(rows[12]["psnr"]) == alone["psnr"]
    cli(*command).succeeded()  # Its own report may be replaced.


def test_baselines_follow_networks_of_several_scales(cli, sets):
    printed = cli("eval", "--model", "ldasr-x3", "ldasr-x2", "--data=two").succeeded()
    rows = [line.split()[:2] for line in printed.splitlines()[1:5]]
    assert rows == [["ldasr-x2", "×2"], ["bicubic", "×2"], ["ldasr-x3", "×3"], ["bicubic", "×3"]]


def test_results_that_do_not_fit_are_named(cli, sets):
    command = ["eval", "--model=tool", "--scale=2", "--data=two"]
    cli(*command[:2], command[3]).refused("tool is not a run's folder", "needs a scale")
    save(result := sets / "tool/TWO/a_x2_Tool.PNG", picture(20, 24, 0, 3))
    cli(*command).refused("a_x2_Tool.PNG is 24×20", "48×40")
    save(sets / "tool/TWO/a_x2_other.png", picture(40, 48, 0, 3))
    cli(*command).refused(result.name, "a_x2_other.png", "keep one")
    (sets / "two/a.png").rename(sets / "two/b.png")
    cli(*command).refused("tool holds no result for b.png")


def test_someone_elses_page_is_not_replaced(cli, sets):
    (sets / "index.html").write_text("<!doctype html>\n<title>Mine</title>")
    cli("eval", "--model=bicubic", "--scale=2", "--data=two", "--report=.").refused("index.html is not from an earlier")


def test_self_ensemble_is_the_mean_over_flips_and_turns(cli, sets, model):
    image = np.float64(picture(20, 24, 5))
    ways = [(turns, flip) for turns in range(4) for flip in (np.asarray, np.transpose)]
    bare = {"keep_readings": False}  # The readings' bounds are not linear, and apply after the mean.
    expected = np.mean([flip(np.rot90(model.upscale(np.rot90(flip(image), k), **bare), -k)) for k, flip in ways], 0)
    np.testing.assert_allclose(jsr.load("ldasr-x2", self_ensemble=True).upscale(image, **bare), expected, atol=1e-4)
    assert np.abs(expected - model.upscale(image, **bare)).max() > 0.05
    assert "with self-ensemble" in cli("eval", "--model=ldasr-x2", "--data=two", "--self-ensemble").succeeded()
    np.save("a.npy", image)
    cli("upscale", "a.npy", "--model=ldasr-x2", "--self-ensemble", "--no-keep-readings").succeeded()
    np.testing.assert_allclose(np.load("a_x2.npy"), expected, atol=1e-3)


def test_self_ensemble_keeps_the_readings_and_turns_with_the_frame():
    image, model = np.float64(picture(20, 24, 5)), jsr.load("thermal-x2", self_ensemble=True, precision="float32")
    kept = model.upscale(image)
    np.testing.assert_allclose(kept.reshape(20, 2, 24, 2).mean((1, 3)), image, atol=1e-9)
    np.testing.assert_allclose(model.upscale(np.rot90(image)), np.rot90(kept), atol=1e-3)
