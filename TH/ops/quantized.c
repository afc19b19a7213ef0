#include "TH/quantized.h"

#include "TH/index.h"
#include "TH/matmul.h"
#include "ops/linear.h"

#define SPECIALISED static inline
#include "formulas/quantized.h"

TH_ATTRS(Quantize, int bits;);
TH_ATTRS(Quantized, int64_t rows, columns;);

static THShape tilesOf(const Quantized *size, int64_t each) {
  return *TH_SHAPE(TH_ceilDiv(size->rows, TH_PANEL), TH_ceilDiv(size->columns, TH_BLOCK), each);
}

static bool isLaidOut(const THTensor *x, THDtype dtype, THShape shape) {
  return x->dtype == dtype && TH_sameShape(&x->shape, &shape) && TH_isContiguous(x);
}

/* Checks the two tensors of a matrix, which are in[0] and in[1]. */
static bool checkMatrix(THTensor *const *in, const Quantized *size) {
  int bits = in[0]->dim == 3 && in[0]->size[2] == TH_tileBytes(4) ? 4 : 8;
  bool isSound = TH_min(size->rows, size->columns) > 0 &&
                 TH_max(size->rows, size->columns) <= INT32_MAX &&
                 isLaidOut(in[0], TH_BYTE, tilesOf(size, TH_tileBytes(bits))) &&
                 isLaidOut(in[1], TH_BFLOAT16, tilesOf(size, TH_PANEL));
  return isSound ||
         TH_fail("%s and %s are not the codes and the scales of a matrix of %" PRId64 "x%" PRId64,
                 TH_describe(in[0]), TH_describe(in[1]), size->rows, size->columns);
}

static THQuantized matrixOf(THTensor *const *in, const Quantized *size) {
  return (THQuantized){in[0], in[1], size->rows, size->columns,
                       in[0]->size[2] == TH_tileBytes(4) ? 4 : 8};
}

/* An autocast would take the scales for an operand, and convert them. */
static THTensor *applyAsGiven(THScope *s, THCall *c) {
  THAutocast *autocast = TH_setAutocast(s, NULL);
  THTensor *result = TH_applyCall(s, c);
  TH_setAutocast(s, autocast);
  return result;
}

/* Beside codes of 8 bits, the digits of a double would be wasted. */
static THTensor *asFloats(THScope *s, THTensor *x) {
  return x && x->dtype == TH_DOUBLE ? TH_cast(s, x, TH_FLOAT) : x;
}

static bool checkFloats(const THTensor *x) {
  return TH_computedType(x->dtype) == TH_FLOAT || TH_fail("not defined for %s", TH_describeType(x));
}

/* ---- To codes ---- */

static bool quantizeShape(const THCall *c) {
  const THTensor *weight = c->in[0];
  int bits = ((const Quantize *)c->attrs)->bits;
  if (bits != 4 && bits != 8) return TH_fail("a weight can have 8 or 4 bits, not %d", bits);
  if (weight->dim != 2 || TH_count(weight) == 0)
    return TH_fail("expected a matrix with elements, got %s", TH_describe(weight));
  Quantized size = {weight->size[0], weight->size[1]};
  THShape codes = tilesOf(&size, TH_tileBytes(bits)), scales = tilesOf(&size, TH_PANEL);
  return checkFloats(weight) && TH_declare(c->out[0], TH_BYTE, &codes) &&
         TH_declare(c->out[1], TH_BFLOAT16, &scales);
}

static bool quantizeRun(const THCall *c) {
  const THTensor *weight = c->in[0];
  THQuantized out = matrixOf(c->out, &(Quantized){weight->size[0], weight->size[1]});
  return TH_kernels(weight)->quantize(&out, weight);
}

static const THOp quantizeOp = {
    "quantize",        &QuantizeType,          TH_OP_CONSTANT,    .kernel = TH_KERNEL(quantize),
    .extraOutputs = 1, .shape = quantizeShape, .run = quantizeRun};
TH_REGISTER(quantizeOp, 1);

/* It is done once, so the CPU does it for every device. */
THTensor *TH_quantize(THScope *s, THTensor *weight, int bits, THTensor **scales) {
  *scales = NULL;
  if (TH_failed()) return NULL;
  THCall call =
      TH_CALL(&quantizeOp, &(Quantize){bits}, asFloats(s, TH_toDevice(s, weight, TH_CPU)));
  if (!applyAsGiven(s, &call)) return NULL;
  *scales = TH_toDevice(s, call.out[1], weight->device);
  return TH_toDevice(s, call.out[0], weight->device);
}

/* ---- From codes ---- */

