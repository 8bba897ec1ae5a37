"""A Flax module as a flat list of operations with free batch, height and width, which `jsr.torch` can run."""

import ast
import inspect
import itertools
from collections.abc import Sequence
from typing import Any

import jax
import numpy as np
from jax.extend import core

from jsr import models
from jsr.config import Config
from jsr.errors import InputError, from_users_code
from jsr.torch.operations import DTYPES, OPERATIONS

_CALLS = ("jit", "pjit", "closed_call", "custom_jvp_call", "custom_vjp_call", "remat2", "checkpoint")
_LEAST_SIDE = 8  # So that tracing can decide whether a window or a reflection fits.


def trace(config: Config) -> tuple[dict[str, Any], dict[str, np.ndarray]]:
    """The graph, as JSON can hold it, and the values of its constants."""
    module, shapes, multiple = models.build(config), models.weight_shapes(config), models.size_multiple(config)
    least = [f"{side} >= {-(-_LEAST_SIDE // multiple)}" for side in "hw"]
    for side, margin in itertools.product("hw", range(1, _LEAST_SIDE)):  # What circular padding asks.
        least += [f"mod({margin}, {multiple}*{side}) == {margin}", f"floordiv({margin}, {multiple}*{side}) == 0"]
    size = jax.export.symbolic_shape(f"b, {multiple}*h, {multiple}*w, {config.model.channels}", constraints=least)
    weights = {name: jax.ShapeDtypeStruct(shape, np.float32) for name, shape in shapes.items()}
    with from_users_code(f"{config.model.name} cannot be traced with a free batch, height and width"):
        traced = jax.make_jaxpr(lambda weights, lr: models.apply(module, models.variables(weights), lr))
        program = traced(weights, jax.ShapeDtypeStruct(size, np.float32))
    graph = _Graph()
    graph.add("copy", graph.inline(program, [*(f"weight {name}" for name in sorted(shapes)), "image"]), {})
    if graph.unknown:
        raise InputError(f"{config.model.name} cannot be exported: it uses {', '.join(sorted(graph.unknown))}.")
    described = {
        "multiple": multiple,
        "weights": {name: (shape, models.is_trained(name)) for name, shape in shapes.items()},
        "constants": {name: (array.shape, array.dtype.name) for name, array in graph.constants.items()},
        "steps": graph.steps,
    }
    return described, graph.constants


