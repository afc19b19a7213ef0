/* What follows cuDNN's fused attention: each row of a result that has a NaN is computed again, by
 * the rule that a weight or a gradient of zero cancels whatever it multiplies. */
#pragma once

#include "runtime/work.h"

namespace thc {

/* How many keys the first query sees. */
inline int64_t reachOf(const THAttention &how) {
  int64_t keys = how.k->size[2];
  return how.causal ? TH_min(how.offset, keys) + 1 : keys;
}

void mendAttention(const Work &work, const THTensor &out, const THAttention &how);
void mendAttentionGrad(const Work &work, const THTensor &gradQ, const THTensor &gradK,
                       const THTensor &gradV, const THTensor &gradOut, const THAttention &how);

} // namespace thc
