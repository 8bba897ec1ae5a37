"""How soon the fast recipe reaches the score of the paper's.

jsr ablate benchmarks/recipes.py --workdir=runs/recipes --seeds=1 --config.data.train=FOLDER
"""

from jsr import config_files
from jsr.ablation.tables import Arm, Table

PAPER, FAST = (config_files.load(name).flat() for name in ("ldasr_x3", "ldasr_fast_x3"))
SMALL = {"train.batch_size": 8, "data.lr_patch": 24, "train.validations": 1}
CHANGES = {name: value for name, value in FAST.items() if value != PAPER[name]} | SMALL

TABLE = Table(
    "ldasr_x3",
    [
        Arm("The paper's, 2000 steps", SMALL | {"train.steps": 2000}),
        *(Arm(f"Fast, {steps} steps", CHANGES | {"train.steps": steps}) for steps in (50, 100, 200)),
    ],
)
