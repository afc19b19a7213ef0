/* The ops that the passes of the graph compiler rewrite to. Each gives the result of several plain
 * ops in fewer passes over memory, on every device. They are exported for the specs alone. */
#pragma once

#include "TH/convolution.h"
#include "core/backend.h"

/* Not from engine/op.h, which is C alone: the cases of the CUDA back end read this header as C++.
 */
struct THOp;

/* ---- Channels-last (copy.c) ----
 *
 * Convolution and the gradient of its input, batch and group normalisation, pooling, their
 * gradients, pointwise ops and TH_cat keep this layout (see TH_isChannelsLast). TH_contiguous is
 * the way back. TH_cast, TH_catPadded and TH_paired give contiguous results, as Torch7 does.
 *
 * On the CPU it is the faster layout with packed weights, and the slower for training. */

/* x in that layout and in the type `dtype`: x itself if it is so already, or else a copy. */
TH_API THTensor *TH_channelsLast(THScope *s, THTensor *x, THDtype dtype);

/* ---- Group normalisation (groupnorm.c) ---- */

/* TH_silu of TH_groupNorm. */
TH_API THTensor *TH_groupNormSilu(THScope *s, THTensor *x, int64_t groups, THTensor *weight,
                                  THTensor *bias, double epsilon);

/* ---- Products with an epilogue (epilogue.c) ----
 *
 * These compute activation(product + bias + residual). The bias is a vector, and the residual has
 * the shape of the result. Those two may be NULL, and so may the activation. */

/* Whether the derivative of an activation reads only its result: the identity, relu, hardTanh,
 * tanh, sigmoid, and leakyRelu with a positive slope. With any other, a call that has a gradient is
 * lowered. */
bool TH_derivesFromResult(const THActivation *activation);

/* The product is TH_convolution's. */
TH_API THTensor *TH_fusedConvolution(THScope *s, THTensor *x, THTensor *weight, THTensor *bias,
                                     THTensor *residual, const THConvolution *how,
                                     const THActivation *activation);

/* The product is TH_linear's. */
TH_API THTensor *TH_fusedLinear(THScope *s, THTensor *x, THTensor *weight, THTensor *bias,
                                THTensor *residual, const THActivation *activation);

/* A weight in the order in which this processor's kernels read it: an opaque vector that serves for
 * inputs of any size and is never to be saved. `how` is NULL for the weight of a linear layer. If
 * the back end gains nothing by packing, this returns `weight` itself. */
TH_API THTensor *TH_packWeight(THScope *s, THTensor *weight, const THConvolution *how);

/* The same two products from what TH_packWeight returned for a weight of the shape `weightShape`.
 * They have no derivative. The convolution is meant for a channels-last x, and converts others. */
TH_API THTensor *TH_packedConvolution(THScope *s, THTensor *x, THTensor *packed,
                                      const THShape *weightShape, THTensor *bias,
                                      THTensor *residual, const THConvolution *how,
                                      const THActivation *activation);
TH_API THTensor *TH_packedLinear(THScope *s, THTensor *x, THTensor *packed,
                                 const THShape *weightShape, THTensor *bias, THTensor *residual,
                                 const THActivation *activation);

/* ---- Pointwise programs (program.c, pointwise.c) ---- */

/* The row that a call of `op` applies, with its numbers. It is TH_NO_ROW for any other op. */
THActivation TH_rowOf(const struct THOp *op, const void *attrs);

/* How many tensors a row takes, if it maps floating tensors to one of their type. Otherwise 0, and
 * it can be neither an activation nor a step of a program. */
int TH_floatingOperands(THRow row);

/* The function of a row, by number. Operands that it does not take are NULL. */
THTensor *TH_applyRow(THScope *s, THRow row, THTensor *const in[3], double a, double b);

/* Runs a program on floating tensors of one type, which broadcast. Every result has the shape that
 * they all broadcast to, and the layout of the first dense input of that shape. They are put in
 * `results`, and the first is returned. */
TH_API THTensor *TH_program(THScope *s, const THProgram *program, THTensor **inputs,
                            THTensor **results);
