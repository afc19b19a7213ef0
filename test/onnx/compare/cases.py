"""For each operator, a function that draws its inputs and attributes."""

import functools

import numpy as np
from onnx import helper, numpy_helper

ALL = {}
rng = np.random.default_rng()
F, D, H, I, L, B = np.float32, np.float64, np.float16, np.int32, np.int64, np.bool_
SIGNED = (F, F, D, H, I, L, np.int8, np.int16)
NUMBERS = SIGNED + (np.uint8,)


class Case:
    def __init__(self, *inputs, outputs=1, opset=22, by_reference=False, by_both=False, **attributes):
        self.inputs, self.outputs, self.opset = list(inputs), outputs, opset
        self.by_reference, self.by_both = by_reference, by_both
        self.attributes = {name: value for name, value in attributes.items() if value is not None}
        while self.inputs and self.inputs[-1] is None:
            self.inputs.pop()


def seed(number):
    global rng
    rng = np.random.default_rng(number)


def case(names):
    def register(draw):
        for name in names.split():
            ALL[name] = functools.partial(draw, name) if draw.__code__.co_argcount else draw

    return register


def between(low, high):
    return int(rng.integers(low, high + 1))


def chance(p=0.5):
    return rng.random() < p


def pick(*choices):
    return choices[between(0, len(choices) - 1)]


def maybe(value):
    return value if chance() else None


def flag():
    return between(0, 1)


def several(count, low, high):
    return [between(low, high) for _ in range(count)]


def longs(values):
    return np.array(values, L)


def shape(least=0, most=4, empty=False):
    sizes = several(between(least, most), 1, 4)
    if sizes and empty and chance(0.15):
        sizes[between(0, len(sizes) - 1)] = 0
    return sizes


def tensor(sizes, dtype=F):
    if dtype == B:
        return np.array(rng.random(sizes) < 0.5)
    if np.issubdtype(dtype, np.integer):
        return np.array(rng.integers(0 if dtype == np.uint8 else -9, 10, sizes), dtype)
    return np.array(rng.standard_normal(sizes), dtype)


def anything(least=0, most=4, empty=True):
    return tensor(shape(least, most, empty), pick(*NUMBERS, B))


def odd(x):
    """With ties, and numbers that are not finite."""
    special = rng.choice([0, 0.5, 1.5, -2.5, np.inf, -np.inf, np.nan], x.shape)
    return np.where(rng.random(x.shape) < 0.3, special, x).astype(x.dtype)


def broadcasting(sizes):
    return [size if chance(0.7) else 1 for size in sizes[between(0, len(sizes)) :]]


def axis(rank):
    return between(-rank, rank - 1)


def axes(rank, least=1):
    return [int(d) - rank * flag() for d in rng.permutation(rank)[: between(least, rank)]]


def indices(sizes, size):
    return np.array(rng.integers(-size, size, sizes), L)


def number():
    return float(rng.uniform(0.1, 2))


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
case("BitShift")(lambda: Case(*(x % 8 for x in operands(np.uint8)), direction=pick("LEFT", "RIGHT")))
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


@case(" ".join("Reduce" + name for name in "L1 L2 LogSum LogSumExp Max Mean Min Prod Sum SumSquare".split()))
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


case("Trilu")(lambda: Case(tensor(shape(2, 4, True), pick(F, L)), maybe(tensor([], L)), upper=flag()))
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


# Layers


@case("MatMul")
def _():
    batch, (n, k, m), dtype = shape(0, 2), several(3, 1, 4), pick(F, F, D, L)
    x, y = ([k] if chance(0.2) else broadcasting(batch) + s for s in ([n, k], [k, m]))
    return Case(tensor(x, dtype), tensor(y, dtype))


@case("Gemm")
def _():
    (n, k, m), a, b = several(3, 1, 4), flag(), flag()
    x, y = tensor([k, n] if a else [n, k]), tensor([m, k] if b else [k, m])
    c = maybe(tensor(broadcasting([n, m])))
    return Case(x, y, c, transA=a, transB=b, alpha=maybe(number()), beta=maybe(number()))


