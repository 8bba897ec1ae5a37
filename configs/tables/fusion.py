"""One branch or two, how the two are joined, and the network's size."""

from jsr.ablation.tables import Arm, Table

TABLE = Table(
    "ldasr_x4",
    paper="LDASRNet, Table 6, Challenge set at ×4",
    arms=[
        Arm("LDASRNet", {}, 36.65),
        Arm("Plain branch only", {"model.branches": ["plain"]}, 36.37),
        Arm("Attention branch only", {"model.branches": ["attention"]}, 36.14),
        Arm("Addition", {"model.fusion": "add"}, 36.50),
        Arm("Concatenation", {"model.fusion": "concat"}, 36.47),
        Arm("Adaptive weights", {"model.fusion": "adaptive"}, 36.46),
        Arm("32 channels", {"model.width": 32}, 36.58),
        Arm("LDASRNet-T", {"model.plain_size": 1}, 36.60),
    ],
)
