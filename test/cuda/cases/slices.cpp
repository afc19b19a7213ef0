/* Reductions, scans, sorting, and gather and scatter. */
#include "harness.h"

COMPARE("reduce: every kind over every set of dimensions", ALL_TYPES) {
  THTensor *x = t.input({3, 5, 7}), *odd = t.awkward({4, 3});
  for (THReduction kind = TH_SUM; kind <= TH_MINIMUM; kind++) {
    for (THDims dims = 0; dims < 8; dims++) t.give(TH_reduce(s, kind, x, dims, dims & 1));
    t.give(TH_reduce(s, kind, odd, 2, false));
  }
  t.roundings = 256;
}

COMPARE("reduce: long and wide", (Types{TH_FLOAT, TH_LONG, TH_BFLOAT16})) {
  t.roundings = 4096;
  t.give(TH_reduce(s, TH_SUM, t.input({20011}), TH_ALL_DIMS, true));
  t.give(TH_reduce(s, TH_MAXIMUM, t.input({3, 9001}), 2, false));
  for (int64_t columns : {2, 37, 136}) t.give(TH_sum(s, t.input({701, columns}), 1));
  t.give(TH_sum(s, t.input({6, 5, 23, 19}), 13));
  t.give(TH_sum(s, TH_expand(s, t.input({1, 40}), TH_SHAPE(50, 40)), 2));
}

COMPARE("reduce: whole packs, and rows that would be but for where they begin", FLOATING) {
  t.roundings = 1024;
  THTensor *x = t.input({3, 4, 12}), *odd = t.input({8, 18});
  for (THReduction kind : {TH_SUM, TH_MAXIMUM})
    for (THDims dims = 1; dims < 8; dims++) t.give(TH_reduce(s, kind, x, dims, false));
  for (THDims dims : {1, 2}) t.give(TH_sum(s, TH_narrow(s, odd, 1, 0, 16), dims));
  t.give(TH_sum(s, t.input({2, 2100}), 1));
}

COMPARE("scan: each way along each dimension", ALL_TYPES) {
  t.roundings = 256;
  THTensor *x = t.leaf({2, 37, 3}), *wide = t.leaf({19, 70});
  for (int dim = 0; dim < 3; dim++) t.give(TH_cumsum(s, x, dim));
  for (int dim = 0; dim < 2; dim++) t.give(TH_cumsum(s, wide, dim));
  t.give(TH_cumprod(s, t.input({3, 40}, 0.5, 1.5), 1));
}

COMPARE("scan: slices that several blocks share", (Types{TH_FLOAT, TH_INT, TH_HALF})) {
  t.give(TH_cumsum(s, t.leaf({2, 4500}), 1));
}

namespace {

void giveTop(Trial &t, THTensor *x, int64_t k, int dim, bool largest) {
  THTensor *indices;
  t.give(TH_topk(t.s, x, k, dim, largest, &indices));
  t.give(indices);
}

} // namespace

COMPARE("sort: stable, with NaNs and ties, along each dimension", ALL_TYPES) {
  t.roundings = 0;
  THTensor *x = t.awkward({5, 3, 21});
  for (int dim = 0; dim < 3; dim++)
    for (bool largest : {false, true})
      for (int64_t k : {int64_t{1}, int64_t{2}, x->size[dim]}) giveTop(t, x, k, dim, largest);
}

COMPARE("sort: slices longer than a tile", (Types{TH_FLOAT, TH_LONG})) {
  t.roundings = 0;
  THTensor *x = t.awkward({2, 1300});
  for (int64_t k : {1, 5, 600, 1300}) giveTop(t, x, k, 1, k % 2);
  giveTop(t, t.input({20000}), 1, 0, true);
}