@case("Einsum")
def _():
    equation = pick("bij, bjk -> bik", "ij->ji", "...ii ->...i", "i,i", "ij->i", "ij,jk,kl")
    terms = equation.replace("...", "z").replace(" ", "").split("->")[0].split(",")
    return Case(*(tensor([3] * len(term), D) for term in terms), equation=equation)


def windows(count, dilates=True):
    how = dict(strides=maybe(several(count, 1, 3)), dilations=maybe(several(count, 1, 2)))
    how["auto_pad"] = pick(None, None, None, "VALID", "SAME_UPPER", "SAME_LOWER")
    if how["auto_pad"] is None:
        how["pads"] = maybe(pick(several(2 * count, 0, 2), several(count, 0, 2) * 2))
    if not dilates or how["auto_pad"]:
        how["dilations"] = None
    return how


def convolution(dtype=F):
    count, groups = between(1, 3), between(1, 2)
    x = tensor([between(1, 2), 2 * groups] + several(count, 5, 8), dtype)
    return x, tensor([2 * groups, 2] + several(count, 1, 3), dtype), dict(windows(count), group=groups)


@case("Conv")
def _():
    x, w, how = convolution()
    return Case(x, w, maybe(tensor([len(w)])), **how)


@case("ConvTranspose")
def _():
    x, w, how = convolution()
    strides = how["strides"] or [1] * (x.ndim - 2)
    if how["auto_pad"] in (None, "VALID"):
        how["output_padding"] = maybe([between(0, stride - 1) for stride in strides])
    if how["auto_pad"] is None and chance(0.3):
        how.update(pads=None, output_shape=[n * s - flag() for n, s in zip(x.shape[2:], strides)])
    elif how["auto_pad"] and any(k < s for k, s in zip(w.shape[2:], strides)):
        how["auto_pad"] = None  # The runtime would give less than the size that is specified.
    return Case(x, w, maybe(tensor([len(w)])), **how)


@case("AveragePool LpPool MaxPool")
def _(op):
    count = between(1, 3)
    x, how = tensor([2, 2] + several(count, 7, 9)), windows(count)
    how.update(kernel_shape=several(count, 3, 4), ceil_mode=0 if how["auto_pad"] else flag())
    if op == "MaxPool":
        return Case(x, outputs=between(1, 2), storage_order=flag(), **how)
    if op == "LpPool":
        return Case(x, p=between(1, 3), **how)
    return Case(x, count_include_pad=flag(), **how)


@case("MaxUnpool")
def _():
    at = longs(rng.permutation(48)[:12]).reshape(1, 2, 2, 3)
    return Case(tensor(at.shape), at, kernel_shape=[2, 2], strides=[2, 2])


@case("BatchNormalization")
def _():
    x, trains = tensor([3] + shape(1, 3)), flag()
    scale, bias, mean, variance = (tensor([x.shape[1]]) for _ in range(4))
    how = dict(training_mode=trains, outputs=1 + 2 * trains, epsilon=maybe(0.01), momentum=0.7)
    return Case(x, scale, bias, mean, abs(variance), **how)


@case("InstanceNormalization GroupNormalization")
def _(op):
    x, groups = tensor([2, 6, 3] + shape(0, 2)), pick(1, 2, 3) if "Group" in op else None
    return Case(x, tensor([6]), tensor([6]), num_groups=groups, epsilon=maybe(0.01))


@case("LayerNormalization RMSNormalization")
def _(op):
    x = tensor(shape(0, 3) + [5])
    along = axis(x.ndim)
    sizes = pick(x.shape[along:], x.shape[along:], [5])
    if op == "RMSNormalization":
        return Case(x, tensor(sizes), axis=along, epsilon=maybe(0.1), opset=23)
    return Case(x, tensor(sizes), maybe(tensor(sizes)), axis=along, outputs=pick(1, 3))


