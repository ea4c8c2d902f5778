"""CUDA graphs. A small network takes longer to launch than to run, and a graph launches at once."""

import threading
from collections.abc import Callable, Hashable, Iterator
from dataclasses import fields, is_dataclass, replace
from typing import Any
from weakref import WeakKeyDictionary

import torch
from torch import Tensor, nn

from splatdepth.ops.dispatch import has_kernels

_MOST_GRAPHS = 6  # of a model. Each holds on to the memory of a whole pass.
_MOST_PIXELS, _LONGEST_SIDE = 500_000, 2048  # past which launching is the smaller part
_lock = threading.Lock()
_graphs: WeakKeyDictionary[nn.Module, dict[Hashable, "_Graph | None"]] = WeakKeyDictionary()


def _mapped(function: Callable[[Tensor], Tensor], value: Any) -> Any:
    if is_dataclass(value) and not isinstance(value, type):
        parts = {part.name: _mapped(function, getattr(value, part.name)) for part in fields(value)}
        return replace(value, **parts)
    if isinstance(value, tuple | list):
        return type(value)(_mapped(function, part) for part in value)
    return function(value) if isinstance(value, Tensor) else value


def _leaves(value: Any) -> Iterator[Any]:
    if is_dataclass(value):
        value = [getattr(value, part.name) for part in fields(value)]
    if isinstance(value, tuple | list):
        yield from (leaf for part in value for leaf in _leaves(part))
    else:
        yield value


class _Graph:
    def __init__(self, function: Callable[..., Any], inputs: tuple[Any, ...]) -> None:
        self.inputs, self.graph = _mapped(Tensor.clone, inputs), torch.cuda.CUDAGraph()
        self.finished = torch.cuda.Event()
        with torch.cuda.graph(self.graph, capture_error_mode="thread_local"):
            self.outputs = function(*self.inputs)

    def __call__(self, inputs: tuple[Any, ...]) -> Any:
        self.finished.wait()  # the last caller may have used another stream
        for kept, given in zip(_leaves(self.inputs), _leaves(inputs), strict=True):
            if isinstance(kept, Tensor):
                kept.copy_(given)
        self.graph.replay()
        outputs = _mapped(Tensor.clone, self.outputs)
        self.finished.record()
        return outputs


def allow_graphs(model: nn.Module) -> None:
    """Only for a model that no caller holds: a graph would miss new hooks and swapped parts."""
    _graphs[model] = {}


def graphed[Result](model: nn.Module, function: Callable[..., Result], *inputs: Any) -> Result:
    """`function(*inputs)`, a part of the model whose first input is maps, and which never waits.

    It becomes a graph the second time that it meets the same sizes, so one pass pays nothing.
    """
    maps = inputs[0]
    small = maps[:, 0].numel() <= _MOST_PIXELS and max(maps.shape) <= _LONGEST_SIDE
    on_gpu = maps.is_cuda and torch.cuda.is_initialized() and has_kernels(maps)
    if not (small and on_gpu and model in _graphs) or torch.is_grad_enabled():
        return function(*inputs)
    sizes = ((x.shape, x.dtype) if isinstance(x, Tensor) else x for x in _leaves(inputs))
    key = getattr(function, "__qualname__", None), *sizes  # a method would keep its model alive
    with _lock, torch.cuda.device_of(maps):
        graphs = _graphs[model]
        graph = (graphs.pop(key) or _Graph(function, inputs)) if key in graphs else None
        result = graph(inputs) if graph else function(*inputs)
        graphs[key] = graph
        if len(graphs) > _MOST_GRAPHS:
            del graphs[next(iter(graphs))]
        return result
