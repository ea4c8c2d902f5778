"""Eight or sixteen float32 values as one Numba value, with the usual arithmetic.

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
from numba.extending import intrinsic, lower_builtin, models, register_model, type_callable

LANES, WIDE = 8, 16
_INT = ir.IntType(32)

Lanes = Any  # exists only inside compiled code


class _LanesType(types.Type):
    def __init__(self, width: int) -> None:
        self.width = width
        super().__init__(f"float32x{width}")


@register_model(_LanesType)
class _LanesModel(models.PrimitiveModel):
    def __init__(self, manager: Any, kind: _LanesType) -> None:
        super().__init__(manager, kind, ir.VectorType(ir.FloatType(), kind.width))


def _among(*kinds: Any) -> Any:
    """The type of the lanes among some arguments, if there are any."""
    return next((kind for kind in kinds if isinstance(kind, _LanesType)), None)


def _shuffle(builder: Any, first: Any, second: Any, order: Any) -> Any:
    mask = ir.Constant(ir.VectorType(_INT, len(order)), list(order))
    return builder.shuffle_vector(first, second, mask)


def _vectors(context: Any, builder: Any, signature: Any, values: Any) -> Any:
    """The arguments of a call, with each scalar repeated in every lane."""
    lanes = _among(signature.return_type, *signature.args)
    for value, kind in zip(values, signature.args, strict=True):
        if kind == lanes:
            yield value
        else:
            empty = ir.Constant(context.get_value_type(lanes), None)
            scalar = context.cast(builder, value, kind, types.float32)
            first = builder.insert_element(empty, scalar, _INT(0))
            yield _shuffle(builder, first, first, [0] * lanes.width)


def _element(context: Any, builder: Any, signature: Any, values: Any) -> Any:
    data = context.make_array(signature.args[0])(context, builder, values[0]).data
    return builder.gep(data, [values[1]])


def _call(builder: Any, name: str, result: Any, *arguments: Any) -> Any:
    kind = ir.FunctionType(result, [argument.type for argument in arguments])
    return builder.call(cgutils.get_or_insert_function(builder.module, kind, name), arguments)


def _makers(lanes: _LanesType) -> tuple[Any, Any]:
    @intrinsic
    def broadcast(typing: Any, value: Any) -> Any:
        """The same number in every lane."""
        return lanes(value), lambda *call: next(_vectors(*call))

    @intrinsic
    def load(typing: Any, array: Any, offset: Any) -> Any:
        """Consecutive elements."""

        def emit(context: Any, builder: Any, *call: Any) -> Any:
            pointer = context.get_value_type(lanes).as_pointer()
            return builder.load(
                builder.bitcast(_element(context, builder, *call), pointer), align=4
            )

        return lanes(array, types.intp), emit

    return broadcast, load


broadcast, load = _makers(_LanesType(LANES))
broadcast_wide, load_wide = _makers(_LanesType(WIDE))


@intrinsic
def store(typing: Any, array: Any, offset: Any, value: Any) -> Any:
    """Overwrite consecutive elements."""

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> None:
        address = _element(context, builder, signature, values)
        builder.store(values[2], builder.bitcast(address, values[2].type.as_pointer()), align=4)

    return types.void(array, types.intp, value), emit


@intrinsic
def gather(typing: Any, array: Any, offset: Any, stride: Any) -> Any:
    """Sixteen elements that lie `stride` apart."""

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        vector = ir.Constant(context.get_value_type(signature.return_type), None)
        address = _element(context, builder, signature, values)
        for lane in range(WIDE):
            vector = builder.insert_element(vector, builder.load(address), _INT(lane))
            address = builder.gep(address, [values[2]])
        return vector

    return _LanesType(WIDE)(array, types.intp, types.intp), emit


@intrinsic
def scatter(typing: Any, array: Any, offset: Any, stride: Any, value: Any) -> Any:
    """Overwrite elements that lie `stride` apart."""

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> None:
        address = _element(context, builder, signature, values)
        for lane in range(value.width):
            builder.store(builder.extract_element(values[3], _INT(lane)), address)
            address = builder.gep(address, [values[2]])

    return types.void(array, types.intp, types.intp, value), emit


@intrinsic
def pick(typing: Any, value: Any, places: Any) -> Any:
    """Lane k gets the lane of `value` whose number is in lane k of `places`."""

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        picked, numbers = values[0], builder.fptosi(values[1], ir.VectorType(_INT, value.width))
        for lane in map(_INT, range(value.width)):
            element = builder.extract_element(values[0], builder.extract_element(numbers, lane))
            picked = builder.insert_element(picked, element, lane)
        return picked

    return value(value, places), emit


@intrinsic
def total(typing: Any, value: Any) -> Any:
    """The sum of the lanes."""

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        vector, step = values[0], value.width
        while step := step // 2:
            partner = _shuffle(builder, vector, vector, [i ^ step for i in range(value.width)])
            vector = builder.fadd(vector, partner)
        return builder.extract_element(vector, _INT(0))

    return types.float32(value), emit


@intrinsic
def totals(typing: Any, group: Any) -> Any:
    """Lane k holds the sum of the kth of a tuple's values. Far cheaper than a `total` of each."""

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        vectors, width = cgutils.unpack_tuple(builder, values[0]), group.dtype.width
        for _ in range(width.bit_length() - 1):
            vectors += [ir.Constant(vectors[0].type, None)] * (len(vectors) % 2)
            vectors = [
                builder.fadd(
                    *(_shuffle(builder, *pair, range(odd, 2 * width, 2)) for odd in (0, 1))
                )
                for pair in zip(vectors[::2], vectors[1::2], strict=True)
            ]
        return vectors[0]

    return group.dtype(group), emit