case("LpNormalization")(lambda: Case(tensor(shape(2, 3)), axis=axis(2), p=between(1, 2)))
case("MeanVarianceNormalization")(lambda: Case(tensor([3, 2, 3, 4]), axes=pick(None, [1, 2, 3])))
case("LRN")(lambda: Case(tensor([2, 6, 3, 2]), size=pick(1, 3, 5), alpha=number(), bias=number()))


@case("Resize")
def _():
    x, mode = tensor([1, 2] + several(2, 4, 7)), pick("nearest", "linear", "cubic")
    transform = pick(
        *"half_pixel half_pixel_symmetric pytorch_half_pixel align_corners asymmetric".split(),
        "tf_crop_and_resize",
    )
    how = dict(mode=mode, coordinate_transformation_mode=transform, axes=pick([2, 3], [3, 2]))
    how["by_both"] = True  # Each stumbles at some places that are whole but for rounding.
    roi = np.array([0.21, 0.13, 0.83, 1.31], F) if "crop" in transform else None
    if mode == "nearest":
        how["nearest_mode"] = pick("round_prefer_floor", "round_prefer_ceil", "floor", "ceil")
    else:
        how.update(antialias=flag(), exclude_outside=flag(), cubic_coeff_a=pick(None, -0.5))
    if chance():
        scales = np.array([pick(0.625, 0.75, 1, 1.5, 2) for _ in range(2)], F)
        return Case(x, roi, scales, extrapolation_value=9.0, **how)
    how["keep_aspect_ratio_policy"] = pick(None, "not_larger", "not_smaller")
    return Case(x, roi, None, longs(several(2, 4, 11)), **how)


@case("Upsample")
def _():
    scales = np.array([1, 1, between(1, 3), 2], F)
    return Case(tensor(shape(4, 4)), scales, mode=pick("nearest", "linear"), opset=9)


@case("GridSample")
def _():
    count = between(2, 3)
    x, grid = tensor([2, 2] + several(count, 2, 5)), tensor([2] + shape(count, count) + [count])
    how = dict(mode=pick("linear", "nearest", "cubic" if count == 2 else None), align_corners=flag())
    return Case(x, grid, padding_mode=pick("zeros", "border", "reflection"), **how)


@case("AffineGrid")
def _():
    count = between(2, 3)
    sizes = longs([2, 1] + several(count, 2, 4))
    return Case(tensor([2, count, count + 1]), sizes, align_corners=flag())


@case("GRU LSTM RNN")
def _(op):
    gates, usual = {"RNN": (1, 1), "GRU": (3, 2), "LSTM": (4, 3)}[op]
    direction = pick("forward", "reverse", "bidirectional")
    ways, (length, batch, size, units) = 1 + (direction == "bidirectional"), several(4, 1, 4)
    x, how = tensor([length, batch, size]), dict(direction=direction, hidden_size=units)
    inputs = [x, tensor([ways, gates * units, size]), tensor([ways, gates * units, units])]
    inputs.append(maybe(tensor([ways, 2 * gates * units])))
    inputs.append(np.array(several(batch, 0, length), I) if chance(0.3) else None)
    inputs.append(maybe(tensor([ways, batch, units])))
    if chance(0.2):
        names = [pick("Tanh", "Sigmoid", "Softsign") for _ in range(usual * ways)]
        how.update(activations=names, clip=maybe(0.7))
    if op == "GRU":
        how["linear_before_reset"] = flag()
    if op == "LSTM":
        inputs += [maybe(tensor([ways, batch, units])), pick(None, None, tensor([ways, 3 * units]))]
        how["input_forget"] = int(chance(0.2))
    if op != "RNN" and direction == "forward" and chance(0.3):
        inputs = [x.swapaxes(0, 1)] + inputs[1:4]
        return Case(*inputs, layout=1, hidden_size=units, by_reference=True)
    return Case(*inputs, outputs=3 if op == "LSTM" else 2, **how)


