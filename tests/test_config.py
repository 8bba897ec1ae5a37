import json

import pytest

from jsr import InputError, config_files, models
from jsr.config import Config, settings_with
from tests.helpers import ROOT


@pytest.mark.parametrize(("scale", "hr_patch"), [(2, 96), (3, 126), (4, 192)])
def test_the_papers_configs_hold_the_papers_recipe(scale, hr_patch):
    config = config_files.load(ROOT / f"configs/ldasr_x{scale}.py")
    assert (config.scale, config.data.lr_patch * scale, config.model.channels) == (scale, hr_patch, 3)
    assert (config.optimizer.name, config.optimizer.learning_rate) == ("adamw", 5e-4)
    assert len(set(config.augment.moda)) == 7
    assert config.data.train == "synthetic"


@pytest.mark.parametrize("name", config_files.stock())
def test_a_stock_config_survives_json(name):
    config = config_files.load(name)
    assert Config.from_dict(json.loads(json.dumps(config.flat()))) == config


@pytest.mark.parametrize(
    ("name", "text", "value"),
    [
        ("train.steps", "1e4", 10_000),
        ("train.steps", "60_000", 60_000),
        ("optimizer.learning_rate", "1", 1.0),
        ("optimizer.name", "AdamW", "adamw"),
        ("augment.flips", "False", False),
        ("augment.moda", "('mixup', 'cutout')", ("mixup", "cutout")),
        ("augment.moda", "none", ()),
        ("data.train", "2024", "2024"),
    ],
)
def test_flags_are_read_as_their_settings_type(name, text, value):
    assert config_files.load("ldasr_x3", {name: text}).flat()[name] == value


@pytest.mark.parametrize(
    ("name", "text", "message"),
    [
        ("train.stpes", "5", "Did you mean train.steps"),
        ("steps", "5", "Did you mean train.steps"),
        ("train.steps", "1.5", "train.steps is 1.5; use a whole number"),
        ("train.steps", "0", "train.steps is 0; use 1 to"),
        ("optimizer.learning_rate", "nan", "optimizer.learning_rate is nan"),
        ("optimizer.learning_rate", "0,001", "optimizer.learning_rate is '0,001'; use a number"),
        ("scale", "9", "scale is 9; use 1 to 8"),
        ("augment.moda", "mixup,cutup", "augment.moda cannot be 'cutup'"),
        ("model.attention_blocks", "0,1", "cannot hold '0'; use numbers from 1 to 16"),
        ("model.branches", "attention,pixel", "two that differ"),
        ("model.groups", "10", "applies only to model.name=lnlcn"),
        ("data.val_lr", "low", "data.val is not"),
    ],
)
def test_a_bad_setting_is_named(name, text, message):
    with pytest.raises(InputError, match=message):
        config_files.load("ldasr_x3", {name: text})


def test_a_misspelt_field_in_a_config_file_is_named(tmp_path):
    path = tmp_path / "mine.py"
    path.write_text("from jsr import config\ndef get_config():\n    c = config.base()\n    c.train.stpes = 1\n")
    with pytest.raises(InputError, match=r"(?s)mine\.py.*stpes"):
        config_files.load(path)


def test_a_missing_file_is_not_replaced_by_the_stock_config_of_its_name(tmp_path):
    with pytest.raises(InputError, match="neither a config file nor a stock config"):
        config_files.load(tmp_path / "ldasr_x3.py")


def test_the_manual_lists_every_setting():
    manual = (ROOT / "docs/training.md").read_text(encoding="utf-8")
    assert [name for name in settings_with("ldasr") | settings_with("lnlcn") if f"`{name}`" not in manual] == []


@pytest.mark.parametrize(
    ("text", "numbers"), [("Second_Half", [3, 4]), ("even", [2, 4]), ("{1, 3}", [1, 3]), ("1;even", [1, 2, 4])]
)
def test_blocks_with_attention_are_named_or_numbered(text, numbers):
    model = models.build(config_files.load("ldasr_x3", {"model.blocks": "4", "model.attention_blocks": text}))
    assert [n for n, branches in enumerate(model.branches_by_block(), 1) if "attention" in branches] == numbers
