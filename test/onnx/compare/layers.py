"""The inputs and attributes of the operators that are layers."""

import numpy as np
from draws import *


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
    return (
        x,
        tensor([2 * groups, 2] + several(count, 1, 3), dtype),
        dict(windows(count), group=groups),
    )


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
    how = dict(
        mode=pick("linear", "nearest", "cubic" if count == 2 else None), align_corners=flag()
    )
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


@case("Col2Im")
def _():
    count = between(2, 3)
    image, block, strides = several(count, 4, 6), several(count, 1, 2), several(count, 1, 3)
    pads, dilations = several(2 * count, 0, 2), several(count, 1, 2)
    rooms = np.add(image, pads[:count]) + pads[count:] - (np.array(block) - 1) * dilations - 1
    x = tensor([2, 2 * np.prod(block), np.prod(rooms // strides + 1)])
    how = dict(strides=strides, pads=pads, dilations=dilations, by_reference=count == 3)
    return Case(x, longs(image), longs(block), **how)


@case("TensorScatter")
def _():
    mode, count = pick("linear", "circular"), between(1, 2)
    starts = maybe(longs(several(2, 0, 7 if mode == "circular" else 2)))
    return Case(tensor([2, 2, 4, 2]), tensor([2, 2, count, 2]), starts, mode=mode, opset=24)


# Boxes and signals


@case("NonMaxSuppression")
def _():
    (batch, classes, count), centred = several(2, 1, 2) + [between(1, 12)], flag()
    boxes, scores = abs(tensor([batch, count, 4])), tensor([batch, classes, count])
    limits = longs([between(0, 6)]), np.array([pick(0, 0.1, 0.4)], F), maybe(tensor([1]))
    return Case(boxes, scores, *limits, center_point_box=centred)


@case("RoiAlign")
def _():
    corners = tensor([between(1, 3), 2]) * 2 + 2
    rois = np.concatenate([corners, corners + abs(tensor(corners.shape)) * 4], 1)
    how = dict(output_height=between(1, 3), output_width=2, sampling_ratio=between(0, 2))
    how.update(spatial_scale=pick(None, 0.5), mode=pick("avg", "max"), opset=pick(10, 16))
    return Case(tensor([2, 1, 5, 6]), rois, longs(several(len(rois), 0, 1)), **how)


case("BlackmanWindow HammingWindow HannWindow")(lambda: Case(longs(between(2, 9)), periodic=flag()))


@case("STFT")
def _():
    length, parts = between(3, 8), between(1, 2)
    x, window = tensor([between(1, 2), between(8, 14), parts]), maybe(tensor([length]))
    how = dict(onesided=flag() if parts == 1 else 0, opset=17, by_reference=parts == 2)
    return Case(x, longs(between(1, 3)), window, longs(length), **how)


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
