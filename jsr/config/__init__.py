"""The settings of a training run: typed, frozen and checked. The defaults are the LDASRNet paper's recipe.

A network's own settings are the fields of its Flax module.
"""

import dataclasses
import typing
from collections.abc import Mapping
from typing import Any, Literal

from ml_collections import ConfigDict

from jsr.config.fields import Setting, declared_by, number
from jsr.config.registry import NETWORKS
from jsr.errors import InputError, did_you_mean, from_users_code

SCALES = range(1, 9)
Normalisation = Literal["range", "standard"]
Mixing = Literal["blend", "rgb_permute", "mixup", "cutout", "cutmix", "cutmixup", "cutblur"]
Degradation = Literal["bicubic", "bd", "camera", "sensor"]
SYNTHETIC, TFDS = "synthetic", "tfds:"
DATA_PATHS = ("data.train", "data.train_lr", "data.val", "data.val_lr")
# A module that has a field of one of these names is given this setting's value in it.
GIVEN_FIELDS = {
    "scale": "scale",
    "channels": "model.channels",
    "normalise": "model.normalise",
    "rematerialise": "train.rematerialise",
    "scan": "train.scan",
}
# Format 1 has stored the settings of both papers' networks in every config.
_PAPERS_NETWORKS = ("ldasr", "lnlcn")


@dataclasses.dataclass(frozen=True, kw_only=True)
class ModelConfig:
    name: str = "ldasr"
    channels: Literal[1, 3] = 3
    normalise: Normalisation = "range"
    own: tuple[tuple[str, Any], ...] = ()  # The network's own settings, which also read as attributes.

    def __getattr__(self, key: str) -> Any:
        if key not in (own := dict(self.own)):
            raise AttributeError(f"model.{key} is not a setting of {self.name}")
        return own[key]


@dataclasses.dataclass(frozen=True, kw_only=True)
class DataConfig:
    train: str = SYNTHETIC
    train_lr: str = ""  # Real LR partners of `train`. Without them, `degradation` makes the LR frames.
    val: str = ""
    val_lr: str = ""
    holdout: int = number(8, 1)  # The most training frames to validate on when `val` is not given.
    lr_patch: int = number(48, 8, 4096)
    degradation: Degradation = "bicubic"
    device_gigabytes: float = number(1.0, 0, 2)  # Larger training data is read from a cache on disk.


@dataclasses.dataclass(frozen=True, kw_only=True)
class AugmentConfig:
    flips: bool = True
    permute_channels: bool = False
    channel_offset: float = number(0.0, 0, 1)  # The largest constant that is added to a channel.
    moda: tuple[Mixing, ...] = typing.get_args(Mixing)
    candidates: int = number(1, 1, 16)  # Each patch is the one with the most edges among this many.
    contrast_share: float = number(0.0, 0, 1)


@dataclasses.dataclass(frozen=True, kw_only=True)
class OptimizerConfig:
    name: Literal["adamw", "adam", "muon"] = "adamw"
    learning_rate: float = number(5e-4, 0)
    schedule: Literal["halving", "linear", "cosine"] = "halving"
    halve_every: float = number(0.1, 1e-3, 1)  # This and the next two are shares of train.steps.
    warmup: float = number(0.0, 0, 0.5)
    cooldown: float = number(1.0, 1e-3, 1)  # Linear and cosine hold their rate until these last steps.
    weight_decay: float = number(0.01, 0)
    beta1: float = number(0.9, 0, 0.9999)
    beta2: float = number(0.999, 0, 0.99999)
    clip_norm: float = number(0.0, 0)  # 0 turns clipping off.


