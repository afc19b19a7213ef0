/* Products that go on to a bias, a residual and an activation. The library does what it can of
 * those before it stores a result, and the rest takes one more pass. */
#include <cmath>

#include "kernels/kernels.h"
#include "libraries/libraries.h"

namespace thc {
namespace {

void applyEpilogue(const THTensor &out, const THEpilogue &epilogue) {
  THTensor result = out, bias = epilogue.bias ? alongChannels(*epilogue.bias, out.dim) : THTensor{};
  THTensor *in[3] = {&result}, *results[] = {&result};
  THProgram p = {};
  p.inputs = p.results = 1;
  if (epilogue.bias) in[p.inputs++] = &bias;
  if (epilogue.residual) in[p.inputs++] = const_cast<THTensor *>(epilogue.residual);
  auto append = [&](THActivation f, int operand) {
    int i = p.steps++;
    p.row[i] = f.row, p.a[i] = f.a, p.b[i] = f.b, p.x[i] = p.result[0], p.y[i] = operand;
    p.result[0] = p.inputs + i;
  };
  for (int term = 1; term < p.inputs; term++) append({TH_ROW_add}, term);
  if (epilogue.activation.row != TH_NO_ROW) append(epilogue.activation, 0);
  if (p.steps == 1) applyTo(out, p.row[0], in[1], p.a[0], p.b[0]);
  if (p.steps > 1) program(results, in, &p);
}

THTensor asBatch(const THTensor &matrix) {
  THTensor x = matrix;
  x.shape = shapeOf({1, matrix.size[0], matrix.size[1]});
  x.stride[0] = 0, x.stride[1] = matrix.stride[0], x.stride[2] = matrix.stride[1];
  return x;
}

THTensor channelsLastView(const THTensor &packed, const THShape &shape) {
  THTensor weight = reshaped(packed, shape);
  memcpy(weight.stride, channelsLastLayout(shape).stride, sizeof weight.stride);
  return weight;
}

} // namespace

bool beginsWithNan(const THTensor &x) {
  double first = 0;
  transfer(&first, addressOf(&x), TH_dtypeSize(x.dtype));
  return !TH_failed() && std::isnan(TH_load(x.dtype, &first));
}

bool fusedConvolution(const THTensor *out, const THTensor *x, const THTensor *weight,
                      const THConvolution *how, const THEpilogue *epilogue) {
  Work work(out->device);
  THEpilogue rest = *epilogue;
  if (x->dim > 2) {
    rest = convolveFused(*out, *x, *weight, *how, rest);
  } else if (x->size[1] == 0) {
    fill(out, 0);
  } else {
    THTensor residual = rest.residual ? asBatch(*rest.residual) : THTensor{};
    if (rest.residual) rest.residual = &residual;
    rest =
        multiplyFused(work, asBatch(*out), asBatch(*x), transposed(asBatch(*weight), 1, 2), rest);
    if (rest.residual) rest.residual = epilogue->residual;
  }
  applyEpilogue(*out, rest);
  return work.finish();
}

bool convolution(const THTensor *out, const THTensor *x, const THTensor *weight,
                 const THTensor *bias, const THConvolution *how) {
  THEpilogue epilogue = NO_EPILOGUE;
  epilogue.bias = bias;
  return fusedConvolution(out, x, weight, how, &epilogue);
}

/* ---- A packed weight is one with its channels last, as the tensor cores read it. ---- */

int64_t packedSize(const THShape *weight, const THConvolution *) {
  bool alike = weight->size[1] == 1 || TH_product(weight, 2, weight->dim) == 1;
  return alike ? 0 : TH_product(weight, 0, weight->dim);
}

bool packWeight(const THTensor *packed, const THTensor *weight, const THConvolution *) {
  THTensor view = channelsLastView(*packed, weight->shape);
  copy(&view, weight);
  return !TH_failed();
}

bool packedConvolution(const THTensor *out, const THTensor *x, const THTensor *packed,
                       const THShape *shape, const THConvolution *how, const THEpilogue *epilogue) {
  THTensor weight = channelsLastView(*packed, *shape);
  return fusedConvolution(out, x, &weight, how, epilogue);
}

} // namespace thc