enum { CHOSEN = 2 };

static bool dequantizeShape(const THCall *c) {
  const Quantized *size = c->attrs;
  const THTensor *chosen = c->in[CHOSEN];
  if (chosen && (chosen->dtype != TH_LONG || chosen->dim != 1))
    return TH_fail("rows are named by a vector of longs, not by %s", TH_describe(chosen));
  return checkMatrix(c->in, size) &&
         TH_declare(c->out[0], TH_FLOAT,
                    TH_SHAPE(chosen ? chosen->size[0] : size->rows, size->columns));
}

static bool dequantizeRun(const THCall *c) {
  THQuantized weight = matrixOf(c->in, c->attrs);
  return TH_kernels(c->out[0])->dequantize(c->out[0], &weight, c->in[CHOSEN]);
}

static const THOp dequantizeOp = {"dequantize",
                                  &QuantizedType,
                                  TH_OP_CONSTANT,
                                  .optional = TH_IN(CHOSEN),
                                  .contiguous = TH_IN(0) | TH_IN(1),
                                  .shape = dequantizeShape,
                                  .run = dequantizeRun};
TH_REGISTER(dequantizeOp, CHOSEN + 1);

THTensor *TH_dequantize(THScope *s, THTensor *codes, THTensor *scales, int64_t rows,
                        int64_t columns, THTensor *chosen) {
  if (chosen) chosen = TH_selectorFor(s, codes, chosen, TH_LONG);
  return applyAsGiven(
      s, &TH_CALL(&dequantizeOp, (&(Quantized){rows, columns}), codes, scales, chosen));
}

/* ---- The product ---- */

enum { X, CODES, SCALES, BIAS };

static bool linearShape(const THCall *c) {
  const Quantized *size = c->attrs;
  THTensor weight = {.device = c->in[X]->device};
  return checkFloats(c->in[X]) && checkMatrix(c->in + CODES, size) &&
         TH_declare(&weight, c->in[X]->dtype, TH_SHAPE(size->rows, size->columns)) &&
         TH_declareLinear(c->out[0], c->in[X], &weight, c->in[BIAS]);
}

static bool linearRun(const THCall *c) {
  THQuantized weight = matrixOf(c->in + CODES, c->attrs);
  THTensor out, x;
  THWorkspace room;
  room.tensor.storage = NULL;
  bool ok = TH_asRows(&out, NULL, c->out[0]) && TH_asRows(&x, &room, c->in[X]) &&
            TH_kernels(&x)->quantizedLinear(&out, &x, &weight, c->in[BIAS]);
  TH_giveBack(&room);
  return ok;
}

static double linearFlops(const THCall *c) {
  return 2.0 * (double)TH_count(c->out[0]) * (double)((const Quantized *)c->attrs)->columns;
}

/* The gradient is not rounded, so it meets the weight in floats, which last for this one product.
 */
static void linearDerive(THScope *s, const THCall *c, THGradients *grad) {
  const Quantized *size = c->attrs;
  THTensor *g = grad->in[BIAS] = grad->out[0];
  if (!grad->wanted[X]) return;
  THTensor *weight = TH_dequantize(s, c->in[CODES], c->in[SCALES], size->rows, size->columns, NULL);
  grad->in[X] = TH_linear(s, g, TH_transpose(s, TH_cast(s, weight, g->dtype), 0, 1), NULL);
}

static const THOp linearOp = {"quantizedLinear",
                              &QuantizedType,
                              .kernel = TH_KERNEL(quantizedLinear),
                              .optional = TH_IN(BIAS),
                              .contiguous = TH_IN(CODES) | TH_IN(SCALES),
                              .reads = {TH_IN(CODES) | TH_IN(SCALES)},
                              .shape = linearShape,
                              .run = linearRun,
                              .flops = linearFlops,
                              .derive = linearDerive};
TH_REGISTER(linearOp, BIAS + 1);

THTensor *TH_quantizedLinear(THScope *s, THTensor *x, THTensor *codes, THTensor *scales,
                             int64_t rows, int64_t columns, THTensor *bias) {
  THTensor *in[] = {x, bias};
  if (!TH_autocast(s, TH_ALWAYS_NARROW, TH_IN(1), 2, in)) return NULL;
  if (!TH_checkSameType(in[0], in[1])) return TH_failedIn(linearOp.name);
  THCall call = TH_CALL(&linearOp, (&(Quantized){rows, columns}), asFloats(s, in[0]), codes,
                        TH_detach(s, scales), asFloats(s, in[1]));
  return TH_cast(s, applyAsGiven(s, &call), in[0]->dtype);
}