@dataclasses.dataclass(frozen=True, kw_only=True)
class TrainConfig:
    steps: int = number(59_400, 1, 10**9)
    batch_size: int = number(32, 1, 65_536)
    accumulate: int = number(1, 1)  # The batch goes through the network in at least this many parts.
    seed: int = number(0, 0, 2**31 - 1)
    precision: Literal["auto", "float32", "bfloat16"] = "auto"
    ema: float = number(0.0, 0, 0.99999)  # 0 scores the weights as they are.
    loss: str = "l1"  # A weighted sum of named terms, such as "l1 + 0.1*ssim".
    rms_share: float = number(0.0, 0, 1)  # In this last share of the steps, RMS error replaces the term l1.
    contrastive: float = number(0.0, 0)  # The weight of the losses that a network puts on itself.
    contrastive_from: float = number(0.0, 0, 1)  # The share of the steps that go without it.
    rematerialise: bool = False
    scan: bool = True
    init_from: str = ""
    teacher: str = ""  # A model whose results are learned in place of the truth.
    validations: int = number(20, 1)
    log_every: int = number(50, 1)
    checkpoint_seconds: float = number(120.0, 0)


@dataclasses.dataclass(frozen=True, kw_only=True)
class AtgConfig:
    """Two phases after the main one. Their lengths are shares of train.steps."""

    share: float = number(0.0, 0, 100)  # 0 leaves both out.
    localiser_share: float = number(0.02, 0, 100)
    learning_rate: float = number(1e-5, 0)


@dataclasses.dataclass(frozen=True, kw_only=True)
class Config:
    """The settings of one training run."""

    scale: int = number(4, SCALES[0], SCALES[-1])
    model: ModelConfig = ModelConfig()
    data: DataConfig = DataConfig()
    augment: AugmentConfig = AugmentConfig()
    optimizer: OptimizerConfig = OptimizerConfig()
    train: TrainConfig = TrainConfig()
    atg: AtgConfig = AtgConfig()

    def flat(self) -> dict[str, Any]:
        """Every setting under its dotted name."""
        return _flatten(self.nested())

    def nested(self) -> dict[str, Any]:
        settings = dataclasses.asdict(self)
        settings["model"] |= settings["model"].pop("own")
        return settings

    @classmethod
    def from_dict(cls, settings: Mapping[str, Any] | ConfigDict) -> "Config":
        """A checked config from nested or dotted settings. Those left out take their defaults."""
        given = _flatten(settings)
        name = given["model.name"] = str(given.get("model.name", ModelConfig.name)).strip().lower()
        declared = settings_with(name)
        for key, value in given.items():
            others = (network_settings(other) for other in _PAPERS_NETWORKS if key not in declared)
            if not any(key in other and other[key].default == _hashable(value) for other in others):
                setting(key, name)
        config = cls.unchecked({key: each.checked(key, given.get(key, each.default)) for key, each in declared.items()})
        _check_together(config)
        return config

    @classmethod
    def unchecked(cls, settings: Mapping[str, Any]) -> "Config":
        """A config as a file holds it. Checking it would import its network, and so JAX."""
        groups: dict[str, dict[str, Any]] = {"": {}, "model": {}}
        for name, value in _flatten(settings).items():
            if name not in SETTINGS and not name.startswith("model."):
                raise InputError(f"{name} is not a setting; upgrade jsr.")
            group, _, key = name.rpartition(".")
            groups.setdefault(group, {})[key] = _hashable(value)
        model, top = groups["model"], groups.pop("")
        model["own"] = tuple((key, model.pop(key)) for key in list(model) if f"model.{key}" not in SETTINGS)
        return cls(**top, **{group: type(getattr(cls, group))(**values) for group, values in groups.items()})

    def replace(self, settings: Mapping[str, Any]) -> "Config":
        """A checked copy with some settings changed: `config.replace({"train.steps": 600})`."""
        return Config.from_dict(with_changes(self.flat(), settings))

    def module_fields(self) -> dict[str, Any]:
        """The values with which the network's Flax module is made."""
        fields, flat = {field.name for field in dataclasses.fields(NETWORKS[self.model.name])}, self.flat()
        return dict(self.model.own) | {field: flat[name] for field, name in GIVEN_FIELDS.items() if field in fields}


SETTINGS = declared_by(Config)  # Those that all networks share.
for _group in dataclasses.fields(Config)[1:]:
    SETTINGS |= declared_by(_group.type, f"{_group.name}.")


