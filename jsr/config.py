"""The settings of a training run: typed, frozen and checked. The defaults are the LDASRNet paper's recipe."""

import dataclasses
import math
import numbers
import os
import re
import typing
from collections.abc import Mapping
from typing import Any, Literal

from ml_collections import ConfigDict

from jsr.errors import InputError, did_you_mean

Scale = Literal[2, 3, 4]
Normalisation = Literal["range", "standard"]
Mixing = Literal["blend", "rgb_permute", "mixup", "cutout", "cutmix", "cutmixup", "cutblur"]
Degradation = Literal["bicubic", "bd", "camera", "sensor"]
Branch = Literal["attention", "plain", "channel", "pixel"]  # Attention is channel and then pixel attention.
SYNTHETIC, TFDS = "synthetic", "tfds:"
DATA_PATHS = ("data.train", "data.train_lr", "data.val", "data.val_lr")
LEAKY_SLOPE = 0.2  # Of LDASRNet's activation.
CONTRASTIVE_RANKS = ((1, 15), (51, 65))  # A query's related and unrelated keys, counted from its best.


def _number(default: float, low: float, high: float = math.inf, only: str = "") -> Any:
    return dataclasses.field(default=default, metadata={"bounds": (low, high), "only": only})


def _only(network: str, default: Any) -> Any:
    """A setting that means nothing to other networks, which therefore refuse a change to it."""
    return dataclasses.field(default=default, metadata={"only": network})


@dataclasses.dataclass(frozen=True, kw_only=True)
class ModelConfig:
    name: Literal["ldasr", "lnlcn"] = "ldasr"
    channels: Literal[1, 3] = 3
    width: int = _number(40, 4, 1024)
    blocks: int = _number(16, 1, 256)  # In LNLCN, in each group.
    normalise: Normalisation = "range"
    zero_output: bool = False  # Start the last layer at zero.
    branches: tuple[Branch, ...] = _only("ldasr", ("attention", "plain"))
    fusion: Literal["dynamic", "add", "concat", "adaptive"] = _only("ldasr", "dynamic")
    plain_size: Literal[1, 3] = _only("ldasr", 3)
    attention_blocks: str = _only("ldasr", "all")
    groups: int = _number(20, 1, 256, only="lnlcn")
    non_local: bool = _only("lnlcn", True)
    features: int = _number(128, 1, 65_536, only="lnlcn")
    amplification: float = _number(6.0, 0.01, 100, only="lnlcn")

    def branches_by_block(self) -> list[tuple[Branch, ...]]:
        """A block without attention is a plain residual block."""
        every, half = range(1, self.blocks + 1), self.blocks // 2
        named = {"all": every, "none": (), "first_half": every[:half], "second_half": every[half:], "even": every[1::2]}
        chosen: set[int] = set()
        for word in re.findall(r"[^\s,;()\[\]{}]+", self.attention_blocks.lower()) or [""]:
            if word not in named and word not in map(str, every):
                raise InputError(
                    f"model.attention_blocks cannot hold {word!r}; use numbers from 1 to {self.blocks}, "
                    f"or {', '.join(named)}."
                )
            chosen.update(named[word] if word in named else [int(word)])
        return [self.branches if number in chosen else ("plain",) for number in every]

    def has_usual_blocks(self) -> bool:
        """Whether this is LDASRNet, with all its blocks as the paper draws them."""
        usual = ModelConfig()
        same = all(getattr(self, key) == getattr(usual, key) for key in ("name", "fusion", "plain_size"))
        return same and {*self.branches_by_block()} == {usual.branches}


@dataclasses.dataclass(frozen=True, kw_only=True)
class DataConfig:
    train: str = SYNTHETIC
    train_lr: str = ""  # Real LR partners of `train`. Without them, `degradation` makes the LR frames.
    val: str = ""
    val_lr: str = ""
    holdout: int = _number(8, 1)  # The most training frames to validate on when `val` is not given.
    lr_patch: int = _number(48, 8, 4096)
    degradation: Degradation = "bicubic"
    device_gigabytes: float = _number(1.0, 0, 2)  # Larger training data is read from a cache on disk.


