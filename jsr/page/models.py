"""The models that the page offers. A family, such as `thermal`, has weights for some of the scales."""

from jsr.inference.loading import BASELINES, PRETRAINED

SCALES = (2, 3, 4)


def name_of(family: str | None, scale: int) -> str | None:
    """As `--model` takes it."""
    return family if family is None or family in BASELINES else f"{family}-x{scale}"


def families() -> dict[str, list[int]]:
    """Each with its scales."""
    names = dict.fromkeys([*(name.rpartition("-x")[0] for name in PRETRAINED), *BASELINES])
    return {name: [scale for scale in SCALES if name_of(name, scale) in {*PRETRAINED, *BASELINES}] for name in names}
