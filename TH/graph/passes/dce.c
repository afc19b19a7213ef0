/* Dead code: what leads to no output, write, check or call of the host. Random draws stay, so that
 * later ones are those of eager code. Every rewrite ends by sweeping, so this one needs no rule. */
#include "graph/passes/passes.h"

THBlock *TH_dcePass(THBlock *block, bool automatic) {
  return TH_rewrite(block, NULL, automatic, NULL);
}
