#include "kernels/walk.h"

namespace thc {
namespace {

/* Lists the dimensions that are longer than 1, by x's stride. Those that repeat it come last. */
int orderBy(const THTensor *x, const THShape &shape, int *order) {
  auto rank = [&](int d) { return (uint64_t)strideOf(x, shape, d) - 1; };
  int count = 0;
  for (int d = shape.dim - 1; d >= 0; d--) {
    if (shape.size[d] == 1) continue;
    int at = count++;
    for (; at > 0 && rank(order[at - 1]) > rank(d); at--) order[at] = order[at - 1];
    order[at] = d;
  }
  return count;
}

} // namespace

int64_t strideOf(const THTensor *x, const THShape &shape, int d) {
  if (!x) return 0;
  int own = d - (shape.dim - x->dim);
  return own < 0 || x->size[own] == 1 ? 0 : x->stride[own];
}

Walk planWalk(const THShape &shape, const THTensor *const *operands, int count) {
  int order[TH_MAX_DIMS], dims = orderBy(operands[0], shape, order);
  Walk walk;
  walk.dim = 0;
  walk.size[0] = 1;
  for (int i = 0; i < count; i++) walk.stride[0][i] = 0;
  for (int n = 0; n < dims; n++) {
    int d = order[n], last = walk.dim - 1;
    bool merges = last >= 0;
    for (int i = 0; i < count; i++) {
      walk.stride[walk.dim][i] = strideOf(operands[i], shape, d);
      merges = merges && walk.stride[walk.dim][i] == walk.stride[last][i] * walk.size[last];
    }
    if (merges)
      walk.size[last] *= shape.size[d];
    else
      walk.size[walk.dim++] = shape.size[d];
  }
  if (walk.dim == 0) walk.dim = 1;
  return walk;
}

} // namespace thc
