"""LNLCA's amplification factor (LNLCN, Figure 4). The paper's text says only that 6 is best, so the others are ours."""

from jsr.ablation.tables import Arm, Table

TABLE = Table("lnlcn_x4", [Arm(f"k = {k}", {"model.amplification": k}) for k in (6, 1, 2, 4, 8, 10, 12)])
