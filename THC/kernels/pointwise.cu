#include "kernels/rows.cuh"

namespace thc {
namespace {

/* A tensor of the row's type, or a mask. */
struct Operand {
  void *data;
  bool bytes;
};

Operand operandOf(const THTensor *x) { return {addressOf(x), x && x->dtype == TH_BYTE}; }

template <typename real>
INLINE Pack<real> read(Operand operand, const Run<4> &run, int n) {
  if (!operand.bytes) return loadOr(0, (const real *)operand.data, run, n);
  Pack<uint8_t> mask = load((const uint8_t *)operand.data, run, n);
  Pack<real> pack;
  FOR_RUN (j) pack[j] = (real)mask[j];
  return pack;
}

template <typename real>
INLINE void write(Operand out, const Run<4> &run, const Pack<real> &pack) {
  if (!out.bytes) return store((real *)out.data, run, 0, pack);
  Pack<uint8_t> mask;
  FOR_RUN (j) mask[j] = (uint8_t)pack[j];
  store((uint8_t *)out.data, run, 0, mask);
}

/* Not a lambda, since nvcc would not inline one so large, and would pass the run through memory. */
template <typename real>
struct Row {
  int number;
  Operand out, x, y, z;
  typename Rows<real>::Number a, b;

  INLINE void operator()(const Run<4> &run) const {
    Pack<real> xs = read<real>(x, run, 1), ys = read<real>(y, run, 2), zs = read<real>(z, run, 3);
    write(out, run, Rows<real>::apply(number, xs, ys, zs, a, b));
  }
};

template <typename real>
void applyRow(const Work &work, int row, const THTensor *out, THTensor *const *in, double a,
              double b) {
  forEach(work, runsOf(out->shape, {out, in[0], in[1], in[2]}),
          Row<real>{row, operandOf(out), operandOf(in[0]), operandOf(in[1]), operandOf(in[2]),
                    Rows<real>::toNumber(a), Rows<real>::toNumber(b)});
}

} // namespace

void pointwise(int row, const THTensor *out, THTensor *const operands[3], double a, double b) {
  Work work(out->device);
  FOR_NUMBER(operands[0], applyRow)(work, row, out, operands, a, b);
  work.finish();
}

} // namespace thc
