/* Gather and scatter. A scatter has no atomic steps: the values for one element are added in an
 * order that depends only on the index, so its results repeat exactly. */
#include "kernels/loop.cuh"

namespace thc {
namespace {

/* The dimension that an index picks from. */
struct Axis {
  int dim;
  int64_t size, stride;
  Fault *fault;

  INLINE bool admits(int64_t index) const {
    if ((uint64_t)index - TH_INDEX_BASE < (uint64_t)size) return true;
    report(fault, Fault::INDEX, (double)index, size, dim);
    return false;
  }

  INLINE int64_t offsetOf(int64_t index) const { return (index - TH_INDEX_BASE) * stride; }
};

Axis axisOf(const THTensor *x, int dim) {
  return {dim, x->size[dim], x->stride[dim], faultOf(x->device)};
}

template <typename T>
void gatherAs(const Work &work, const THTensor *out, const THTensor *x, int dim,
              const THTensor *index) {
  T *to = dataOf<T>(out);
  const T *from = dataOf<T>(x);
  const int64_t *picks = dataOf<int64_t>(index);
  Axis axis = axisOf(x, dim);
  THTensor starts = heads(*x, dim);
  forEach(work, runsOf(out->shape, {out, index, &starts}), [=] __device__(const Run<3> &run) {
    Pack<int64_t> pick = load(picks, run, 1);
    Pack<T> values = {};
    FOR_RUN (j) {
      if (j < run.length && axis.admits(pick[j]))
        values[j] = from[run.at[2] + j * run.step[2] + axis.offsetOf(pick[j])];
    }
    store(to, run, 0, values);
  });
}

/* ---- Scatter ---- */

/* Up to this many entries, a thread takes a whole slice of the index. */
constexpr int SHORT = 32;

/* The most entries that a thread adds up. */
constexpr int SEGMENT = 64;

/* The index without the repeats that an expansion gave it across the slices. */
THTensor distinct(THTensor index, int dim) {
  for (int d = 0; d < index.dim; d++)
    if (d != dim && index.stride[d] == 0) index.size[d] = 1;
  return index;
}

/* A flag on the device, which is set if any entry is out of range. */
const int *checkIndex(Work &work, const THTensor &index, Axis axis) {
  int *refused = work.array<int>(1);
  const int64_t *picks = dataOf<int64_t>(&index);
  if (!TH_failed()) check(cudaMemsetAsync(refused, 0, sizeof(int), work.stream), "clear memory");
  forEach(work, elementsOf(index.shape, {&index}), [=] __device__(const Run<1> &e) {
    if (!axis.admits(picks[e.at[0]])) *refused = 1;
  });
  return refused;
}

struct Scatter {
  const THTensor *out, *source;
  Axis axis;
  const int *refused;
  bool add;
};

template <typename real>
INLINE real combine(bool add, real held, real value) {
  using Sum = std::conditional_t<std::is_integral_v<real>, uint64_t, real>;
  return add ? (real)((Sum)held + (Sum)value) : value;
}

template <typename real>
void scatterSlices(const Work &work, Scatter s, const THTensor *index) {
  int dim = s.axis.dim;
  real *out = dataOf<real>(s.out);
  const real *source = dataOf<real>(s.source);
  const int64_t *picks = dataOf<int64_t>(index);
  int64_t length = index->size[dim], pickStep = index->stride[dim], step = s.source->stride[dim];
  THTensor starts = heads(*s.out, dim);
  forEach(work, elementsOf(starts.shape, {&starts, index, s.source}),
          [=] __device__(const Run<3> &slice) {
            if (*s.refused) return;
            for (int64_t i = 0; i < length; i++) {
              real &target = out[slice.at[0] + s.axis.offsetOf(picks[slice.at[1] + i * pickStep])];
              target = combine(s.add, target, source[slice.at[2] + i * step]);
            }
          });
}

/* With the index sorted, equal entries are neighbours. It is cut into segments, and in each the
 * first of such entries takes them all. If they go on from the segment before, their sum is carried
 * to another round, which has one entry for each segment. So however often a token of padding
 * comes, no thread adds much. `origins` is NULL, or says where in `source` each entry came from. */
template <typename real>
void scatterSorted(Work &work, Scatter s, const THTensor *sorted, const THTensor *origins) {
  int dim = s.axis.dim;
  int64_t length = sorted->size[dim], pickStep = sorted->stride[dim], step = s.source->stride[dim];
  THTensor heirs = *sorted, carried = {};
  if (s.add && length > SEGMENT) {
    THShape shape = s.source->shape;
    heirs.size[dim] = shape.size[dim] = TH_ceilDiv(length, SEGMENT);
    heirs.stride[dim] *= SEGMENT;
    carried = work.tensor(s.source->dtype, shape);
  }
  real *out = dataOf<real>(s.out), *carries = dataOf<real>(&carried);
  const real *source = dataOf<real>(s.source);
  const int64_t *picks = dataOf<int64_t>(sorted), *origin = dataOf<int64_t>(origins);
  int64_t carryStep = carried.stride[dim];
  THTensor starts = heads(*s.out, dim), sourceStarts = heads(*s.source, dim);
  THTensor carryStarts = heads(carried, dim), ranks = indexAlong(s.source->shape, dim);
  enum { OUT, PICK, SOURCE, CARRY, RANK };
  forEach(work, elementsOf(s.source->shape, {&starts, sorted, &sourceStarts, &carryStarts, &ranks}),
          [=] __device__(const Run<5> &e) {
            if (*s.refused) return;
            int64_t rank = e.at[RANK], at = e.at[PICK], pick = picks[at];
            auto term = [&] {
              return source[e.at[SOURCE] + (origin ? origin[at] - TH_INDEX_BASE : rank) * step];
            };
            real *target = out + e.at[OUT] + s.axis.offsetOf(pick);
            if (!s.add) {
              if (rank == length - 1 || picks[at + pickStep] != pick) *target = term();
              return;
            }
            if (carries && rank % SEGMENT == 0) {
              real *carry = carries + e.at[CARRY] + rank / SEGMENT * carryStep;
              *carry = (real)-0.0; /* which adds nothing, even to -0 */
              if (rank > 0 && picks[at - pickStep] == pick) target = carry;
            }
            if (rank % SEGMENT != 0 && picks[at - pickStep] == pick) return;
            real sum = *target;
            int64_t end = lesser(length, (rank / SEGMENT + 1) * SEGMENT);
            for (; rank < end && picks[at] == pick; rank++, at += pickStep)
              sum = combine(true, sum, term());
            *target = sum;
          });
  s.source = &carried;
  if (carries) scatterSorted<real>(work, s, &heirs, nullptr);
}

} // namespace

bool gather(const THTensor *out, const THTensor *x, int dim, const THTensor *index) {
  Work work(out->device);
  FOR_SIZE(out, gatherAs)(work, out, x, dim, index);
  return work.finish();
}

bool scatter(const THTensor *out, int dim, const THTensor *index, const THTensor *source,
             bool add) {
  Work work(out->device);
  THTensor entries = distinct(*index, dim);
  Scatter s = {out, source, axisOf(out, dim), nullptr, add};
  THTensor bits = *out; /* a narrow type is never asked to add */
  if (TH_isNarrow(out->dtype)) bits.dtype = TH_SHORT;
  s.refused = checkIndex(work, entries, s.axis);
  if (index->size[dim] <= SHORT) {
    FOR_PLAIN(&bits, scatterSlices)(work, s, index);
  } else {
    THTensor sorted = work.tensor(TH_LONG, entries.shape), origins = work.tensorLike(sorted);
    sort(&sorted, &origins, &entries, dim, false);
    FOR_PLAIN(&bits, scatterSorted)(work, s, &sorted, &origins);
  }
  return work.finish();
}

} // namespace thc
