"""LNLCA, ATG and RFP on or off. RFP is the flips and turns with the channels' permutation and offsets."""

from jsr.ablation.tables import Arm, Table

NO_LNLCA = {"model.attention": "ordinary", "train.contrastive": 0}  # The paper's baseline (Section 4.4.1).
NO_ATG = {"atg.share": 0}
NO_RFP = {"augment.flips": False, "augment.permute_channels": False, "augment.channel_offset": 0}

TABLE = Table(
    "lnlcn_x4",
    paper="LNLCN, Table 2, Set5 at ×4",
    arms=[
        Arm("Baseline", NO_LNLCA | NO_ATG | NO_RFP, 32.642),
        Arm("LNLCA", NO_ATG | NO_RFP, 32.692),
        Arm("ATG", NO_LNLCA | NO_RFP, 32.638),
        Arm("RFP", NO_LNLCA | NO_ATG, 32.653),
        Arm("LNLCA + ATG", NO_RFP, 32.686),
        Arm("LNLCA + RFP", NO_ATG, 32.694),
        Arm("LNLCA + ATG + RFP", {}, 32.693),
    ],
)
