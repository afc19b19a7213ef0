#include "ops/dropout.h"

#include "TH/dropout.h"
#include "engine/op.h"

TH_ATTRS(Dropout, double probability;);

bool TH_checkDropout(const THTensor *key, double probability) {
  if (!(probability >= 0 && probability <= 1))
    return TH_fail("the probability %g is not between 0 and 1", probability);
  return !key || (key->dtype == TH_LONG && TH_sameShape(&key->shape, TH_SHAPE(2))) ||
         TH_fail("the key of a dropout is two longs, not %s", TH_describe(key));
}

static bool dropoutShape(const THCall *c) {
  const THTensor *x = c->in[0];
  return TH_checkDropout(c->in[1], ((const Dropout *)c->attrs)->probability) &&
         TH_declare(c->out[0], x->dtype, &x->shape);
}

static bool dropoutRun(const THCall *c) {
  const Dropout *a = c->attrs;
  return TH_kernels(c->in[0])->dropout(c->out[0], c->in[0], &(THDropout){c->in[1], a->probability});
}

static void dropoutDerive(THScope *s, const THCall *c, THGradients *grad) {
  const Dropout *a = c->attrs;
  grad->in[0] = TH_dropByKey(s, grad->out[0], c->in[1], a->probability);
}

static const THOp dropoutOp = {"dropout",
                               &DropoutType,
                               .reads = {TH_IN(1)},
                               .kernel = TH_KERNEL(dropout),
                               .shape = dropoutShape,
                               .run = dropoutRun,
                               .derive = dropoutDerive,
                               .cuts = {"* ! > *"}};
TH_REGISTER(dropoutOp, 2);

THTensor *TH_dropoutKey(THScope *s, const THTensor *like, double probability) {
  if (TH_failed() || probability == 0) return NULL;
  return TH_checkDropout(NULL, probability) ? TH_randomKey(s, like->device)
                                            : TH_failedIn("dropout");
}

THTensor *TH_dropByKey(THScope *s, THTensor *x, THTensor *key, double probability) {
  if (TH_failed()) return NULL;
  return key ? TH_apply(s, &dropoutOp, &(Dropout){probability}, x, key) : x;
}

THTensor *TH_keyedDropout(THScope *s, THTensor *x, double probability) {
  return TH_dropByKey(s, x, TH_dropoutKey(s, x, probability), probability);
}
