#include "ops/columns.h"

#include "TH/linalg.h"
#include "core/scope.h"
#include "cpu/scratch.h"
#include "engine/op.h"

bool TH_checkMatrix(const THTensor *x) {
  if (!TH_checkFloating(x)) return false;
  if (x->device != TH_CPU) return TH_fail("defined only on the CPU, not on device %d", x->device);
  if (x->dim != 2 || TH_count(x) == 0) return TH_fail("expected a matrix, got %s", TH_describe(x));
  return TH_max(x->size[0], x->size[1]) <= INT32_MAX ||
         TH_fail("%s is too large for LAPACK", TH_describe(x));
}

bool TH_checkSquare(const THTensor *x) {
  return TH_checkMatrix(x) &&
         (x->size[0] == x->size[1] || TH_fail("expected a square matrix, got %s", TH_describe(x)));
}

bool TH_checkRightSide(const THTensor *b, const THTensor *a) {
  return TH_checkSameType(a, b) && TH_checkMatrix(b) &&
         (b->size[0] == a->size[0] ||
          TH_fail("the right side is %s, which does not have the rows of %s", TH_describe(b),
                  TH_describe(a)));
}

THTensor *TH_applyInFloat(THScope *s, THCall *c) {
  if (!TH_autocast(s, TH_ALWAYS_FLOAT, 0, c->inputCount, c->in)) return NULL;
  const THTensor *like = c->in[0];
  bool widens = like && TH_isNarrow(like->dtype);
  for (int i = 1; widens && i < c->inputCount; i++) widens = c->in[i]->dtype == like->dtype;
  for (int i = 0; widens && i < c->inputCount; i++) c->in[i] = TH_widened(s, c->in[i]);
  TH_applyCall(s, c);
  for (int i = 0; widens && i <= c->op->extraOutputs; i++)
    if (c->out[i] && TH_isFloating(c->out[i]->dtype))
      c->out[i] = TH_cast(s, c->out[i], like->dtype);
  return TH_failed() ? NULL : c->out[0];
}

THTensor *TH_asColumns(THScope *s, THTensor *x) {
  return !TH_failed() && x->dim == 1 ? TH_unsqueeze(s, x, 1) : x;
}

static void useColumnStrides(THTensor *x) {
  x->stride[0] = 1;
  x->stride[1] = x->size[0];
}

bool TH_declareColumns(THTensor *x, const THTensor *like, int64_t rows, int64_t columns) {
  if (!TH_declare(x, like->dtype, TH_SHAPE(rows, columns))) return false;
  useColumnStrides(x);
  return true;
}

const THTensor *TH_startFrom(const THTensor *result, const THTensor *input) {
  TH_kernels(result)->copy(result, input);
  return result;
}

const THTensor *TH_scratchColumns(THScratch *scratch, const THTensor *x) {
  THTensor *copy = THScratch_tensor(scratch, x);
  if (!copy) return NULL;
  useColumnStrides(copy);
  return TH_startFrom(copy, x);
}

bool TH_assignColumns(THScope *s, THTensor *result, THTensor *value) {
  /* The value comes first, so that a failure leaves the result as it was. */
  if (TH_failed() || !(s->recorder || TH_globalOf(value) || TH_readable(value))) return false;
  if (value->dim == 2 && !TH_globalOf(value) && !TH_sameShape(&result->shape, &value->shape)) {
    if (!TH_resize(s, result, &value->shape)) return false;
    useColumnStrides(result);
  }
  return TH_assign(s, result, value);
}
