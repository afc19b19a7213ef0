/* Copies, fills, the pointwise rows and optimizer steps. */
#include <numeric>

#include "harness.h"

COMPARE("copy: between all types", ALL_TYPES) {
  t.roundings = 0;
  for (THDtype from : ALL_TYPES) {
    TH_copy(s, t.input({3, 5, 6}), t.whole(from, {3, 5, 6}, -300, 300));
    t.give(TH_cast(s, t.awkward({7, 9}), from));
  }
}

/* Each number of a narrow type, each tie between two, and the nearest on either side of that. */
COMPARE("copy: rounds once to a narrow type, as the CPU does", PLAIN_FLOATING) {
  if (t.layout != CONTIGUOUS) return;
  t.roundings = 0;
  for (THDtype narrow : NARROW) {
    THTensor *all = TH_empty(s, narrow, TH_CPU, TH_SHAPE(1 << 16));
    std::iota((uint16_t *)TH_data(all), (uint16_t *)TH_data(all) + (1 << 16), 0);
    t.give(TH_cast(s, TH_toDevice(s, all, t.device), t.dtype));
    std::vector<double> numbers = valuesOf(s, all), values;
    for (size_t i = 2; i < numbers.size(); i++) {
      double step =
          std::isinf(numbers[i]) ? numbers[i - 1] - numbers[i - 2] : numbers[i] - numbers[i - 1];
      double tie = numbers[i - 1] + step / 2, nudge = tie * epsilonOf(t.dtype);
      values.insert(values.end(), {numbers[i], tie, tie - nudge, tie + nudge});
    }
    t.give(TH_cast(s, tensorOf(s, t.dtype, t.device, {(int64_t)values.size()}, values), narrow));
  }
}

COMPARE("copy: rounds long integers once", NARROW) {
  t.roundings = 0;
  std::vector<double> ties, nudges;
  for (int power = 12; power < 63; power++)
    for (double fraction : {0.5, 1.5})
      for (double sign : {1, -1})
        for (double nudge : {-1, 0, 1}) {
          ties.push_back(sign * ldexp(1 + fraction * epsilonOf(t.dtype), power));
          nudges.push_back(nudge);
        }
  Sizes sizes = {(int64_t)ties.size()};
  THTensor *longs = TH_add(s, t.placed(TH_LONG, sizes, ties), t.placed(TH_LONG, sizes, nudges));
  t.give(TH_cast(s, longs, t.dtype));
  t.give(TH_cast(s, TH_cast(s, longs, TH_INT), t.dtype));
}

COMPARE("copy: transpositions and expansions", ALL_TYPES) {
  t.roundings = 0;
  t.give(TH_clone(s, TH_transpose(s, t.input({2, 37, 70}), 1, 2)));
  t.give(TH_channelsLast(s, t.input({2, 17, 5, 7}), t.dtype));
  TH_copy(s, t.input({4, 3, 9}), t.input({3, 1}));
  TH_copy(s, t.input({2, 1, 2, 2, 1, 2, 2, 2, 1, 2, 2, 1, 2, 1, 2, 3}), t.input({2, 1, 1, 3}));
}

COMPARE("fill", ALL_TYPES) {
  for (const Sizes &sizes : {Sizes{}, {1}, {1027}, {3, 4, 5}}) TH_fill(s, t.input(sizes), -3.75);
}

namespace {

struct Row {
  THRow number;
  std::string signature, kind;
};

const Row ROWS[] = {
#define TH_ROW(name, signature, kind, ...) {TH_ROW_##name, #signature, #kind},
#include "TH/pointwise.def"
};

} // namespace

/* A GPU fuses a product with the sum that follows it, and its functions err by a few roundings. */
COMPARE("pointwise: every row", ALL_TYPES) {
  bool floating = TH_isFloating(t.dtype);
  t.roundings = 64;
  THTensor *x = t.awkward({3, 2, 11}), *y = t.awkward({3, 2, 11}), *z = t.awkward({3, 2, 11});
  THTensor *mask = t.whole(TH_BYTE, {3, 2, 11}, 0, 2);
  THTensor *positive = floating ? nullptr : TH_clamp(s, y, 1, 100);
  THTensor *divisor = floating ? y : TH_maskedFill(s, y, TH_eqScalar(s, y, 0), -1);
  for (const Row &row : ROWS) {
    if (row.kind == (floating ? "INTEGER" : "FLOATING")) continue;
    THTensor *in[3] = {x, divisor, floating ? z : divisor};
    size_t count = std::min(row.signature.find('_'), row.signature.size());
    for (size_t i = 0; i < 3; i++)
      in[i] = i >= count ? nullptr : row.signature[i] == 'M' ? mask : in[i];
    bool isPower = row.number == TH_ROW_pow || row.number == TH_ROW_scalarPow;
    if (isPower && !floating) in[count - 1] = positive;
    t.give(TH_paired(s, row.number, in[0], in[1], in[2], floating ? 1.25 : 3, floating ? 4.5 : 4));
  }
}

