"""The inputs and attributes of the operators on tensors."""

import numpy as np
from draws import *
from onnx import helper, numpy_helper

# Pointwise


@case("Acos Acosh Asin Asinh Atan Atanh Ceil Cos Cosh Exp Floor IsNaN Log Reciprocal Round")
def _():
    return Case(odd(tensor(shape(empty=True))))


@case("Erf HardSwish Mish Sigmoid Sin Sinh Softplus Softsign Sqrt Tan Tanh")
def _():
    return Case(tensor(shape(empty=True), pick(F, F, H)) * 3)


@case("Abs Neg Relu Sign")
def _():
    return Case(tensor(shape(empty=True), pick(*SIGNED)))


@case("Celu Elu HardSigmoid LeakyRelu Selu Shrink Swish ThresholdedRelu")
def _(op):
    names = {"HardSigmoid": "alpha beta", "Selu": "alpha gamma", "Shrink": "bias lambd"}
    attributes = {name: maybe(number()) for name in names.get(op, "alpha").split()}
    return Case(tensor(shape(1)), opset=24, **attributes)


case("Gelu")(lambda: Case(tensor(shape()), approximate=pick(None, "none", "tanh")))
case("IsInf")(lambda: Case(odd(tensor(shape())), detect_negative=flag(), detect_positive=flag()))
case("Not")(lambda: Case(tensor(shape(), B)))
case("BitwiseNot")(lambda: Case(tensor(shape(), pick(I, L, np.uint8))))


def operands(dtype, count=2):
    sizes = shape(empty=True)
    return [tensor(broadcasting(sizes), dtype) for _ in range(count)]


case("Add Equal Greater GreaterOrEqual Less LessOrEqual Mul Sub")(
    lambda: Case(*operands(pick(*NUMBERS)))
)
case("And Or Xor")(lambda: Case(*operands(B)))
case("BitwiseAnd BitwiseOr BitwiseXor")(lambda: Case(*operands(pick(I, L, np.uint8))))
case("BitShift")(
    lambda: Case(*(x % 8 for x in operands(np.uint8)), direction=pick("LEFT", "RIGHT"))
)
case("Max Min")(lambda: Case(*operands(pick(F, D, I, L), between(1, 3))))
case("Mean Sum")(lambda: Case(*operands(F, between(1, 3))))


@case("Div Mod")
def _(op):
    x, y = operands(pick(*NUMBERS))
    fmod = flag() if x.dtype.kind != "f" else 1
    return Case(x, np.where(y == 0, 3, y).astype(y.dtype), fmod=fmod if op == "Mod" else None)


@case("Pow")
def _():
    x, y = operands(F)
    return Case(np.array(abs(x) * 3, pick(F, D, I, L)), np.array(abs(y) * 2, pick(F, D, I, L)))


@case("PRelu")
def _():
    x = tensor(shape(1))
    return Case(x, tensor(broadcasting(x.shape)))


@case("Where")
def _():
    mask, x, y = operands(pick(F, D, L), 3)
    return Case(mask > 0, x, y)


@case("Clip")
def _():
    x = tensor(shape(), pick(F, D, L, np.int8))
    if x.dtype == F and chance():
        return Case(x, opset=9, min=-number(), max=maybe(number()))
    return Case(x, maybe(tensor([], x.dtype)), maybe(tensor([], x.dtype)))


@case("Cast CastLike")
def _(op):
    x = np.array(abs(tensor(shape()) * 3), pick(*NUMBERS, B))
    if op == "CastLike":
        return Case(x, tensor([1], pick(*SIGNED)))
    return Case(x, to=helper.np_dtype_to_tensor_dtype(np.dtype(pick(*NUMBERS, B))))


# Reductions

REDUCED = "L1 L2 LogSum LogSumExp Max Mean Min Prod Sum SumSquare".split()


