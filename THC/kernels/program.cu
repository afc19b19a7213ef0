/* A chain of pointwise rows in one pass over memory. Each thread interprets the program on one run,
 * whose values stay in its first-level cache. */
#include "kernels/rows.cuh"

namespace thc {
namespace {

constexpr int RESULTS = TH_PROGRAM_RESULTS, INPUTS = TH_PROGRAM_INPUTS;

template <typename T>
struct Interpreter {
  using real = Computed<T>;
  struct Step {
    real a, b;
    uint8_t row, x, y, z;
  };
  static_assert(TH_ROW_COUNT <= 256);

  Target<T> out[RESULTS];
  Source<T> in[INPUTS];
  Step step[TH_PROGRAM_STEPS];
  int result[RESULTS], inputs, steps;

  INLINE void operator()(const Run<RESULTS + INPUTS> &run) const {
    Pack<real> values[INPUTS + TH_PROGRAM_STEPS];
#pragma unroll
    for (int i = 0; i < INPUTS; i++)
      if (i < inputs) values[i] = load(in[i], run, RESULTS + i);
#pragma unroll 1
    for (int i = 0; i < steps; i++) {
      Step s = step[i];
      values[inputs + i] =
          Rows<real>::apply(s.row, values[s.x], values[s.y], values[s.z], s.a, s.b);
    }
#pragma unroll
    for (int i = 0; i < RESULTS; i++)
      if (out[i]) store(out[i], run, i, values[result[i]]);
  }
};

template <typename T>
void interpret(const Work &work, THTensor *const *out, THTensor *const *in, const THProgram *p) {
  using real = Computed<T>;
  const THTensor *operands[RESULTS + INPUTS] = {};
  Interpreter<T> machine = {};
  machine.inputs = p->inputs;
  machine.steps = p->steps;
  for (int i = 0; i < p->results; i++) {
    machine.out[i] = targetOf<T>(operands[i] = out[i]);
    machine.result[i] = p->result[i];
  }
  for (int i = 0; i < p->inputs; i++) machine.in[i] = sourceOf<T>(operands[RESULTS + i] = in[i]);
  for (int i = 0; i < p->steps; i++)
    machine.step[i] = {(real)p->a[i],    (real)p->b[i],    (uint8_t)p->row[i],
                       (uint8_t)p->x[i], (uint8_t)p->y[i], (uint8_t)p->z[i]};
  forEach(work, runsOf(out[0]->shape, operands), machine);
}

} // namespace

bool program(THTensor *const *out, THTensor *const *in, const THProgram *program) {
  Work work(out[0]->device);
  FOR_FLOATING(out[0], interpret)(work, out, in, program);
  return work.finish();
}

} // namespace thc
