"""Which blocks have attention. The paper names no set or scale; its "All" is its FLIR figure at ×3."""

from jsr.ablation.tables import Arm, Table

SEQUENTIAL = {"model.branches": ("sequential",)}  # Channel and then spatial attention, as in Section 3.

TABLE = Table(
    "ldasr_x3",
    paper="LDASRNet, Table 1",
    arms=[
        Arm("None", SEQUENTIAL | {"model.attention_blocks": "none"}, 32.95),
        Arm("All", SEQUENTIAL | {"model.attention_blocks": "all"}, 33.24),
        Arm("First half", SEQUENTIAL | {"model.attention_blocks": "first_half"}, 32.95),
        Arm("Second half", SEQUENTIAL | {"model.attention_blocks": "second_half"}, 33.24),
        Arm("Even", SEQUENTIAL | {"model.attention_blocks": "even"}, 33.20),
    ],
)