@case("Reduce" + " Reduce".join(REDUCED))
def _(op):
    dtype = pick(F, D, I) if "Log" not in op else F
    x = tensor(shape(empty=op != "ReduceMean" and dtype == F), dtype)
    x = np.array(abs(x) if op == "ReduceLogSum" else x.clip(-1, 2) if "Prod" in op else x, dtype)
    along, keep = maybe(axes(x.ndim, 0)), flag()
    if chance(0.3) and x.size:
        return Case(x, opset=11, axes=along or None, keepdims=keep)
    along = None if along is None else longs(along)
    return Case(x, along, keepdims=keep, noop_with_empty_axes=flag(), by_reference=x.size == 0)


@case("ArgMax ArgMin")
def _():
    x = tensor(shape(1), pick(F, I))
    return Case(x, axis=axis(x.ndim), keepdims=flag(), select_last_index=flag())


@case("TopK")
def _():
    x = tensor(shape(1), pick(F, L))
    along = axis(x.ndim)
    return Case(x, longs([between(0, x.shape[along])]), outputs=2, axis=along, largest=flag())


@case("Hardmax LogSoftmax Softmax")
def _():
    x = tensor(shape(2))
    return Case(x, axis=maybe(axis(x.ndim)), opset=pick(11, 13))


@case("CumProd CumSum")
def _():
    x = tensor(shape(1), pick(F, D, L))
    return Case(x, longs(axis(x.ndim)), exclusive=flag(), reverse=flag(), opset=26)


case("GlobalAveragePool GlobalMaxPool")(lambda: Case(tensor(shape(3, 5))))
case("GlobalLpPool")(lambda: Case(tensor(shape(3, 5)), p=between(1, 3), opset=18))

# Shapes

case("Identity Size NonZero")(lambda: Case(tensor(shape(1, empty=True), pick(F, L, B))))
case("Shape")(lambda: Case(anything(), start=maybe(between(-6, 6)), end=maybe(between(-6, 6))))


@case("Reshape")
def _():
    x = anything(1)
    sizes = [int(size) for size in rng.permutation(x.shape)] + [1] * flag()
    if x.size:
        sizes[between(0, len(sizes) - 1)] = -1
        sizes[0] = 0 if sizes[0] == x.shape[0] else sizes[0]
    return Case(x, longs(sizes), allowzero=int(x.size == 0))


@case("Flatten")
def _():
    x = anything(1)
    return Case(x, axis=between(-x.ndim, x.ndim))


@case("Squeeze Unsqueeze")
def _(op):
    x = anything()
    along = axes(x.ndim + 2, 2)[:2]
    if op == "Squeeze":
        x, along = np.expand_dims(x, along), maybe(along)
    return Case(x, opset=11, axes=along) if chance() else Case(x, along and longs(along))


@case("Transpose")
def _():
    x = anything(1)
    return Case(x, perm=maybe(rng.permutation(x.ndim).tolist()))


@case("Expand")
def _():
    sizes = shape(empty=True)
    return Case(tensor(broadcasting(sizes)), longs(broadcasting(sizes)))


@case("Tile")
def _():
    x = tensor(shape(1), pick(F, L))
    return Case(x, longs(several(x.ndim, 0, 3)))


@case("Concat")
def _():
    x = anything(1)
    along = axis(x.ndim)
    return Case(*(x.repeat(n, along) for n in several(between(1, 3), 0, 2)), axis=along)


@case("Split")
def _():
    sizes, lengths = shape(1), several(between(1, 3), 0, 4)
    along, count = axis(len(sizes)), len(lengths)
    sizes[along] = sum(lengths)
    return pick(
        Case(tensor(sizes), longs(lengths), outputs=count, axis=along),
        Case(tensor(sizes), outputs=count, axis=along, num_outputs=count),
        Case(tensor(sizes), outputs=count, axis=along, split=lengths, opset=11),
    )


@case("Slice")
def _():
    x = anything(1)
    along = axes(x.ndim)
    starts, ends = (longs([pick(*several(5, -6, 6), -(2**63)) for _ in along]) for _ in "se")
    steps = longs([pick(1, 1, 2, 3, -1, -2) for _ in along])
    ends[(steps > 0) & (ends < -3)] = 2**63 - 1
    return Case(x, starts, ends, longs(along), maybe(steps))


