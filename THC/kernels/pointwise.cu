#include "kernels/rows.cuh"

namespace thc {
namespace {

/* Each tensor has the row's type, or is a mask. Runs count as whole only if none is. */

template <typename T>
INLINE Pack<Computed<T>> read(Untyped operand, const Run<4> &run, int n) {
  if (run.whole || operand.dtype != TH_BYTE) return loadOr(0, operand.source<T>(), run, n);
  Pack<uint8_t> mask = load(operand.source<uint8_t>(), run, n);
  Pack<Computed<T>> pack;
  FOR_RUN (j) pack[j] = (Computed<T>)mask[j];
  return pack;
}

template <typename T>
INLINE void write(Untyped out, const Run<4> &run, const Pack<Computed<T>> &pack) {
  if (run.whole || out.dtype != TH_BYTE) return store(out.target<T>(), run, 0, pack);
  Pack<uint8_t> mask;
  FOR_RUN (j) mask[j] = (uint8_t)pack[j];
  store(out.target<uint8_t>(), run, 0, mask);
}

/* Not a lambda, since nvcc would not inline one so large, and would pass the run through memory. */
template <typename T>
struct Row {
  using real = Computed<T>;
  int number;
  Untyped out, x, y, z;
  typename Rows<real>::Number a, b;

  INLINE void operator()(const Run<4> &run) const {
    Pack<real> xs = read<T>(x, run, 1), ys = read<T>(y, run, 2), zs = read<T>(z, run, 3);
    write<T>(out, run, Rows<real>::apply(number, xs, ys, zs, a, b));
  }
};

template <typename T>
void applyRow(const Work &work, int row, const THTensor *out, THTensor *const *in, double a,
              double b) {
  using real = Computed<T>;
  const THTensor *operands[] = {out, in[0], in[1], in[2]};
  Loop<4> loop = runsOf(out->shape, operands);
  for (const THTensor *x : operands)
    if (x && x->dtype != in[0]->dtype) loop.whole = 0;
  forEachPack<std::is_floating_point_v<real> ? 4 : 0>(
      work, loop,
      Row<T>{row, Untyped::of(out), Untyped::of(in[0]), Untyped::of(in[1]), Untyped::of(in[2]),
             Rows<real>::toNumber(a), Rows<real>::toNumber(b)});
}

} // namespace

void pointwise(int row, const THTensor *out, THTensor *const operands[3], double a, double b) {
  Work work(out->device);
  FOR_ANY(operands[0], applyRow)(work, row, out, operands, a, b);
  work.finish();
}

} // namespace thc
