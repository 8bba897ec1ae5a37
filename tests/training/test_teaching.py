import numpy as np
import pytest
import torch

import jsr
from jsr import models
from jsr.data.batches import make_batch
from jsr.data.frames import pack
from jsr.data.sources import make_pair
from jsr.errors import InputError
from jsr.io.weights import write_weights
from jsr.training.loop import train
from jsr.training.other_networks import load_teacher
from jsr.training.step import Trainer
from tests.helpers import folder_of_pictures, picture, random_network, tiny_config


def write_teacher(path, gain=2.0):
    write_weights(path, random_network(tiny_config(), gain).to_file())
    return path


def test_the_error_is_from_the_teachers_result(tmp_path):
    teacher = write_teacher(tmp_path / "teacher.safetensors")
    config = tiny_config("thermal_live_x2", train__teacher=teacher, train__rms_share=0)
    trainer, frames = Trainer(config), pack([make_pair("", "", picture(40, 48, 0, 1), None, 2)], config)
    state, frames = trainer.initial_state(), trainer.replicate(frames)
    batch = make_batch(frames, state.key, 0, config)
    loss = trainer.steps[trainer.phases[0]](state, frames)[1][0]

    lr = torch.tensor(np.array(batch.lr)).permute(0, 3, 1, 2)
    untrained = torch.nn.functional.interpolate(lr, scale_factor=2, mode="bilinear").permute(0, 2, 3, 1).numpy()
    wanted = models.apply(models.build(tiny_config()), models.variables(jsr.load(teacher).weights), batch.lr)
    from_teacher, from_truth = (np.abs((untrained - x) * batch.to_hr(batch.weight)).mean() for x in (wanted, batch.hr))
    assert loss == pytest.approx(from_teacher, rel=1e-4)
    assert loss != pytest.approx(from_truth, rel=0.1)


def test_a_run_does_not_resume_once_its_teacher_has_changed(tmp_path):
    teacher, frames = write_teacher(tmp_path / "teacher.safetensors"), folder_of_pictures(tmp_path / "frames")
    config = tiny_config("thermal_live_x2", train__teacher=teacher, data__train=frames, train__steps=1)
    train(config, tmp_path / "run")
    write_teacher(teacher, gain=1.0)
    with pytest.raises(InputError, match=r"other data: train\.teacher changed"):
        train(config, tmp_path / "run")


@pytest.mark.parametrize(
    ("settings", "words"),
    [
        ({"train__teacher": "nowhere"}, "train.teacher: nowhere is not a model"),
        ({"train__teacher": "thermal-x3"}, "thermal-x3 has scale=3, but this config has 2"),
        ({"train__teacher": "thermal-x2", "model__channels": 3}, "has model.channels=1, but this config has 3"),
        ({"train__teacher": "thermal-x2", "model__normalise": "range"}, "has model.normalise=standard"),
    ],
)
def test_a_teacher_that_does_not_fit(settings, words):
    with pytest.raises(InputError, match=words):
        load_teacher(tiny_config(**settings))
