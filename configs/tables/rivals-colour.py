"""LNLCN beside the networks that its paper compares it with, all by its recipe. Only LNLCN has its own loss and ATG."""

from jsr.ablation.tables import Arm, Table

PAPER = {
    "SRCNN": {2: 36.66, 4: 30.48},  # Its 30.75 at ×3 looks like a misprint.
    "FSRCNN": {2: 37.05, 3: 33.18, 4: 30.72},
    "VDSR": {2: 37.53, 3: 33.67, 4: 31.35},
    "CARN": {4: 32.13},
    "EDSR": {2: 38.11, 3: 34.65, 4: 32.46},
    "RCAN": {2: 38.27, 3: 34.74, 4: 32.63},
}
PLAIN = {"train.contrastive": 0, "atg.share": 0}

TABLE = Table(
    "lnlcn_x4",
    paper="LNLCN, Tables 3 and 5, Set5",
    arms=[
        Arm("LNLCN", {}, {2: 38.35, 3: 34.87, 4: 32.69}),
        *(Arm(name, PLAIN | {"model.name": name}, scores) for name, scores in PAPER.items()),
    ],
)
