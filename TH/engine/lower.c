#include "engine/lower.h"

#include "autograd/tape.h"
#include "core/scope.h"

enum { MOST_INPUTS = TH_PROGRAM_INPUTS }; /* of an op that can be lowered */

bool TH_mustLower(const THCall *c, unsigned wanted) {
  const THOp *op = c->op;
  if (!op->lower) return false;
  for (int i = 0; i < c->inputCount; i++)
    if (c->in[i] && TH_count(c->in[i]) == 0) return true;
  return !TH_hasKernel(op, c->in[0]) || (wanted && !op->derive) ||
         (op->declines && op->declines(c, wanted));
}

/* A result of the lowered form, as the op's own would be. */
static THTensor *asDeclared(THScope *s, THTensor *x, const THTensor *declared, bool tracked) {
  x = TH_cast(s, tracked ? x : TH_detach(s, x), declared->dtype);
  return TH_isContiguous(declared) ? TH_contiguous(s, x) : x;
}

bool TH_lower(THScope *s, THCall *c) {
  THAutocast *autocast = TH_setAutocast(s, NULL);
  THTensor *in[MOST_INPUTS];
  for (int i = 0; i < c->inputCount; i++) in[i] = TH_widened(s, c->in[i]);
  THCall lowered = {c->op, c->attrs, c->inputCount, in, {NULL}};
  if (!TH_failed()) lowered.out[0] = c->op->lower(s, &lowered);
  for (int i = 0; i <= c->op->extraOutputs; i++) {
    bool tracked = i == 0 || c->op->extrasTracked;
    c->out[i] = lowered.out[i] ? asDeclared(s, lowered.out[i], c->out[i], tracked) : NULL;
  }
  TH_setAutocast(s, autocast);
  return !TH_failed();
}

/* A saved input with values. One that is wanted gets a node of its own, which tells its gradient
 * from that of the same tensor in another place. */
static THTensor *revived(THScope *s, THTensor *x, bool wanted) {
  if (!x) return NULL;
  if (!x->storage) {
    THTensor *zeros = TH_zeros(s, x, &x->shape);
    x = zeros ? TH_pin(s, zeros, x->trace.node, x->trace.output) : NULL;
  }
  return x && wanted ? TH_expand(s, x, &x->shape) : x;
}

void TH_deriveLowered(THScope *s, const THCall *c, THGradients *grad) {
  int64_t start = TH_tapePosition();
  THTensor *in[MOST_INPUTS] = {NULL}, *wanted[MOST_INPUTS];
  int count = 0;
  for (int i = 0; i < c->inputCount; i++) {
    in[i] = revived(s, c->in[i], grad->wanted[i]);
    if (grad->wanted[i]) wanted[count++] = in[i];
  }
  THCall again = *c;
  again.in = in;
  if (TH_failed() || count == 0 || !TH_lower(s, &again)) return;
  THTensor *results[TH_MAX_OUTPUTS], *seeds[TH_MAX_OUTPUTS];
  int used = 0;
  for (int i = 0; i <= c->op->extraOutputs; i++)
    if (grad->out[i]) results[used] = again.out[i], seeds[used++] = grad->out[i];
  THTensor *gradients[MOST_INPUTS] = {NULL};
  if (s->recorder) {
    TH_gradients(s, used, results, seeds, count, wanted, gradients,
                 s->recording ? TH_CREATE_GRAPH : 0);
  } else {
    THPass *pass = TH_newPass(s, used, results, seeds, count, wanted, TH_CREATE_GRAPH, start);
    if (!pass) return;
    TH_advance(pass);
    for (int i = 0; i < count; i++) gradients[i] = TH_gradientOf(pass, wanted[i]);
    TH_freePass(pass);
  }
  for (int i = 0, k = 0; i < c->inputCount; i++)
    if (grad->wanted[i]) grad->in[i] = gradients[k++];
}
