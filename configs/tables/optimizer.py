"""Adam and AdamW, each with and without MoDA."""

from jsr.ablation.tables import Arm, Table

TABLE = Table(
    "ldasr_x2",
    paper="LDASRNet, Table 5, Challenge set at ×2",
    arms=[
        Arm("Adam", {"optimizer.name": "adam", "augment.moda": ()}, 44.18),
        Arm("AdamW", {"optimizer.name": "adamw", "augment.moda": ()}, 44.20),
        Arm("Adam + MoDA", {"optimizer.name": "adam"}, 44.33),
        Arm("AdamW + MoDA", {"optimizer.name": "adamw"}, 44.34),
    ],
)
