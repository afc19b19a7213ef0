#include "core/trace.h"

#include "core/scope.h"
#include "core/tensor.h"

void TH_untrace(THTensor *x) {
  struct THNode *node = x->trace.node;
  x->trace.node = NULL;
  if (!node) return;
  if (TH_isLeaf(x)) ((THOrigin *)node)->grad = NULL; /* it need not outlive x */
  TH_releaseNode(node);
}

void TH_forgetHistory(THStorage *storage) {
  struct THNode *node = storage->history;
  storage->history = NULL;
  if (node) TH_releaseNode(node);
}

bool TH_isLeaf(const THTensor *x) { return x->trace.role == TH_ROLE_LEAF; }

bool TH_requiresGrad(const THTensor *x) {
  return x->trace.role == TH_ROLE_PLAIN ? x->storage && x->storage->history : x->trace.node != NULL;
}

bool TH_isTracked(const THScope *s, const THTensor *x) {
  if (s->recorder) return s->recorder->follows(s->recorder, x);
  return s->recording && TH_requiresGrad(x);
}

bool TH_staysTracked(const THScope *s, const THTensor *x) {
  if (s->recorder && TH_isLazyConstant(x->storage)) TH_force(x->storage);
  return TH_isTracked(s, x);
}
