#include "harness.h"

#include <algorithm>
#include <numeric>
#include <stdexcept>

namespace {

/* Elements before and after each input. */
constexpr int64_t MARGIN = 16;

const char *const LAYOUT_NAMES[] = {"contiguous", "channels-last", "misaligned", "gapped",
                                    "reversed"};

int64_t countOf(const Sizes &sizes) {
  return std::accumulate(sizes.begin(), sizes.end(), int64_t{1}, std::multiplies<>());
}

std::string text(double value) {
  char digits[32];
  snprintf(digits, sizeof digits, "%.17g", value);
  return digits;
}

Sizes stridesOf(const Sizes &sizes, Layout layout) {
  std::vector<int> order(sizes.size()); /* innermost first */
  std::iota(order.rbegin(), order.rend(), 0);
  if (layout == REVERSED) std::reverse(order.begin(), order.end());
  if (layout == CHANNELS_LAST && sizes.size() > 2)
    std::rotate(order.begin(), order.end() - 2, order.end() - 1);
  Sizes strides(sizes.size());
  int64_t stride = layout == GAPPED ? 2 : 1;
  for (int d : order) {
    strides[d] = stride;
    stride = stride * sizes[d] + (layout == GAPPED);
  }
  return strides;
}

/* Integers are compared as they are, since a double does not hold every long. */
void expectAlike(THScope *s, THTensor *wanted, THTensor *got, const Trial &t,
                 const std::string &what) {
  expect(got->device == GPU && got->dtype == wanted->dtype &&
             TH_sameShape(&got->shape, &wanted->shape),
         what + " has another device, type or shape");
  double tolerance = t.roundings * epsilonOf(TH_computedType(got->dtype));
  if (TH_isNarrow(got->dtype) && t.roundings > 0)
    tolerance += t.narrowRoundings * epsilonOf(got->dtype);
  got = TH_toDevice(s, TH_detach(s, got), TH_CPU);
  expectClose(valuesOf(s, wanted), valuesOf(s, got), tolerance, what);
  if (got->dtype == TH_LONG)
    expect(TH_item(TH_reduce(s, TH_SUM, TH_ne(s, wanted, got), TH_ALL_DIMS, true)) == 0,
           what + " differs in low bits");
}

void expectAlike(const Trial &cpu, const Trial &gpu, const std::string &where) {
  expect(cpu.results.size() == gpu.results.size(), where + "the results are not equally many");
  for (size_t i = 0; i < cpu.results.size(); i++)
    expectAlike(cpu.s, cpu.results[i], gpu.results[i], cpu,
                where + "result " + std::to_string(i + 1));
  for (size_t i = 0; i < cpu.bases.size(); i++)
    expectAlike(cpu.s, cpu.bases[i], gpu.bases[i], cpu, where + "input " + std::to_string(i + 1));
}

/* Runs what has been deferred. */
bool computeAll(const std::vector<THTensor *> &tensors) {
  return std::all_of(tensors.begin(), tensors.end(), [](THTensor *x) { return TH_readable(x); });
}

using Body = void (*)(Trial &, THScope *);

/* The temporaries that the body frees stay in the cache, which nothing touches before the replay.
 */
void compareCaptured(const Trial &cpu, Body body, const std::string &where) {
  const THBackend *backend = TH_backendOf(GPU);
  if (backend->uncached || cpu.needsHost) return;
  Trial gpu(cpu.s, GPU, cpu.dtype, cpu.layout);
  for (THTensor *x : cpu.originals) gpu.bases.push_back(TH_toDevice(cpu.s, x, GPU));
  expect(computeAll(gpu.bases) && backend->beginCapture(GPU, 0), where);
  body(gpu, cpu.s);
  computeAll(gpu.results);
  THCapture *capture = backend->endCapture(GPU);
  expect(capture && backend->replay(capture), where);
  backend->freeCapture(capture);
  expectAlike(cpu, gpu, where);
}

void compareOnce(THScope *s, THDtype dtype, Layout layout, Body body) {
  std::string where = std::string(TH_dtypeName(dtype)) + ", " + LAYOUT_NAMES[layout] + ", ";
  int64_t mark = TH_mark(s);
  Trial cpu(s, TH_CPU, dtype, layout), gpu(s, GPU, dtype, layout);
  for (Trial *trial : {&cpu, &gpu}) {
    body(*trial, s);
    expect(true, where + (trial == &gpu ? "on the device" : "on the CPU"));
  }
  expectAlike(cpu, gpu, where);
  if (TH_isNarrow(dtype) && layout == CONTIGUOUS) compareCaptured(cpu, body, where + "captured, ");
  TH_release(s, mark);
}

} // namespace

Types typesIn(unsigned set) {
  Types types;
  for (THDtype dtype = 0; dtype < TH_DTYPE_COUNT; dtype++)
    if (set >> dtype & 1) types.insert(dtype == TH_FLOAT ? types.begin() : types.end(), dtype);
  return types;
}

double epsilonOf(THDtype dtype) {
  return TH_isFloating(dtype) ? ldexp(1, 1 - TH_traitsOf(dtype)->digits) : 0;
}

THShape shapeOf(const Sizes &sizes) {
  THShape shape = {(int)sizes.size()};
  std::copy(sizes.begin(), sizes.end(), shape.size);
  return shape;
}

