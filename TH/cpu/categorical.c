/* Drawing positions by weight from a tree of sums, in which node i has the children 2i and 2i + 1.
 * Taking a position out adds up its ancestors afresh, so cancellation loses no tiny weight. */
#include "cpu/categorical.h"

#include <math.h>

#include "cpu/scratch.h"

static bool checkWeights(const double *weights, int64_t length, int64_t needed) {
  int64_t positive = 0;
  double total = 0;
  for (int64_t i = 0; i < length; i++) {
    if (!(weights[i] >= 0)) return TH_fail("the weight %g is negative or not a number", weights[i]);
    positive += weights[i] > 0;
    total += weights[i];
  }
  if (total == 0 || isinf(total)) return TH_fail("the weights add up to %g", total);
  return positive >= needed ||
         TH_fail("cannot draw %" PRId64 " samples without replacement from %" PRId64
                 " positive weights",
                 needed, positive);
}

static void plant(double *tree, int64_t leaves, const double *weights, int64_t length) {
  for (int64_t i = 0; i < leaves; i++) tree[leaves + i] = i < length ? weights[i] : 0;
  for (int64_t i = leaves - 1; i > 0; i--) tree[i] = tree[2 * i] + tree[2 * i + 1];
}

/* The first leaf of positive weight at which the running sum reaches `fraction` of the total. */
static int64_t find(const double *tree, int64_t leaves, double fraction) {
  double target = fraction * tree[1];
  int64_t node = 1;
  while (node < leaves) {
    node *= 2;
    if (tree[node + 1] > 0 && (target > tree[node] || tree[node] == 0)) target -= tree[node++];
  }
  return node;
}

static void takeOut(double *tree, int64_t leaf) {
  tree[leaf] = 0;
  for (int64_t i = leaf / 2; i > 0; i /= 2) tree[i] = tree[2 * i] + tree[2 * i + 1];
}

bool THCpu_categorical(const THTensor *out, const THDraw *draw, const THTensor *weights) {
  bool distinct = draw->distribution == TH_CATEGORICAL_DISTINCT;
  int64_t length = weights->size[weights->dim - 1], count = out->size[out->dim - 1];
  int64_t rows = TH_count(out) / count, leaves = 1, *position = TH_data(out);
  const double *data = TH_data(weights);
  for (int64_t row = 0; row < rows; row++)
    if (!checkWeights(data + row * length, length, distinct ? count : 1)) return false;

  while (leaves < length) leaves *= 2;
  THScratch scratch = {0};
  double *tree = THScratch_array(&scratch, 2 * leaves, sizeof(double));
  for (int64_t row = 0; tree && row < rows; row++) {
    plant(tree, leaves, data + row * length, length);
    for (int64_t i = 0; i < count; i++) {
      int64_t leaf = find(tree, leaves, TH_fractionOf(TH_nextWord(draw->generator)));
      *position++ = leaf - leaves + TH_INDEX_BASE;
      if (distinct) takeOut(tree, leaf);
    }
  }
  return THScratch_free(&scratch);
}
