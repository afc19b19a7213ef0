/* Rotary embeddings of positions (Su and others, 2021). */
#include "TH/attention.h"
#include "TH/construct.h"
#include "engine/op.h"

enum { X, COSINES, SINES };

/* x is (batch, length, heads, width), and the other two are (batch, length, width / 2). */
static bool rotaryShape(const THCall *c) {
  const THTensor *x = c->in[X];
  if (x->dim != 4 || x->size[3] % 2 != 0)
    return TH_fail("expected heads of an even width, got %s", TH_describe(x));
  const THShape *angles = TH_SHAPE(x->size[0], x->size[1], x->size[3] / 2);
  return TH_checkFloating(x) && TH_checkWeight(x, "cosines", c->in[COSINES], angles) &&
         TH_checkWeight(x, "sines", c->in[SINES], angles) &&
         TH_declare(c->out[0], x->dtype, &x->shape);
}

static bool rotaryRun(const THCall *c) {
  return TH_kernels(c->in[X])->rotary(c->out[0], c->in[X], c->in[COSINES], c->in[SINES]);
}

static THTensor *lowerRotary(THScope *s, THCall *c) {
  int64_t half = c->in[X]->size[3] / 2;
  THTensor *a = TH_narrow(s, c->in[X], 3, 0, half), *b = TH_narrow(s, c->in[X], 3, half, half);
  THTensor *cosines = TH_unsqueeze(s, c->in[COSINES], 2), *sines = TH_unsqueeze(s, c->in[SINES], 2);
  THTensor *halves[] = {TH_addcmul(s, TH_mul(s, a, cosines), b, sines, -1),
                        TH_addcmul(s, TH_mul(s, b, cosines), a, sines, 1)};
  return TH_cat(s, 2, halves, 3);
}

static void rotaryDerive(THScope *s, const THCall *c, THGradients *grad) {
  grad->in[X] = TH_apply(s, c->op, NULL, grad->out[0], c->in[COSINES], TH_neg(s, c->in[SINES]));
}

static bool wantsAngles(const THCall *c, unsigned wanted) { return (void)c, wanted & ~TH_IN(X); }

static const THOp rotaryOp = {"rotary",
                              .kernel = TH_KERNEL(rotary),
                              .weights = TH_IN(COSINES) | TH_IN(SINES),
                              .reads = {TH_IN(COSINES) | TH_IN(SINES)},
                              .shape = rotaryShape,
                              .run = rotaryRun,
                              .derive = rotaryDerive,
                              .lower = lowerRotary,
                              .declines = wantsAngles,
                              .cuts = {"blh. bl. > blh."}};
TH_REGISTER(rotaryOp, SINES + 1);

THTensor *TH_rotary(THScope *s, THTensor *x, THTensor *cosines, THTensor *sines) {
  if (TH_failed()) return NULL;
  int64_t half = cosines->dim > 0 ? cosines->size[cosines->dim - 1] : 0;
  if (x->dim != 3 || half == 0 || x->size[2] % (2 * half) != 0)
    return TH_fail("rotary: cannot turn the heads of %s by the angles of %s", TH_describe(x),
                   TH_describe(cosines));
  const THShape *angles = TH_SHAPE(x->size[0], x->size[1], half);
  THTensor *heads =
      TH_reshape(s, x, TH_SHAPE(x->size[0], x->size[1], x->size[2] / (2 * half), 2 * half));
  THTensor *turned = TH_apply(s, &rotaryOp, NULL, heads, TH_expand(s, cosines, angles),
                              TH_expand(s, sines, angles));
  return TH_reshape(s, turned, &x->shape);
}