std::vector<double> valuesOf(THScope *s, THTensor *x) {
  expect(x);
  x = TH_contiguous(s, TH_cast(s, TH_toDevice(s, TH_detach(s, x), TH_CPU), TH_DOUBLE));
  expect(x && TH_readable(x));
  return {(double *)TH_data(x), (double *)TH_data(x) + TH_count(x)};
}

THTensor *tensorOf(THScope *s, THDtype dtype, THDevice device, const Sizes &sizes,
                   const std::vector<double> &values) {
  THShape shape = shapeOf(sizes);
  THTensor *x = TH_empty(s, TH_DOUBLE, TH_CPU, &shape);
  expect(x && TH_count(x) == (int64_t)values.size());
  std::copy(values.begin(), values.end(), (double *)TH_data(x));
  return TH_toDevice(s, TH_cast(s, x, dtype), device);
}

void expect(bool condition, const std::string &what) {
  if (TH_status() != TH_OK)
    throw std::runtime_error(what + (what.empty() ? "" : ": ") + TH_takeError());
  if (!condition && !isNull()) throw std::runtime_error(what);
}

void expectClose(const std::vector<double> &wanted, const std::vector<double> &got,
                 double tolerance, const std::string &what) {
  expect(wanted.size() == got.size(), what + " has another size");
  if (isNull()) return;
  const double *as = wanted.data(), *bs = got.data();
  for (size_t i = 0, count = got.size(); i < count; i++) {
    double a = as[i], b = bs[i];
    if (a == b || (a != a && b != b) ||
        (std::isfinite(a) && fabs(a - b) <= tolerance * (1 + fabs(a))))
      continue;
    expect(false, what + " differs at element " + std::to_string(i + 1) + ": " + text(b) +
                      ", not " + text(a));
  }
}

void expectError(const std::string &words) {
  std::string error = TH_status() != TH_OK ? TH_takeError() : "none";
  expect(error.find(words) != std::string::npos,
         "expected an error with \"" + words + "\", and got " + error);
}

/* The view is filled on the CPU, so that no kernel under test prepares an input. */
THTensor *Trial::placed(THDtype type, const Sizes &sizes, const std::vector<double> &values) {
  THShape shape = shapeOf(sizes);
  Sizes strides = stridesOf(sizes, layout);
  int64_t start = MARGIN + (layout == MISALIGNED), end = start + 1 + MARGIN;
  for (size_t d = 0; d < sizes.size(); d++) end += (sizes[d] - 1) * strides[d];
  auto viewOf = [&](THTensor *base) {
    THTensor *view = base ? TH_empty(s, type, base->device, TH_SHAPE(0)) : nullptr;
    expect(view && TH_setStorage(s, view, base->storage, start, &shape, strides.data()));
    return view;
  };
  if (inputCount++ < bases.size()) return viewOf(bases[inputCount - 1]);
  THTensor *base = TH_full(s, type, TH_CPU, TH_SHAPE(end), 77);
  TH_copy(s, viewOf(base), tensorOf(s, type, TH_CPU, sizes, values));
  originals.push_back(TH_clone(s, base));
  bases.push_back(TH_toDevice(s, base, device));
  return viewOf(bases.back());
}

THTensor *Trial::input(const Sizes &sizes, double low, double high) {
  if (!TH_isFloating(dtype))
    return whole(dtype, sizes, (int64_t)ceil(4 * low), (int64_t)(4 * high));
  std::vector<double> values(countOf(sizes));
  for (double &value : values) value = low + (high - low) * random() * 0x1p-32;
  return placed(dtype, sizes, values);
}

THTensor *Trial::leaf(const Sizes &sizes, double low, double high) {
  THTensor *x = input(sizes, low, high);
  if (!TH_isFloating(dtype)) return x;
  expect(TH_requireGrad(x, nullptr));
  leaves.push_back(x);
  return x;
}

THTensor *Trial::whole(THDtype type, const Sizes &sizes, int64_t low, int64_t high) {
  std::vector<double> values(countOf(sizes));
  for (double &value : values) value = (double)(low + (int64_t)(random() % (high - low + 1)));
  return placed(type, sizes, values);
}

THTensor *Trial::awkward(const Sizes &sizes) {
  const double special[] = {0, -0.0, 1, -1, 2.5, -0.5, 100, INFINITY, -INFINITY, NAN};
  std::vector<double> values(countOf(sizes));
  for (double &value : values)
    value = random() % 3 ? 12 * (random() * 0x1p-32 - 0.5) : special[random() % 10];
  return placed(dtype, sizes, values);
}

void Trial::give(THTensor *result) {
  expect(result, "result " + std::to_string(results.size() + 1));
  results.push_back(result);
  if (!TH_isTracked(s, result)) return;
  THTensor *seed = input({result->size, result->size + result->dim});
  std::vector<THTensor *> gradients(leaves.size());
  expect(TH_gradients(s, 1, &result, &seed, (int)leaves.size(), leaves.data(), gradients.data(),
                      TH_RETAIN_GRAPH));
  for (THTensor *gradient : gradients)
    if (gradient) results.push_back(gradient);
}

bool compare(const char *name, const Types &types, void (*body)(Trial &, THScope *)) {
  return enter(name, [=](THScope *s) {
    for (size_t i = 0; i < types.size(); i++)
      for (size_t layout = 0; layout < LAYOUT_COUNT; layout++)
        if (i == 0 || layout == CONTIGUOUS || layout == 1 + (i - 1) % (LAYOUT_COUNT - 1))
          compareOnce(s, types[i], (Layout)layout, body);
  });
}
