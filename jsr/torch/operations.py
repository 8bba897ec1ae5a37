"""JAX's primitive operations in PyTorch. Each takes the primitive's inputs, and the settings that it names."""

import math
import string
from collections.abc import Callable, Sequence
from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor

DTYPES = {name: getattr(torch, name) for name in ("float32", "float16", "bfloat16", "int32", "int64", "bool")}

type Sizes = list[int]


def _flat(padding: Sequence[Sequence[int]]) -> list[int]:
    return [side for sides in reversed(padding) for side in sides[:2]]


def _convolve(
    x: Tensor,
    kernel: Tensor,
    *,
    window_strides: Sizes,
    padding: Sequence[Sizes],
    lhs_dilation: Sizes,
    rhs_dilation: Sizes,
    dimension_numbers: Sequence[Sizes],
    feature_group_count: int,
) -> Tensor:
    x, kernel = x.permute(dimension_numbers[0]), kernel.permute(dimension_numbers[1])
    rank, options = x.dim() - 2, {"dilation": rhs_dilation, "groups": feature_group_count}
    if max(lhs_dilation) > 1:  # A transposed convolution.
        kernel = kernel.flip(list(range(2, x.dim()))).unflatten(0, (feature_group_count, -1)).transpose(1, 2)
        y = getattr(F, f"conv_transpose{rank}d")(x, kernel.flatten(0, 1), stride=lhs_dilation, **options)
        full = [(size - 1) * step for size, step in zip(kernel.shape[3:], rhs_dilation, strict=True)]
        y = F.pad(y, _flat([(low - each, high - each) for (low, high), each in zip(padding, full, strict=True)]))
        y = y[tuple(slice(None, None, step) for step in (1, 1, *window_strides))]
    elif all(type(low) is type(high) is int and low == high >= 0 for low, high in padding):
        y = getattr(F, f"conv{rank}d")(x, kernel, None, window_strides, [low for low, _ in padding], **options)
    else:
        y = getattr(F, f"conv{rank}d")(F.pad(x, _flat(padding)), kernel, None, window_strides, **options)
    return y.movedim(list(range(y.dim())), list(dimension_numbers[2]))


def _pooling(pool: Callable[[Tensor, Sizes, Sizes], Tensor], outside: float) -> Callable[..., Tensor]:
    def over_windows(x: Tensor, *, window_dimensions: Sizes, window_strides: Sizes, padding: Any) -> Tensor:
        x = F.pad(x.permute(0, 3, 1, 2), _flat(padding[1:3]), value=outside)
        return pool(x, window_dimensions[1:3], window_strides[1:3]).permute(0, 2, 3, 1)

    return over_windows


def _dot(a: Tensor, b: Tensor, *, dimension_numbers: Any) -> Tensor:
    (summed_a, summed_b), (batch_a, batch_b) = dimension_numbers
    left, right = list(string.ascii_lowercase[: a.dim()]), list(string.ascii_uppercase[: b.dim()])
    for i, j in zip([*summed_a, *batch_a], [*summed_b, *batch_b], strict=True):
        right[j] = left[i]
    result = [left[i] for i in batch_a] + [x for x in left if x not in right] + [x for x in right if x not in left]
    return torch.einsum(f"{''.join(left)},{''.join(right)}->{''.join(result)}", a, b)


def _sum(x: Tensor, *, axes: Sizes) -> Tensor:
    for axis in sorted(axes, reverse=True):  # One at a time: ONNX Runtime's sum over a whole frame loses digits.
        x = x.sum(axis)
    return x


def _broadcast(x: Tensor, *, shape: Sizes, broadcast_dimensions: Sizes) -> Tensor:
    return x[tuple(slice(None) if axis in broadcast_dimensions else None for axis in range(len(shape)))].expand(shape)


def _squeeze(x: Tensor, *, dimensions: Sizes) -> Tensor:
    return x.squeeze(dimensions) if dimensions else x


def _slice(x: Tensor, *, start_indices: Sizes, limit_indices: Sizes, strides: Sizes | None) -> Tensor:
    return x[tuple(slice(*each) for each in zip(start_indices, limit_indices, strides or [1] * x.dim(), strict=True))]


def _dynamic_slice(x: Tensor, *starts: Tensor | None, slice_sizes: Sizes) -> Tensor:
    for axis, (start, size) in enumerate(zip(starts, slice_sizes, strict=True)):
        if start is not None:
            last = torch.full((), x.shape[axis] - size, device=x.device)
            x = x.index_select(axis, torch.arange(size, device=x.device) + start.long().clamp_min(0).minimum(last))
    return x