@dataclasses.dataclass(frozen=True, kw_only=True)
class AugmentConfig:
    flips: bool = True
    permute_channels: bool = False
    moda: tuple[Mixing, ...] = typing.get_args(Mixing)
    candidates: int = _number(1, 1, 16)  # Each patch is the one with the most edges among this many.
    contrast_share: float = _number(0.0, 0, 1)


@dataclasses.dataclass(frozen=True, kw_only=True)
class OptimizerConfig:
    name: Literal["adamw", "adam", "muon"] = "adamw"
    learning_rate: float = _number(5e-4, 0)
    schedule: Literal["halving", "linear"] = "halving"
    halve_every: float = _number(0.1, 1e-3, 1)  # This and the next two are shares of train.steps.
    warmup: float = _number(0.0, 0, 0.5)
    cooldown: float = _number(1.0, 1e-3, 1)  # The linear schedule holds its rate until these last steps.
    weight_decay: float = _number(0.01, 0)
    beta1: float = _number(0.9, 0, 0.9999)
    beta2: float = _number(0.999, 0, 0.99999)
    clip_norm: float = _number(0.0, 0)  # 0 turns clipping off.


@dataclasses.dataclass(frozen=True, kw_only=True)
class TrainConfig:
    steps: int = _number(59_400, 1, 10**9)
    batch_size: int = _number(32, 1, 65_536)
    accumulate: int = _number(1, 1)  # The batch goes through the network in at least this many parts.
    seed: int = _number(0, 0, 2**31 - 1)
    precision: Literal["auto", "float32", "bfloat16"] = "auto"
    ema: float = _number(0.0, 0, 0.99999)  # 0 scores the weights as they are.
    rms_share: float = _number(0.0, 0, 1)  # The last share of the steps trains on RMS error, not L1.
    contrastive: float = _number(0.0, 0, only="lnlcn")  # The weight of the contrastive loss.
    contrastive_from: float = _number(0.0, 0, 1, only="lnlcn")  # The share of the steps that go without it.
    rematerialise: bool = False
    scan: bool = _only("lnlcn", True)
    init_from: str = ""
    validations: int = _number(20, 1)
    log_every: int = _number(50, 1)
    checkpoint_seconds: float = _number(120.0, 0)


@dataclasses.dataclass(frozen=True, kw_only=True)
class AtgConfig:
    """Two phases after the main one. Their lengths are shares of train.steps."""

    share: float = _number(0.0, 0, 100)  # 0 leaves both out.
    localiser_share: float = _number(0.02, 0, 100)
    learning_rate: float = _number(1e-5, 0)


@dataclasses.dataclass(frozen=True, kw_only=True)
class Config:
    """The settings of one training run."""

    scale: Scale = 4
    model: ModelConfig = ModelConfig()
    data: DataConfig = DataConfig()
    augment: AugmentConfig = AugmentConfig()
    optimizer: OptimizerConfig = OptimizerConfig()
    train: TrainConfig = TrainConfig()
    atg: AtgConfig = AtgConfig()

    def __post_init__(self) -> None:
        for name, value in self.flat().items():
            _check(name, value)
            only = SETTINGS[name].metadata.get("only") or self.model.name
            if only != self.model.name and value != SETTINGS[name].default:
                raise InputError(f"{name} applies only to model.name={only}, and this is {self.model.name}.")
        check_degradation(self.data.degradation, self.scale)
        _check_branches(self.model)
        if self.train.contrastive and self.data.lr_patch**2 < (keys := CONTRASTIVE_RANKS[1][1]):
            raise InputError(
                f"The contrastive loss ranks {keys} pixels; raise data.lr_patch, or set train.contrastive=0."
            )
        if self.data.val_lr and not self.data.val:
            raise InputError("data.val_lr is set but data.val is not; give the folder of its HR partners.")
        if self.data.train_lr and self.data.train == SYNTHETIC:
            raise InputError("data.train_lr is set but data.train is not; give the folder of its HR partners.")
        if not self.data.train:
            raise InputError(f"data.train is empty; give a folder, or {SYNTHETIC}.")

    def flat(self) -> dict[str, Any]:
        """Every setting under its dotted name."""
        return _flatten(dataclasses.asdict(self))

    @classmethod
    def from_dict(cls, settings: Mapping[str, Any] | ConfigDict) -> "Config":
        """From nested or dotted settings. Those left out take their defaults."""
        groups: dict[str, dict[str, Any]] = {}
        for name, value in _flatten(settings).items():
            group, _, key = name.rpartition(".")
            groups.setdefault(group, {})[key] = _plain(value, setting(name).type)
        top = groups.pop("", {})
        return cls(**top, **{group: type(getattr(cls, group))(**values) for group, values in groups.items()})

    def replace(self, settings: Mapping[str, Any]) -> "Config":
        """A copy with some settings changed: `config.replace({"train.steps": 600})`."""
        return Config.from_dict(self.flat() | _flatten(settings))