@intrinsic
def if_less(typing: Any, left: Any, right: Any, then: Any, otherwise: Any) -> Any:
    """`then if left < right else otherwise`, lane by lane."""

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        left, right, then, otherwise = _vectors(context, builder, signature, values)
        return builder.select(builder.fcmp_ordered("<", left, right), then, otherwise)

    return _among(left, right, then, otherwise)(left, right, then, otherwise), emit


@intrinsic
def any_less(typing: Any, left: Any, right: Any) -> Any:
    """Whether `left < right` in some lane."""

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        less = builder.fcmp_ordered("<", *_vectors(context, builder, signature, values))
        bits = builder.bitcast(less, ir.IntType(less.type.count))
        return builder.icmp_unsigned("!=", bits, bits.type(0))

    return types.boolean(left, right), emit


@intrinsic
def root(typing: Any, value: Any) -> Any:
    """The square root."""

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        return _call(builder, f"llvm.sqrt.v{value.width}f32", values[0].type, values[0])

    return value(value), emit


@intrinsic
def bit_runs(typing: Any, starts: Any, stops: Any) -> Any:
    """Eight bytes as one number. Byte k has the bits from int(starts[k]) to before int(stops[k]).

    Both must lie between 0 and 8.
    """

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        whole = ir.VectorType(_INT, LANES)
        low, high = (builder.shl(whole([255] * LANES), builder.fptosi(x, whole)) for x in values)
        runs = builder.trunc(
            builder.and_(low, builder.not_(high)), ir.VectorType(ir.IntType(8), LANES)
        )
        return builder.bitcast(runs, ir.IntType(64))

    return types.int64(starts, stops), emit


@intrinsic
def lowest_bit(typing: Any, bits: Any) -> Any:
    """The place of the lowest bit that is set."""

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        return builder.cttz(values[0], cgutils.true_bit)

    return types.int64(types.int64), emit


@intrinsic
def prefetch(typing: Any, array: Any, offset: Any) -> Any:
    """Start bringing an element into the cache."""

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> None:
        address = builder.bitcast(_element(context, builder, signature, values), cgutils.voidptr_t)
        _call(builder, "llvm.prefetch.p0", ir.VoidType(), address, _INT(0), _INT(3), _INT(1))

    return types.void(array, types.intp), emit


def _define(instruction: str, *operators: Callable[..., Any]) -> None:
    """At Numba's lowest level. Its `overload` would compile a function for each pair of types."""

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        operands = _vectors(context, builder, signature, values)
        return getattr(builder, instruction)(*operands, flags=("contract",))

    for function in operators:
        type_callable(function)(lambda context: lambda left, right: _among(left, right))
        for pair in (
            (_LanesType, _LanesType),
            (_LanesType, types.Number),
            (types.Number, _LanesType),
        ):
            lower_builtin(function, *pair)(emit)


_define("fadd", operator.add, operator.iadd)
_define("fsub", operator.sub, operator.isub)
_define("fmul", operator.mul, operator.imul)
_define("fdiv", operator.truediv)
