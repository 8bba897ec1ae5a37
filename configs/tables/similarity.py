"""LNLCA's linear form against the learned similarity as Eq. 14 prints it. Neither has the contrastive loss."""

from jsr.ablation.tables import Arm, Table

TABLE = Table(
    "lnlcn_x4",
    arms=[
        Arm("Linear", {"train.contrastive": 0}),
        Arm("As printed", {"train.contrastive": 0, "model.attention": "printed"}),
    ],
)
