"""How long to fine-tune with ATG. Lengths are shares of train.steps: the paper's 56,000 of 840,000 is 6.7 %."""

from jsr.ablation.tables import Arm, Table

PAPER = {56_000: 32.638, 28_000: 32.608, 42_000: 32.625, 70_000: 32.559, 84_000: 32.435, 98_000: 32.267}

TABLE = Table(
    "lnlcn_x4",
    paper="LNLCN, Table 1, Set5 at ×4",
    arms=[Arm(f"ATG for {steps / 8400:.1f} %", {"atg.share": steps / 840_000}, psnr) for steps, psnr in PAPER.items()],
)