def _gather(x: Tensor, indices: Tensor, *, dimension_numbers: Any, slice_sizes: Sizes) -> Tensor:
    """One slice, or the elements that an array of indices picks."""
    offset_axes, collapsed, indexed = dimension_numbers[:3]
    if indices.dim() == 1:
        starts = [indices[indexed.index(axis)] if axis in indexed else None for axis in range(x.dim())]
        return _squeeze(_dynamic_slice(x, *starts, slice_sizes=slice_sizes), dimensions=collapsed)
    picked = x.movedim(indexed, list(range(len(indexed))))[indices.long().unbind(-1)]
    return picked.movedim(list(range(indices.dim() - 1, picked.dim())), offset_axes)


def _iota(*, shape: Sizes, dimension: int, dtype: str, device: torch.device) -> Tensor:
    steps = torch.arange(shape[dimension], dtype=DTYPES[dtype], device=device)
    return _broadcast(steps, shape=shape, broadcast_dimensions=[dimension])


def _pad(x: Tensor, value: Tensor, *, padding_config: Any) -> Tensor:
    return torch.where(F.pad(torch.ones_like(x), _flat(padding_config)) > 0, F.pad(x, _flat(padding_config)), value)


def _same(*inputs: Tensor) -> Sequence[Tensor]:
    return inputs


_NAMESAKES = "add sub mul neg abs sign exp log tanh sqrt rsqrt erf square pow sin cos floor ceil eq ne lt le gt ge"

OPERATIONS: dict[str, Callable[..., Any]] = {
    **{name: getattr(torch, name) for name in _NAMESAKES.split()},
    "div": lambda a, b: torch.div(a, b, rounding_mode=None if a.is_floating_point() else "trunc"),
    "rem": torch.fmod,
    "max": torch.maximum,
    "min": torch.minimum,
    "clamp": lambda low, x, high: x.maximum(low).minimum(high),
    "logistic": torch.sigmoid,
    "sinpi": lambda x: (x * math.pi).sin(),
    "cospi": lambda x: (x * math.pi).cos(),
    "log1p": torch.log1p,
    "expm1": torch.expm1,
    "erfc": lambda x: 1 - x.erf(),
    "integer_pow": lambda x, *, y: x**y,
    "and": torch.bitwise_and,
    "or": torch.bitwise_or,
    "not": torch.bitwise_not,
    "is_finite": torch.isfinite,
    "select_n": lambda which, otherwise, then: torch.where(which.bool(), then, otherwise),
    "convert_element_type": lambda x, *, new_dtype: x.to(DTYPES[new_dtype]),
    "stop_gradient": lambda x: x.detach(),
    "optimization_barrier": _same,
    "copy": _same,
    "number": lambda *, value, dtype, device: torch.full((), value, dtype=DTYPES[dtype], device=device),
    "dim_as_value": lambda *, dim, device: torch.full((), dim, dtype=torch.int32, device=device),
    "iota": _iota,
    "reshape": lambda x, *, new_sizes: x.reshape(new_sizes),
    "squeeze": _squeeze,
    "transpose": lambda x, *, permutation: x.permute(permutation),
    "broadcast_in_dim": _broadcast,
    "tile": lambda x, *, reps: x.repeat(reps),
    "rev": lambda x, *, dimensions: x.flip(dimensions),
    "concatenate": lambda *parts, dimension: torch.cat(parts, dimension),
    "stack": lambda *parts, axis: torch.stack(parts, axis),
    "unstack": lambda x, *, axis: x.unbind(axis),
    "split": lambda x, *, sizes, axis: x.split(sizes, axis),
    "slice": _slice,
    "dynamic_slice": _dynamic_slice,
    "gather": _gather,
    "pad": _pad,
    "reduce_sum": _sum,
    "reduce_max": lambda x, *, axes: x.amax(axes) if axes else x,
    "reduce_min": lambda x, *, axes: x.amin(axes) if axes else x,
    "reduce_window_sum": _pooling(lambda x, size, stride: F.avg_pool2d(x, size, stride) * math.prod(size), 0),
    "reduce_window_max": _pooling(F.max_pool2d, -3e38),
    "dot_general": _dot,
    "conv_general_dilated": _convolve,
}