class _Graph:
    def __init__(self) -> None:
        self.steps: list[tuple[str, Sequence[str], list[str], dict[str, Any]]] = []
        self.constants: dict[str, np.ndarray] = {}
        self.unknown: set[str] = set()
        self._names = map(str, itertools.count())

    def add(self, operation: str, inputs: Sequence[str], settings: dict[str, Any], count: int = 1) -> list[str]:
        outputs = list(itertools.islice(self._names, count))
        self.steps.append((operation, inputs, outputs, settings))
        return outputs

    def constant(self, value: Any) -> str:
        array = np.asarray(value, jax.typeof(value).dtype)
        if array.dtype.name not in DTYPES:
            self.unknown.add(f"values of type {array.dtype.name}")
        if not array.ndim:
            return self.add("number", [], {"value": array.item(), "dtype": array.dtype.name})[0]
        self.constants[name := f"constant_{next(self._names)}"] = array
        return name

    def inline(self, program: Any, inputs: Sequence[str]) -> list[str]:
        """Adds a program's steps, with its calls and loops written out, and returns the names of its results."""
        constants, program = getattr(program, "consts", ()), getattr(program, "jaxpr", program)
        names = dict(zip([*program.constvars, *program.invars], [*map(self.constant, constants), *inputs], strict=True))

        def read(variables: Sequence[Any]) -> list[str]:
            return [self.constant(each.val) if isinstance(each, core.Literal) else names[each] for each in variables]

        for step in program.eqns:
            names.update(zip(step.outvars, self._step(step, read(step.invars)), strict=True))
        return read(program.outvars)

    def _step(self, step: Any, inputs: list[str]) -> list[str]:
        operation, params = step.primitive.name, step.params
        if operation in _CALLS:
            return self.inline(params.get("jaxpr") or params["call_jaxpr"], inputs)
        if operation == "scan" and isinstance(params["length"], int):
            return self._unrolled(step, inputs)
        if operation not in OPERATIONS or not _is_usual(step):
            self.unknown.add(f"{'an unusual form of' if operation in OPERATIONS else 'the operation'} {operation}")
            return [""] * len(step.outvars)
        return self.add(
            operation, inputs, {key: _plain(params[key]) for key in _settings_of(operation)}, len(step.outvars)
        )

    def _unrolled(self, step: Any, inputs: list[str]) -> list[str]:
        body, length = step.params["jaxpr"], step.params["length"]
        # A loop's stacked inputs and outputs have one more axis than its body's, and come last.
        held = sum(outer.aval.ndim == inner.aval.ndim for outer, inner in zip(step.invars, body.invars, strict=True))
        carried = sum(
            outer.aval.ndim == inner.aval.ndim for outer, inner in zip(step.outvars, body.outvars, strict=True)
        )
        fixed, carry = inputs[: held - carried], inputs[held - carried : held]
        layers, results = [self.add("unstack", [name], {"axis": 0}, length) for name in inputs[held:]], {}
        for index in sorted(range(length), reverse=step.params["reverse"]):
            outputs = self.inline(body, [*fixed, *carry, *(each[index] for each in layers)])
            carry, results[index] = outputs[:carried], outputs[carried:]
        stacks = zip(*(results[index] for index in range(length)), strict=True)
        return [*carry, *(self.add("stack", parts, {"axis": 0})[0] for parts in stacks)]


def _settings_of(operation: str) -> list[str]:
    if not inspect.isfunction(function := OPERATIONS[operation]):
        return []
    parameters = inspect.signature(function).parameters.values()
    return [each.name for each in parameters if each.kind is each.KEYWORD_ONLY and each.name != "device"]


def _is_usual(step: Any) -> bool:
    """Whether the settings that the operation's PyTorch form leaves out are at their defaults."""
    params = step.params
    match step.primitive.name:
        case "reshape":
            return params["dimensions"] is None
        case "select_n":
            return len(step.invars) == 3
        case "pad":
            return not any(between for _, _, between in params["padding_config"])
        case "conv_general_dilated":
            return params["batch_group_count"] == 1
        case "convert_element_type":
            return params["new_dtype"].name in DTYPES
        case "reduce_window_sum" | "reduce_window_max":
            window, dilations = params["window_dimensions"], {*params["base_dilation"], *params["window_dilation"]}
            return len(window) == 4 and window[::3] == params["window_strides"][::3] == (1, 1) and dilations == {1}
        case "gather":
            axes, (x, indices) = params["dimension_numbers"], (each.aval for each in step.invars)
            whole = [
                size == x.shape[i] for i, size in enumerate(params["slice_sizes"]) if i not in axes.start_index_map
            ]
            picks = indices.ndim == 1 or sorted(axes.start_index_map) == list(axes.collapsed_slice_dims)
            return all(whole) and picks and not axes.operand_batching_dims
    return True


def _plain(value: Any) -> Any:
    if isinstance(value, tuple | list):
        return [_plain(each) for each in value]
    if jax.export.is_symbolic_dim(value):
        return _arithmetic(ast.parse(str(value).replace("^", "**"), mode="eval").body)
    return value.name if isinstance(value, np.dtype) else value.item() if isinstance(value, np.generic) else value


def _arithmetic(node: ast.expr) -> Any:
    match node:
        case ast.Name(name):
            return {"of": name}
        case ast.BinOp(left, operator, right):
            return {type(operator).__name__: [_arithmetic(left), _arithmetic(right)]}
        case ast.UnaryOp(ast.USub(), operand):
            return {"Sub": [0, _arithmetic(operand)]}
        case ast.Call(ast.Name(name), operands):
            return {name: list(map(_arithmetic, operands))}
    return ast.literal_eval(node)
