/* What follows cuDNN's fused attention: each row of a result that has a NaN is computed again, by
 * the rule that a weight or a gradient of zero cancels whatever it multiplies. */
#pragma once

#include "runtime/work.h"

namespace thc {

void mendAttention(const Work &work, const THTensor &out, const THAttention &how);
void mendAttentionGrad(const Work &work, const THTensor &gradQ, const THTensor &gradK,
                       const THTensor &gradV, const THTensor &gradOut, const THAttention &how);

} // namespace thc
