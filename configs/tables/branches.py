"""What the two branches hold, added or under dynamic weights. CAB is channel attention, and PAB pixel attention."""

from jsr.ablation.tables import Arm, Table

TABLE = Table(
    "ldasr_x4",
    paper="LDASRNet, Table 7, Challenge set at ×4",
    arms=[
        Arm("LDASRNet", {"model.branches": ["attention", "plain"]}, 36.65),
        Arm("CAB + plain, added", {"model.branches": ["channel", "plain"], "model.fusion": "add"}, 36.40),
        Arm("CAB then PAB", {"model.branches": ["attention"]}, 36.17),
        Arm("CAB then PAB + plain, added", {"model.branches": ["attention", "plain"], "model.fusion": "add"}, 36.53),
        Arm("PAB + plain, added", {"model.branches": ["pixel", "plain"], "model.fusion": "add"}, 36.51),
        Arm("CAB + plain, dynamic", {"model.branches": ["channel", "plain"]}, 36.38),
        Arm("CAB + PAB, dynamic", {"model.branches": ["channel", "pixel"]}, 36.19),
        Arm("PAB + plain, dynamic", {"model.branches": ["pixel", "plain"]}, 36.60),
    ],
)
