"""Eight float32 values as one Numba value, with the usual arithmetic.

Our inner loops run over a few pixels or channels, too few for the compiler to vectorise by
itself. LLVM maps these vectors onto whatever registers the CPU has. Offsets count elements of a
C-contiguous float32 array and are not checked.
"""

import operator
from collections.abc import Callable
from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic, models, overload, register_model

LANES = 8
_VECTOR = ir.VectorType(ir.FloatType(), LANES)
_INT = ir.IntType(32)

Lanes = Any  # exists only inside compiled code


class _LanesType(types.Type):
    pass


_lanes = _LanesType("float32x8")


@register_model(_LanesType)
class _LanesModel(models.PrimitiveModel):
    def __init__(self, manager: Any, numba_type: Any) -> None:
        super().__init__(manager, numba_type, _VECTOR)


def _shuffle(builder: Any, vector: Any, order: list[int]) -> Any:
    return builder.shuffle_vector(vector, vector, ir.Constant(ir.VectorType(_INT, LANES), order))


def _vectors(context: Any, builder: Any, signature: Any, values: Any) -> Any:
    """The arguments of a call, with each scalar repeated in every lane."""
    for value, kind in zip(values, signature.args, strict=True):
        if kind == _lanes:
            yield value
        else:
            scalar = context.cast(builder, value, kind, types.float32)
            first = builder.insert_element(ir.Constant(_VECTOR, None), scalar, _INT(0))
            yield _shuffle(builder, first, [0] * LANES)


def _address(context: Any, builder: Any, signature: Any, values: Any) -> Any:
    data = context.make_array(signature.args[0])(context, builder, values[0]).data
    return builder.bitcast(builder.gep(data, [values[1]]), _VECTOR.as_pointer())


@intrinsic
def broadcast(typing: Any, value: Any) -> Any:
    """The same number in every lane."""
    return _lanes(value), lambda *call: next(_vectors(*call))


@intrinsic
def lane_numbers(typing: Any) -> Any:
    """0, 1, ... 7."""
    return _lanes(), lambda *call: ir.Constant(_VECTOR, [float(i) for i in range(LANES)])


@intrinsic
def load(typing: Any, array: Any, offset: Any) -> Any:
    """Eight consecutive elements."""

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        return builder.load(_address(context, builder, signature, values), align=4)

    return _lanes(array, types.intp), emit


@intrinsic
def store(typing: Any, array: Any, offset: Any, value: Any) -> Any:
    """Overwrite eight consecutive elements."""

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> None:
        builder.store(values[2], _address(context, builder, signature, values), align=4)

    return types.void(array, types.intp, _lanes), emit


@intrinsic
def total(typing: Any, value: Any) -> Any:
    """The sum of the lanes."""

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        vector = values[0]
        for step in (4, 2, 1):
            partner = _shuffle(builder, vector, [i ^ step for i in range(LANES)])
            vector = builder.fadd(vector, partner)
        return builder.extract_element(vector, _INT(0))

    return types.float32(_lanes), emit


@intrinsic
def if_less(typing: Any, left: Any, right: Any, then: Any, otherwise: Any) -> Any:
    """`then if left < right else otherwise`, lane by lane."""

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        left, right, then, otherwise = _vectors(context, builder, signature, values)
        return builder.select(builder.fcmp_ordered("<", left, right), then, otherwise)

    return _lanes(left, right, then, otherwise), emit


@intrinsic
def prefetch(typing: Any, array: Any, offset: Any) -> Any:
    """Start bringing an element into the cache."""

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> None:
        address = builder.bitcast(_address(context, builder, signature, values), cgutils.voidptr_t)
        kind = ir.FunctionType(ir.VoidType(), [cgutils.voidptr_t, _INT, _INT, _INT])
        function = cgutils.get_or_insert_function(builder.module, kind, "llvm.prefetch.p0")
        builder.call(function, [address, _INT(0), _INT(3), _INT(1)])

    return types.void(array, types.intp), emit


def _define(instruction: str, *operators: Callable[..., Any]) -> None:
    @intrinsic
    def apply(typing: Any, left: Any, right: Any) -> Any:
        def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
            operands = _vectors(context, builder, signature, values)
            return getattr(builder, instruction)(*operands, flags=("contract",))

        return _lanes(left, right), emit

    def choose(left: Any, right: Any) -> Any:
        def implementation(left: Any, right: Any) -> Any:
            return apply(left, right)

        return implementation if _lanes in (left, right) else None

    for function in operators:
        overload(function)(choose)


_define("fadd", operator.add, operator.iadd)
_define("fsub", operator.sub, operator.isub)
_define("fmul", operator.mul, operator.imul)
_define("fdiv", operator.truediv)