COMPARE("pointwise: broadcasting, in place and at length", FLOATING) {
  t.give(TH_addcmul(s, t.leaf({2, 3, 4, 5}), t.leaf({3, 1, 1}), t.leaf({2, 1, 1, 5}), 0.5));
  t.give(TH_mul(s, t.leaf({}), t.leaf({})));
  t.give(TH_add(s, t.input({5, 23, 29}), t.input({23, 1})));
  THTensor *x = t.input({6, 7});
  TH_pairedInto(s, x, TH_ROW_mul, x, x, nullptr, 0, 0);
}

COMPARE("pointwise: more elements than a grid has threads", FLOAT) {
  if (t.layout != MISALIGNED) return;
  t.give(TH_neg(s, t.input({isEmulated() ? 140001 : 10000001})));
}

CASE("pointwise: more than 2^31 elements") {
  int64_t available, total, rows = 65537, columns = 131074;
  EXPECT(THC_memoryUsage(GPU, &available, &total));
  if (available < 2 * rows * columns) skip("the device has too little memory");
  THTensor *numbers = TH_cast(s, TH_range(s, TH_INT, GPU, 0, 1, rows), TH_BYTE);
  THTensor *x =
      TH_add(s, TH_unsqueeze(s, numbers, 1), TH_full(s, TH_BYTE, GPU, TH_SHAPE(columns), 1));
  EXPECT(TH_item(TH_select(s, TH_select(s, x, 0, rows - 3), 0, columns - 1)) == 255);
  EXPECT(TH_item(TH_reduce(s, TH_SUM, x, TH_ALL_DIMS, true)) == (256.0 * 255 * 128 + 1) * columns);
}

COMPARE("pointwise, copy: whole packs, and rows that would be but for where they begin", FLOATING) {
  THTensor *x = t.awkward({3, 4, 8}), *odd = TH_narrow(s, t.input({4, 10}), 1, 0, 8);
  for (THTensor *y : {t.input({3, 4, 8}), t.input({8}), t.input({4, 1}), odd}) {
    t.give(TH_add(s, x, y));
    t.give(TH_maskedFill(s, x, TH_ne(s, x, y), 1));
    t.give(TH_clone(s, y));
    for (THDtype dtype : FLOATING) t.give(TH_cast(s, y, dtype));
  }
}

COMPARE("program", FLOATING) {
  t.roundings = 32;
  THProgram p = {{0, 0.1, 0, 2},
                 {},
                 {TH_ROW_mul, TH_ROW_leakyRelu, TH_ROW_tanh, TH_ROW_addcmul},
                 {0, 3, 4, 5},
                 {1, 0, 0, 2},
                 {0, 0, 0, 3},
                 {6, 4},
                 3,
                 4,
                 2};
  THTensor *in[] = {t.input({3, 5, 7}), t.input({5, 1}), t.input({3, 5, 7})}, *out[2];
  TH_program(s, &p, in, out);
  for (THTensor *result : out) t.give(result);
}

COMPARE("update: every rule with every set of tensors", FLOATING) {
  const std::vector<unsigned> sets[] = {{0, 1, 3, 7}, {3, 7}, {2, 3, 7}, {1}};
  for (THUpdateRule rule = 0; rule < TH_UPDATE_RULE_COUNT; rule++)
    for (unsigned given : sets[rule]) {
      THUpdate how = {rule, 0.1, 0.01, 0.02, 0.9, 0.1, 0.99, 1e-6, given == 3, given == 7};
      THTensor *x = t.input({3, 2, 7}), *g = t.input({3, 2, 7}), *state[3] = {};
      for (int i = 0; i < 3; i++)
        if (given >> i & 1) state[i] = t.input({3, 2, 7}, i == 1 ? 1 : 0.25, i == 1 ? 2 : 0.75);
      TH_update(s, &how, x, g, state[0], state[1], state[2]);
    }
}

COMPARE("update: many parameters at once, some of them tied", FLOATING) {
  THUpdate how = {TH_UPDATE_SGD, 0.1, 0.5, 0, 0.9};
  std::vector<THTensor *> sets;
  for (int64_t i = 0; i < 70; i++) {
    Sizes sizes = {2, 1 + i * i % 13};
    THTensor *x = t.input(sizes), *g = t.input(sizes);
    if (i % 9 == 0) g = TH_transpose(s, t.input({sizes[1], 2}), 0, 1);
    sets.insert(sets.end(), {x, g, t.input(sizes), nullptr, nullptr});
    if (i == 67) sets.insert(sets.end(), {x, g, t.input(sizes), nullptr, nullptr});
  }
  TH_updateAll(s, &how, sets.size() / 5, sets.data());
}