def _fields(kind: Any, prefix: str = "") -> dict[str, dataclasses.Field[Any]]:
    found: dict[str, dataclasses.Field[Any]] = {}
    for field in dataclasses.fields(kind):
        nested = dataclasses.is_dataclass(field.type)
        found |= _fields(field.type, f"{field.name}.") if nested else {prefix + field.name: field}
    return found


SETTINGS = _fields(Config)


def setting(name: str) -> dataclasses.Field[Any]:
    """The declaration of a dotted setting."""
    if name not in SETTINGS:
        same_key = [known for known in SETTINGS if known.split(".")[-1] == name.split(".")[-1]]
        hint = f" Did you mean {same_key[0]}?" if same_key else did_you_mean(name, SETTINGS)
        raise InputError(f"{name} is not a setting.{hint}")
    return SETTINGS[name]


def stage_factors(scale: int) -> tuple[int, ...]:
    return (2, 2) if scale == 4 else (scale,)


def check_degradation(degradation: Degradation, scale: int) -> None:
    if degradation == "bd" and scale != 3:
        raise InputError(f"The bd degradation is defined at scale 3, and the scale is {scale}.")


def _check_branches(model: ModelConfig) -> None:
    model.branches_by_block()
    parts = [part for name in model.branches for part in (("channel", "pixel") if name == "attention" else (name,))]
    if len(model.branches) not in (1, 2) or len(set(parts)) < len(parts):
        raise InputError(
            f"model.branches is {','.join(model.branches) or 'empty'}; use one branch, or two that differ. "
            "attention holds both channel and pixel."
        )


def base() -> ConfigDict:
    """The defaults for a config file to change, locked so that a misspelt field is an error."""
    return ConfigDict(dataclasses.asdict(Config())).lock()


def _flatten(settings: Mapping[str, Any] | ConfigDict, prefix: str = "") -> dict[str, Any]:
    flat: dict[str, Any] = {}
    for key, value in settings.items():
        flat |= _flatten(value, f"{prefix}{key}.") if isinstance(value, Mapping | ConfigDict) else {prefix + key: value}
    return flat


def _plain(value: Any, kind: Any) -> Any:
    """Lists, paths and NumPy's numbers as the hashable types that JSON holds."""
    if isinstance(value, list):
        return tuple(value)
    if isinstance(value, os.PathLike):
        return os.fspath(value)
    if isinstance(value, bool) or not isinstance(value, numbers.Real):
        return value
    return int(value) if isinstance(value, numbers.Integral) and kind is not float else float(value)


def _check(name: str, value: Any) -> None:
    field = SETTINGS[name]
    kind: Any = field.type
    values = (value,)
    if typing.get_origin(kind) is tuple:
        if not isinstance(value, tuple):
            raise InputError(f"{name} is {value!r}; use a tuple.")
        kind, values = typing.get_args(kind)[0], value
    if choices := typing.get_args(kind):
        for item in values:
            if item not in choices or type(item) is not type(choices[0]):
                raise InputError(f"{name} cannot be {item!r}; choose from {', '.join(map(str, choices))}.")
    elif type(value) is not kind and not (kind is float and type(value) is int):
        wanted = {int: "a whole number", float: "a number", bool: "true or false", str: "text"}[kind]
        raise InputError(f"{name} is {value!r}; use {wanted}.")
    elif "bounds" in field.metadata:
        low, high = field.metadata["bounds"]
        if not (low <= value <= high and math.isfinite(value)):
            raise InputError(f"{name} is {value}; use {low} {'or more' if high == math.inf else f'to {high}'}.")