@case("Pad")
def _():
    x, mode = tensor(shape(1), pick(F, I)), pick("constant", "reflect", "edge", "wrap")
    along = maybe(axes(x.ndim))
    pads = longs(several(2 * len(along or x.shape), -1 if mode == "constant" else 0, 5))
    value = maybe(tensor([], x.dtype))
    return Case(x, pads, value, along and longs(along), mode=mode, by_reference=mode != "constant")


@case("CenterCropPad")
def _():
    x = tensor(shape(1))
    along = maybe(axes(x.ndim))
    return Case(x, longs(several(len(along or x.shape), 1, 6)), axes=along)


@case("DepthToSpace SpaceToDepth")
def _(op):
    block, mode = between(1, 3), pick("DCR", "CRD") if op == "DepthToSpace" else None
    return Case(tensor([2, 2 * block**2, block, 2 * block]), blocksize=block, mode=mode)


case("Trilu")(
    lambda: Case(tensor(shape(2, 4, True), pick(F, L)), maybe(tensor([], L)), upper=flag())
)
case("EyeLike")(lambda: Case(tensor(shape(2, 2)), k=between(-3, 3), dtype=pick(None, 7, 11)))


@case("ConstantOfShape")
def _():
    value = maybe(numpy_helper.from_array(tensor([1], pick(*NUMBERS, B))))
    return Case(longs(shape(empty=True)), value=value)


@case("Range")
def _():
    dtype = pick(F, D, I, L)
    return Case(tensor([], dtype), tensor([], dtype), np.array(pick(1, 2.5, -1.25, -3), dtype))


@case("OneHot")
def _():
    sizes = shape(1, 3)
    return Case(indices(sizes, 6), longs(4), tensor([2]), axis=axis(len(sizes) + 1))


case("Dropout")(lambda: Case(tensor(shape()), maybe(F(0.3)), outputs=between(1, 2)))

# Indexing


@case("Gather")
def _():
    x = anything(1, empty=False)
    along = axis(x.ndim)
    return Case(x, indices(shape(0, 2, True), x.shape[along]).astype(pick(I, L)), axis=along)


REDUCTIONS = ("none", "add", "mul", "max", "min")


@case("GatherElements ScatterElements")
def _(op):
    x = tensor(shape(1), pick(F, L))
    along, sizes = axis(x.ndim), [between(1, size) for size in x.shape]
    sizes[along] = between(1, 6)
    at = indices(sizes, x.shape[along])
    if op == "GatherElements":
        return Case(x, at, axis=along)
    return Case(x, at, tensor(sizes, x.dtype), axis=along, reduction=pick(*REDUCTIONS))


@case("GatherND ScatterND")
def _(op):
    x = tensor(shape(1))
    batch = between(0, x.ndim - 1) if op == "GatherND" else 0
    depth, outer = between(1, x.ndim - batch), list(x.shape[:batch]) + shape(0, 2)
    at = np.stack([indices(outer, size) for size in x.shape[batch : batch + depth]], -1)
    if op == "GatherND":
        return Case(x, at, batch_dims=batch)
    return Case(x, at, tensor(outer + list(x.shape[depth:])), reduction=pick(*REDUCTIONS))


@case("ReverseSequence")
def _():
    x, time = tensor(shape(2)), flag()
    lengths = longs(several(x.shape[1 - time], 1, x.shape[time]))
    return Case(x, lengths, time_axis=time, batch_axis=1 - time)


@case("Compress")
def _():
    x = tensor(shape(1))
    along = maybe(axis(x.ndim))
    return Case(x, tensor([between(1, x.shape[along or 0])], B), axis=along)


@case("Unique")
def _():
    x = tensor(shape(1, 3), L) % 2 if chance() else tensor(shape(1, 2), L).astype(F)
    return Case(x, outputs=4, axis=maybe(axis(x.ndim)), sorted=flag())
