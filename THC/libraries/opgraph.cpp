#include "libraries/opgraph.h"

#include <cstring>

#include "kernels/types.h"
#include "libraries/libraries.h"

namespace thc {
namespace {

using Value = Graph::Value;

cudnnDataType_t typeOf(THDtype dtype) {
  switch (dtype) {
    case TH_HALF: return CUDNN_DATA_HALF;
    case TH_BFLOAT16: return CUDNN_DATA_BFLOAT16;
    case TH_FLOAT: return CUDNN_DATA_FLOAT;
    case TH_DOUBLE: return CUDNN_DATA_DOUBLE;
    default: return refuseType(dtype), cudnnDataType_t{};
  }
}

cudnnDataType_t arithmeticOf(const Value &x) {
  return x.type == CUDNN_DATA_HALF || x.type == CUDNN_DATA_BFLOAT16 ? CUDNN_DATA_FLOAT : x.type;
}

/* A driver, a runtime, a GPU or a part of cuDNN that does not fit the rest or is missing. */
bool isAboutInstallation(cudnnStatus_t status) {
  return (status >= CUDNN_STATUS_NOT_SUPPORTED_INCOMPATIBLE_CUDA_DRIVER &&
          status <= CUDNN_STATUS_NOT_SUPPORTED_SUBLIBRARY_UNAVAILABLE) ||
         CUDNN_STATUS_CATEGORY(status) == CUDNN_STATUS_CATEGORY(CUDNN_STATUS_NOT_INITIALIZED);
}

} // namespace

bool Refusal::passes(cudnnStatus_t outcome) {
  if (outcome == CUDNN_STATUS_SUCCESS) return true;
  char text[sizeof reason] = "";
  cudnnGetLastErrorString(text, sizeof text); /* which also clears it */
  if (isAboutInstallation(status)) return false;
  status = outcome;
  memcpy(reason, text, sizeof text);
  return false;
}

void Refusal::raise(const char *action) const {
  TH_setError(isForMemory() ? TH_OUT_OF_MEMORY : TH_INVALID, "cuDNN could not %s: %s%s%s", action,
              status ? cudnnGetErrorString(status) : "it has no engine for that",
              *reason ? ": " : "", reason);
}

Descriptor::Descriptor(cudnnBackendDescriptorType_t type, Refusal &refusal) : why(&refusal) {
  cudnnBackendDescriptor_t fresh = nullptr;
  sound = refusal.passes(cudnnBackendCreateDescriptor(type, &fresh));
  made.reset(fresh);
}

/* ---- Values ---- */

Descriptor &Graph::make(cudnnBackendDescriptorType_t type) {
  return sound ? parts.emplace_back(type, why) : parts.emplace_back();
}

cudnnBackendDescriptor_t Graph::done(Descriptor &descriptor) {
  sound = descriptor.finalize();
  return descriptor.raw();
}

Descriptor &Graph::describe(int64_t identifier, cudnnDataType_t type, const THTensor &layout) {
  return make(CUDNN_BACKEND_TENSOR_DESCRIPTOR)
      .set(CUDNN_ATTR_TENSOR_UNIQUE_ID, identifier)
      .set(CUDNN_ATTR_TENSOR_DATA_TYPE, type)
      .set(CUDNN_ATTR_TENSOR_DIMENSIONS, layout.size, layout.dim)
      .set(CUDNN_ATTR_TENSOR_STRIDES, layout.stride, layout.dim)
      .set(CUDNN_ATTR_TENSOR_BYTE_ALIGNMENT, ALIGNMENT);
}

Value Graph::tensor(int slot, const THTensor &x) {
  return {done(describe(identifierOf(slot), typeOf(x.dtype), x)), typeOf(x.dtype), x};
}

Value Graph::temporary(cudnnDataType_t type, const THTensor &layout) {
  Descriptor &made = describe(nextIdentifier++, type, layout);
  return {done(made.set(CUDNN_ATTR_TENSOR_IS_VIRTUAL, true)), type, layout};
}

Value Graph::constant(cudnnDataType_t type, const void *value) {
  THTensor layout = contiguousLayout(shapeOf({1, 1, 1, 1}));
  constants.add(nextIdentifier, memcpy(&numbers.emplace_back(), value, sizeof(float)));
  Descriptor &made = describe(nextIdentifier++, type, layout);
  return {done(made.set(CUDNN_ATTR_TENSOR_IS_BY_VALUE, true)), type, layout};
}

Value Graph::constant(float value) { return constant(CUDNN_DATA_FLOAT, &value); }

Value Graph::constant(int32_t value) { return constant(CUDNN_DATA_INT32, &value); }

/* ---- Operations ---- */

Value Graph::apply(const Value &y, Descriptor &function, std::initializer_list<Value> operands) {
  constexpr cudnnBackendAttributeName_t NAMES[] = {CUDNN_ATTR_OPERATION_POINTWISE_XDESC,
                                                   CUDNN_ATTR_OPERATION_POINTWISE_BDESC,
                                                   CUDNN_ATTR_OPERATION_POINTWISE_TDESC};
  cudnnBackendDescriptor_t how = done(function);
  Descriptor &operation = make(CUDNN_BACKEND_OPERATION_POINTWISE_DESCRIPTOR)
                              .set(CUDNN_ATTR_OPERATION_POINTWISE_PW_DESCRIPTOR, how)
                              .set(CUDNN_ATTR_OPERATION_POINTWISE_YDESC, y.raw);
  for (size_t i = 0; i < operands.size(); i++) operation.set(NAMES[i], operands.begin()[i].raw);
  operations.push_back(done(operation));
  return y;
}

Value Graph::pointwise(const Value &y, cudnnPointwiseMode_t mode,
                       std::initializer_list<Value> operands) {
  Descriptor &function = make(CUDNN_BACKEND_POINTWISE_DESCRIPTOR)
                             .set(CUDNN_ATTR_POINTWISE_MODE, mode)
                             .set(CUDNN_ATTR_POINTWISE_MATH_PREC, arithmeticOf(y));
  if (mode == CUDNN_POINTWISE_RELU_FWD)
    function.set(CUDNN_ATTR_POINTWISE_NAN_PROPAGATION, CUDNN_PROPAGATE_NAN);
  return apply(y, function, operands);
}

Value Graph::pointwise(cudnnPointwiseMode_t mode, std::initializer_list<Value> operands) {
  const Value &x = *operands.begin();
  return pointwise(temporary(arithmeticOf(x), x.layout), mode, operands);
}

Value Graph::indices(const Value &x, int64_t dim) {
  Value y = temporary(CUDNN_DATA_INT32, x.layout);
  return apply(y,
               make(CUDNN_BACKEND_POINTWISE_DESCRIPTOR)
                   .set(CUDNN_ATTR_POINTWISE_MODE, CUDNN_POINTWISE_GEN_INDEX)
                   .set(CUDNN_ATTR_POINTWISE_MATH_PREC, arithmeticOf(x))
                   .set(CUDNN_ATTR_POINTWISE_AXIS, dim),
               {x});
}

Value Graph::reduce(const Value &y, cudnnReduceTensorOp_t kind, const Value &x) {
  auto how = done(make(CUDNN_BACKEND_REDUCTION_DESCRIPTOR)
                      .set(CUDNN_ATTR_REDUCTION_COMP_TYPE, arithmeticOf(y))
                      .set(CUDNN_ATTR_REDUCTION_OPERATOR, kind));
  operations.push_back(done(make(CUDNN_BACKEND_OPERATION_REDUCTION_DESCRIPTOR)
                                .set(CUDNN_ATTR_OPERATION_REDUCTION_DESC, how)
                                .set(CUDNN_ATTR_OPERATION_REDUCTION_XDESC, x.raw)
                                .set(CUDNN_ATTR_OPERATION_REDUCTION_YDESC, y.raw)));
  return y;
}

Value Graph::multiply(const Value &c, const Value &a, const Value &b) {
  auto how =
      done(make(CUDNN_BACKEND_MATMUL_DESCRIPTOR).set(CUDNN_ATTR_MATMUL_COMP_TYPE, arithmeticOf(c)));
  operations.push_back(done(make(CUDNN_BACKEND_OPERATION_MATMUL_DESCRIPTOR)
                                .set(CUDNN_ATTR_OPERATION_MATMUL_DESC, how)
                                .set(CUDNN_ATTR_OPERATION_MATMUL_ADESC, a.raw)
                                .set(CUDNN_ATTR_OPERATION_MATMUL_BDESC, b.raw)
                                .set(CUDNN_ATTR_OPERATION_MATMUL_CDESC, c.raw)));
  return c;
}

Value Graph::transpose(const Value &x, cudnnDataType_t type) {
  Value y = temporary(type, transposed(x.layout, x.layout.dim - 2, x.layout.dim - 1));
  operations.push_back(done(make(CUDNN_BACKEND_OPERATION_RESHAPE_DESCRIPTOR)
                                .set(CUDNN_ATTR_OPERATION_RESHAPE_XDESC, x.raw)
                                .set(CUDNN_ATTR_OPERATION_RESHAPE_YDESC, y.raw)));
  return y;
}

/* cuDNN tells the number of groups from the channels of x and of the weight. */
void Graph::convolve(Pass pass, const Value &y, const Value &x, const Value &weight,
                     const THConvolution &how, bool add) {
#define NAMES(KIND, PASS, Y, X, W)                           \
  {                                                          \
    CUDNN_BACKEND_OPERATION_CONVOLUTION_##KIND##_DESCRIPTOR, \
        CUDNN_ATTR_OPERATION_CONVOLUTION_##PASS##_##Y,       \
        CUDNN_ATTR_OPERATION_CONVOLUTION_##PASS##_##X,       \
        CUDNN_ATTR_OPERATION_CONVOLUTION_##PASS##_##W,       \
        CUDNN_ATTR_OPERATION_CONVOLUTION_##PASS##_CONV_DESC, \
        CUDNN_ATTR_OPERATION_CONVOLUTION_##PASS##_ALPHA,     \
        CUDNN_ATTR_OPERATION_CONVOLUTION_##PASS##_BETA       \
  }
  constexpr struct {
    cudnnBackendDescriptorType_t kind;
    cudnnBackendAttributeName_t y, x, weight, window, alpha, beta;
  } PASSES[] = {NAMES(FORWARD, FORWARD, Y, X, W), NAMES(BACKWARD_DATA, BWD_DATA, DY, DX, W),
                NAMES(BACKWARD_FILTER, BWD_FILTER, DY, X, DW)};
#undef NAMES
  const auto &names = PASSES[(int)pass];
  int64_t dims = x.layout.dim - 2;
  auto window = done(make(CUDNN_BACKEND_CONVOLUTION_DESCRIPTOR)
                         .set(CUDNN_ATTR_CONVOLUTION_COMP_TYPE, arithmeticOf(x))
                         .set(CUDNN_ATTR_CONVOLUTION_CONV_MODE, CUDNN_CROSS_CORRELATION)
                         .set(CUDNN_ATTR_CONVOLUTION_SPATIAL_DIMS, dims)
                         .set(CUDNN_ATTR_CONVOLUTION_PRE_PADDINGS, how.padding, dims)
                         .set(CUDNN_ATTR_CONVOLUTION_POST_PADDINGS, how.padding, dims)
                         .set(CUDNN_ATTR_CONVOLUTION_FILTER_STRIDES, how.stride, dims)
                         .set(CUDNN_ATTR_CONVOLUTION_DILATIONS, how.dilation, dims));
  Descriptor &operation = make(names.kind)
                              .set(names.window, window)
                              .set(names.y, y.raw)
                              .set(names.x, x.raw)
                              .set(names.weight, weight.raw);
  if (x.type == CUDNN_DATA_DOUBLE)
    operation.set(names.alpha, 1.0).set(names.beta, (double)add);
  else
    operation.set(names.alpha, 1.0f).set(names.beta, (float)add);
  operations.push_back(done(operation));
}

bool Graph::finalize(cudnnHandle_t handle) {
  whole = Descriptor(CUDNN_BACKEND_OPERATIONGRAPH_DESCRIPTOR, why);
  return sound && whole.set(CUDNN_ATTR_OPERATIONGRAPH_HANDLE, handle)
                      .set(CUDNN_ATTR_OPERATIONGRAPH_OPS, operations.data(), operations.size())
                      .finalize();
}

} // namespace thc
