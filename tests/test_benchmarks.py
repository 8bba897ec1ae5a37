from benchmarks import run
from benchmarks.timing import Job, interleaved
from tests.helpers import TINY


def test_contestants_take_turns(monkeypatch):
    monkeypatch.setattr("benchmarks.timing._LEAST_SECONDS_A_TURN", 1e-12)
    calls = []
    interleaved({name: Job(lambda name=name: calls.append(name)) for name in "ab"}, rounds=3)
    assert "".join(calls) == "aabb" + "ab" * 3


def test_the_command_reports_a_ratio_for_each_job(capsys, monkeypatch):
    monkeypatch.setattr(run, "product_rate", lambda dtype: 1.0)
    small = [f"{key}={value}" for key, value in TINY.items()]
    run.main(["--peers", "eager", "--sizes", "24x16", "--rounds=1", "--networks", "ldasr", "--set", *small])
    rows = [line for line in capsys.readouterr().out.splitlines() if line.endswith("× |")]
    assert [row.split(" | ")[0] for row in rows] == ["| ldasr step, 4 patches", "| ldasr upscale 24×16"]
