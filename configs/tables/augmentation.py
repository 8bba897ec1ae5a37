"""No mixing, each of MoDA's seven methods alone, and all of them."""

from jsr.ablation.tables import Arm, Table

TABLE = Table(
    "ldasr_x4",
    paper="LDASRNet, Table 4, Challenge set at ×4",
    arms=[
        Arm("None", {"augment.moda": ()}, 36.52),
        Arm("CutOut", {"augment.moda": ["cutout"]}, 36.62),
        Arm("CutMix", {"augment.moda": ["cutmix"]}, 36.63),
        Arm("Mixup", {"augment.moda": ["mixup"]}, 36.61),
        Arm("CutMixup", {"augment.moda": ["cutmixup"]}, 36.64),
        Arm("RGB permute", {"augment.moda": ["rgb_permute"]}, 36.61),
        Arm("Blend", {"augment.moda": ["blend"]}, 36.60),
        Arm("CutBlur", {"augment.moda": ["cutblur"]}, 36.64),
        Arm("MoDA", {}, 36.65),
    ],
)