COMPARE("gather and scatter: in order, along each dimension", ALL_TYPES) {
  t.roundings = 0;
  for (int dim = 0; dim < 3; dim++)
    for (int64_t length : {4, 45}) {
      Sizes sizes = {3, 5, 2}, listed = sizes;
      listed[dim] = length;
      THTensor *x = t.leaf(sizes), *index = t.whole(TH_LONG, listed, 1, sizes[dim]);
      t.give(TH_gather(s, x, dim, index));
      for (bool add : {false, true}) t.give(TH_scatter(s, x, dim, index, t.leaf(listed), add));
    }
}

COMPARE("gather and scatter: whole slices and masks",
        (Types{TH_FLOAT, TH_SHORT, TH_HALF, TH_BFLOAT16})) {
  t.roundings = 0;
  t.needsHost = true;
  THTensor *table = t.leaf({9, 12});
  t.give(TH_indexSelect(s, table, 0, t.whole(TH_LONG, {60}, 1, 9)));
  t.give(TH_indexAdd(s, table, 1, t.whole(TH_LONG, {40}, 1, 12), t.leaf({9, 40})));
  t.give(TH_indexFill(s, table, 0, t.whole(TH_LONG, {3}, 1, 9), 5));
  t.give(TH_maskedSelect(s, table, t.whole(TH_BYTE, {9, 12}, 0, 1)));
}

/* The terms are small whole numbers, so any order gives the same sums. */
COMPARE("gather and scatter: an index that is mostly one token",
        (Types{TH_FLOAT, TH_LONG, TH_DOUBLE})) {
  t.roundings = 0;
  for (int64_t length : {64, 65, 4200}) {
    THTensor *index = TH_clamp(s, t.whole(TH_LONG, {length}, -20, 7), 2, 6);
    t.give(TH_indexAdd(s, t.whole(t.dtype, {7, 3}, -9, 9), 0, index,
                       t.whole(t.dtype, {length, 3}, -9, 9)));
    for (bool add : {false, true})
      t.give(TH_scatter(s, t.whole(t.dtype, {2, 5}, -9, 9), 1, t.whole(TH_LONG, {2, length}, 1, 4),
                        t.whole(t.dtype, {2, length}, -9, 9), add));
  }
}

/* One thread would lose every 1 to the first term. */
CASE("gather and scatter: many terms are summed by segments, alike each time") {
  constexpr int64_t LENGTH = 1 << 13;
  Trial t(s, GPU, TH_FLOAT, CONTIGUOUS);
  THTensor *index = TH_full(s, TH_LONG, GPU, TH_SHAPE(LENGTH), 1), *terms = t.input({LENGTH});
  THTensor *large = TH_full(s, TH_FLOAT, GPU, TH_SHAPE(1), 0x1p24);
  double sum = valuesOf(s, TH_scatter(s, large, 0, index, TH_cast(s, index, TH_FLOAT), true))[0];
  EXPECT(fabs(sum - (0x1p24 + LENGTH)) <= 64);
  auto total = [&] {
    return valuesOf(s, TH_scatter(s, TH_narrow(s, terms, 0, 0, 1), 0, index, terms, true));
  };
  EXPECT(total() == total());
}

CASE("gather and scatter: a bad index is raised by the next wait, and writes nothing") {
  THTensor *x = tensorOf(s, TH_FLOAT, GPU, {3}, {1, 2, 3});
  for (int64_t length : {2, 50})
    for (double bad : {0.0, 4.0, -0x1p63}) {
      std::vector<double> picks(length, 1);
      picks.back() = bad;
      THTensor *index = tensorOf(s, TH_LONG, GPU, {length}, picks);
      THTensor *picked = TH_gather(s, x, 0, index);
      EXPECT(picked);
      THC_synchronize(GPU);
      expectError("is out of range for dimension 1, of size 3");
      THTensor *changed = TH_scatter(s, x, 0, index, picked, true);
      TH_item(TH_sum(s, changed, TH_ALL_DIMS));
      expectError("an earlier kernel: index");
      expectClose({1, 2, 3}, valuesOf(s, changed), 0);
      Switched blocking(THC_BLOCKING, true);
      TH_gather(s, x, 0, index);
      expectError("gather: index");
    }
}