@case("Attention")
def _():
    (batch, queries, keys, past), shared = several(4, 1, 3), between(1, 2)
    heads, past = shared * between(1, 2), past * flag()
    q, k = tensor([batch, heads, queries, 4]), tensor([batch, shared, keys, 4])
    inputs, how = [q, k, tensor([batch, shared, keys, 5])], dict(is_causal=flag(), opset=24)
    if chance():
        inputs = [x.swapaxes(1, 2).reshape(batch, x.shape[2], -1) for x in inputs]
        how.update(q_num_heads=heads, kv_num_heads=shared)
    # The reference mishandles a causal mask of bools, and scores that are wanted before a softcap.
    dtype, stage = pick(F, F if how["is_causal"] else B), between(0, 3)
    mask = tensor(pick([], [batch, 1], [batch, heads]) + [queries, keys + past], dtype)
    mask[..., 0] = 1
    inputs.append(maybe(mask))
    inputs += [tensor([batch, shared, past, width]) for width in (4, 5) if past]
    if not past and chance(0.2):
        inputs += [None, None, longs(several(batch, 1, keys))]
    how.update(scale=maybe(number()), softcap=maybe(2.0) if stage else None, by_reference=True)
    return Case(*inputs, outputs=pick(1, 3, 4), qk_matmul_output_mode=stage, **how)


@case("RotaryEmbedding")
def _():
    turned, ids = pick(4, 8), maybe(longs(rng.integers(0, 9, [2, 3])))
    cos, sin = (tensor(([2, 3] if ids is None else [9]) + [turned // 2]) for _ in "cs")
    x, heads = pick((tensor([2, 2, 3, 8]), None), (tensor([2, 3, 16]), 2))
    how = dict(num_heads=heads, interleaved=flag(), rotary_embedding_dim=turned % 8, opset=23)
    return Case(x, cos, sin, ids, **how)


@case("NegativeLogLikelihoodLoss SoftmaxCrossEntropyLoss")
def _(op):
    rest = shape(0, 3)
    labels, ignored = longs(rng.integers(0, 4, [5] + rest)), pick(None, 1, -1, 10)
    labels.flat[:2] = 0, 2 if ignored is None else ignored
    how = dict(reduction=pick("none", "mean", "sum"), ignore_index=ignored)
    outputs = between(1, 2) if op.startswith("Softmax") else 1
    return Case(tensor([5, 4] + rest), labels, maybe(abs(tensor([4]))), outputs=outputs, **how)


# Quantisation


@case("DequantizeLinear QuantizeLinear")
def _(op):
    sizes, dtype, block = shape(1, 3), pick(np.uint8, np.int8, np.int16), pick(0, 0, 2)
    along = axis(len(sizes))
    each = pick([], [sizes[along]])
    if block:
        each = [-(-n // block) if d == along % len(sizes) else n for d, n in enumerate(sizes)]
    x = tensor(sizes) * 30 if op == "QuantizeLinear" else tensor(sizes, dtype)
    scale = np.array(abs(tensor(each)) + 0.05, F)
    return Case(x, scale, maybe(tensor(each, dtype)), axis=along, block_size=block)


case("DynamicQuantizeLinear")(lambda: Case(tensor(shape(1)) + F(pick(0, 5, -5)), outputs=3))


@case("ConvInteger MatMulInteger QLinearConv QLinearMatMul")
def _(op):
    U = np.uint8
    x, w, how = convolution(U) if "Conv" in op else (tensor([2, 3, 4], U), tensor([4, 5], U), {})
    each = pick([], [len(w) if "Conv" in op else 5]) if op != "ConvInteger" else []
    if "Integer" in op:
        return Case(x, w, maybe(tensor([], U)), maybe(tensor(each, U)), **how)
    scales = [np.array(abs(tensor(sizes)) + 0.1, F) for sizes in ([], each, [])]
    inputs = [x, scales[0], tensor([], U), w, scales[1], np.full(each, 3, U), scales[2], U(100)]
    return Case(*inputs, maybe(tensor([len(w)], I)) if "Conv" in op else None, **how)