def network_settings(network: str) -> dict[str, Setting]:
    not_settings = {f"model.{field}" for field in (*GIVEN_FIELDS, "dtype", "name", "parent")}
    return {name: each for name, each in declared_by(NETWORKS[network], "model.").items() if name not in not_settings}


def settings_with(network: str) -> dict[str, Setting]:
    return SETTINGS | network_settings(network)


def setting(name: str, network: str) -> Setting:
    """The declaration of a dotted setting, in a config of this network."""
    if name in (declared := settings_with(network)):
        return declared[name]
    if owners := [other for other in NETWORKS.known() if name in network_settings(other)]:
        raise InputError(f"{name} applies only to model.name={' or '.join(owners)}, and this is {network}.")
    same_key = [known for known in declared if known.split(".")[-1] == name.split(".")[-1]]
    hint = f" Did you mean {same_key[0]}?" if same_key else did_you_mean(name, declared)
    raise InputError(f"{name} is not a setting{f' of {network}' * name.startswith('model.')}.{hint}")


def with_changes(settings: Mapping[str, Any] | ConfigDict, changes: Mapping[str, Any]) -> dict[str, Any]:
    """Dotted settings. Another network takes over only those of its own that had been changed from their defaults."""
    flat, changes = _flatten(settings), _flatten(changes)
    before = str(flat.get("model.name", ModelConfig.name)).strip().lower()
    if (after := str(changes.get("model.name", before)).strip().lower()) != before:
        kept = network_settings(after)
        for name, declared in network_settings(before).items():
            if name not in kept or flat.get(name) == declared.default:
                flat.pop(name, None)
    return flat | changes


def check_degradation(degradation: Degradation, scale: int) -> None:
    if degradation == "bd" and scale != 3:
        raise InputError(f"The bd degradation is defined at scale 3, and the scale is {scale}.")


def _check_together(config: Config) -> None:
    fields, flat, data = config.module_fields(), config.flat(), config.data
    for field in ("rematerialise", "scan"):
        if field not in fields and flat[name := GIVEN_FIELDS[field]] != SETTINGS[name].default:
            raise InputError(f"{name} applies only to a network with the field `{field}`, unlike {config.model.name}.")
    with from_users_code(f"The network {config.model.name}"):
        NETWORKS[config.model.name](**fields)  # A module may check its fields as it is made.
    check_degradation(data.degradation, config.scale)
    if data.val_lr and not data.val:
        raise InputError("data.val_lr is set but data.val is not; give the folder of its HR partners.")
    if data.train_lr and data.train == SYNTHETIC:
        raise InputError("data.train_lr is set but data.train is not; give the folder of its HR partners.")
    if not data.train:
        raise InputError(f"data.train is empty; give a folder, or {SYNTHETIC}.")


class _ModelSection(ConfigDict):
    """`c.model` in a config file. It holds only what has been set, since the network may yet change."""

    def __getitem__(self, key: str) -> Any:
        if (
            key != "name"
            and key not in self.keys()
            and f"model.{key}" in (own := network_settings(self["name"].lower()))
        ):
            return own[f"model.{key}"].default
        return super().__getitem__(key)

    def __setitem__(self, key: str, value: Any) -> None:
        if key == "name" and "name" in self.keys():
            kept = with_changes({"model": self.to_dict()}, {"model.name": value})
            for left_behind in [each for each in self.keys() if f"model.{each}" not in kept]:
                del self[left_behind]
        super().__setitem__(key, value)


def base() -> ConfigDict:
    """The defaults for a config file to change. A misspelt field is an error."""
    settings = ConfigDict(Config().nested())
    settings.model = _ModelSection(settings.model.to_dict())
    settings.lock().model.unlock()
    return settings


def _flatten(settings: Mapping[str, Any] | ConfigDict, prefix: str = "") -> dict[str, Any]:
    flat: dict[str, Any] = {}
    for key, value in settings.items():
        flat |= _flatten(value, f"{prefix}{key}.") if isinstance(value, Mapping | ConfigDict) else {prefix + key: value}
    return flat


def _hashable(value: Any) -> Any:
    return tuple(value) if isinstance(value, list) else value
