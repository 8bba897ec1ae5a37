"""LDASRNet beside the networks that its paper compares it with, all by the fast recipe."""

from jsr.ablation.tables import Arm, Table

PAPER = {  # At ×2, ×3 and ×4.
    "SRCNN": (39.22, 37.68, 35.05),
    "FSRCNN": (42.11, 37.68, 35.11),
    "VDSR": (43.77, 38.76, 35.98),
    "CARN": (43.97, 39.31, 36.48),
    "IMDN": (44.12, 39.38, 36.51),
    "PAN": (39.06, 35.00, 33.18),
    "EDSR": (44.44, 39.76, 36.81),
    "RCAN": (44.50, 39.87, 36.94),
}

TABLE = Table(
    "ldasr_fast_x2",
    paper="LDASRNet, Table 8, its Challenge set",
    arms=[
        # The rivals have no last layer that starts at zero, so ours does without.
        Arm("LDASRNet", {"model.zero_output": False}, {2: 44.34, 3: 39.56, 4: 36.65}),
        *(Arm(name, {"model.name": name}, dict(enumerate(scores, 2))) for name, scores in PAPER.items()),
    ],
)
