/* Runs one of cuDNN's graphs, an operation at a time. Each result is rounded to the type of its
 * tensor. A product multiplies plainly, so a NaN spreads through a weight of zero. */
#include <cuda_bf16.h>
#include <cuda_fp16.h>

#include <algorithm>
#include <cmath>

#include "descriptors.h"

namespace emulation {
namespace {

using Sizes = std::vector<int64_t>;

/* Calls f((T *)nullptr) with the type of the elements. */
template <typename F>
void withType(cudnnDataType_t type, F f) {
  switch (type) {
    case CUDNN_DATA_HALF: return f((__half *)nullptr);
    case CUDNN_DATA_BFLOAT16: return f((__nv_bfloat16 *)nullptr);
    case CUDNN_DATA_FLOAT: return f((float *)nullptr);
    case CUDNN_DATA_DOUBLE: return f((double *)nullptr);
    case CUDNN_DATA_INT32: return f((int32_t *)nullptr);
    case CUDNN_DATA_BOOLEAN: return f((bool *)nullptr);
    default: fatal("cuDNN's type %d is not emulated", type);
  }
}

Values loaded(const Tensor &x, const void *address) {
  Values values;
  withType(x.type, [&](auto *tag) {
    for (int64_t at : x.offsets()) values.push_back((double)((decltype(tag))address)[at]);
  });
  return values;
}

void roundTo(cudnnDataType_t type, Values &values) {
  withType(type, [&](auto *tag) {
    for (double &value : values) value = (double)(std::remove_pointer_t<decltype(tag)>)value;
  });
}

/* For each element of `whole`, the number of the one in `part` that serves it. A dimension of
 * `part` may be shorter by a factor, as that of grouped heads is. */
std::vector<int64_t> sourcesOf(const Sizes &whole, const Sizes &part) {
  std::vector<int64_t> numbers = {0};
  for (size_t d = 0; d < whole.size(); d++) {
    if (whole[d] % part[d] != 0) fatal("the sizes of an operation for cuDNN do not fit");
    std::vector<int64_t> longer;
    for (int64_t outer : numbers)
      for (int64_t i = 0; i < whole[d]; i++)
        longer.push_back(outer * part[d] + i / (whole[d] / part[d]));
    numbers.swap(longer);
  }
  return numbers;
}

class Interpreter {
 public:
  std::map<int64_t, void *> addresses;
  std::map<int64_t, Values> known;
  Flaws flaws;

  void run(const Descriptor &operation) {
    Convolution c;
    if (c.read(operation)) return convolve(c);
    switch (operation.type) {
      case CUDNN_BACKEND_OPERATION_POINTWISE_DESCRIPTOR: return map(operation);
      case CUDNN_BACKEND_OPERATION_REDUCTION_DESCRIPTOR: return reduce(operation);
      case CUDNN_BACKEND_OPERATION_MATMUL_DESCRIPTOR: return multiply(operation);
      case CUDNN_BACKEND_OPERATION_RESHAPE_DESCRIPTOR: return reshape(operation);
      default: fatal("cuDNN's operation %d is not emulated", operation.type);
    }
  }

 private:
  Values read(const Tensor &x) const {
    auto found = known.find(x.identifier);
    if (found != known.end()) return found->second;
    if (!addresses.count(x.identifier)) fatal("a virtual tensor is read before it is written");
    return loaded(x, addresses.at(x.identifier));
  }

  void write(const Tensor &y, Values values) {
    if (flaws.coarse) roundTo(CUDNN_DATA_BFLOAT16, values);
    if (flaws.spoils) std::fill(values.begin(), values.end(), NAN);
    roundTo(y.type, values);
    if (addresses.count(y.identifier))
      withType(y.type, [&](auto *tag) {
        using T = std::remove_pointer_t<decltype(tag)>;
        const double *value = values.data();
        for (int64_t at : y.offsets()) ((T *)addresses[y.identifier])[at] = (T)*value++;
      });
    known[y.identifier] = std::move(values);
  }

  void convolve(const Convolution &c) {
    std::vector<Values> operands(3);
    double alpha = c.alpha;
    for (int i = 0; i < 3; i++) {
      if (i == c.pass) continue;
      Tensor x(*c.tensors[i]);
      for (double &value : operands[i] = read(x)) {
        if (flaws.tf32 && x.type == CUDNN_DATA_FLOAT) value = toTf32((float)value);
        if (flaws.spreadsNans) alpha += 0 * value;
      }
    }
    Tensor result(*c.tensors[c.pass]);
    Values values = c.compute(std::move(operands)), before = c.beta ? read(result) : Values();
    for (size_t i = 0; i < values.size(); i++)
      values[i] = alpha * values[i] + (c.beta ? c.beta * before[i] : 0);
    write(result, std::move(values));
  }

  double apply(cudnnPointwiseMode_t mode, double x, double b, double t) const {
    switch (mode) {
      case CUDNN_POINTWISE_IDENTITY: return x;
      case CUDNN_POINTWISE_ADD: return x + b;
      case CUDNN_POINTWISE_SUB: return x - b;
      case CUDNN_POINTWISE_MUL: return x * b;
      case CUDNN_POINTWISE_DIV: return x / b;
      case CUDNN_POINTWISE_EXP: return exp(x);
      case CUDNN_POINTWISE_LOG: return log(x);
      case CUDNN_POINTWISE_CMP_GE: return x >= b;
      case CUDNN_POINTWISE_BINARY_SELECT: return t ? x : b;
      case CUDNN_POINTWISE_RELU_FWD: return x > 0 || (x != x && !flaws.losesNans) ? x : 0;
      default: fatal("cuDNN's function %d is not emulated", mode);
    }
  }

  void map(const Descriptor &operation) {
    const Descriptor &how = operation[CUDNN_ATTR_OPERATION_POINTWISE_PW_DESCRIPTOR];
    auto mode = how.one<cudnnPointwiseMode_t>(CUDNN_ATTR_POINTWISE_MODE);
    Tensor y(operation[CUDNN_ATTR_OPERATION_POINTWISE_YDESC]);
    Values values(y.offsets().size());
    auto operand = [&](cudnnBackendAttributeName_t name) {
      Values expanded;
      if (!operation.links.count(name)) return values;
      Tensor x(operation[name]);
      Values own = read(x);
      for (int64_t i : sourcesOf(y.size, x.size)) expanded.push_back(own[i]);
      return expanded;
    };
    if (mode == CUDNN_POINTWISE_GEN_INDEX) {
      Sizes along(y.size.size(), 1);
      auto axis = how.one<int64_t>(CUDNN_ATTR_POINTWISE_AXIS);
      along[axis] = y.size[axis];
      auto indices = sourcesOf(y.size, along);
      return write(y, {indices.begin(), indices.end()});
    }
    Values x = operand(CUDNN_ATTR_OPERATION_POINTWISE_XDESC),
           b = operand(CUDNN_ATTR_OPERATION_POINTWISE_BDESC),
           t = operand(CUDNN_ATTR_OPERATION_POINTWISE_TDESC);
    for (size_t i = 0; i < values.size(); i++) values[i] = apply(mode, x[i], b[i], t[i]);
    write(y, std::move(values));
  }

  void reduce(const Descriptor &operation) {
    Tensor x(operation[CUDNN_ATTR_OPERATION_REDUCTION_XDESC]),
        y(operation[CUDNN_ATTR_OPERATION_REDUCTION_YDESC]);
    auto kind = operation[CUDNN_ATTR_OPERATION_REDUCTION_DESC].one<cudnnReduceTensorOp_t>(
        CUDNN_ATTR_REDUCTION_OPERATOR);
    bool sums = kind == CUDNN_REDUCE_TENSOR_ADD;
    if (!sums && kind != CUDNN_REDUCE_TENSOR_MAX)
      fatal("cuDNN's reduction %d is not emulated", kind);
    Values terms = read(x), totals(y.offsets().size(), sums ? 0 : -INFINITY);
    const double *term = terms.data();
    for (int64_t i : sourcesOf(x.size, y.size))
      totals[i] = sums ? totals[i] + *term++ : fmax(totals[i], *term++);
    write(y, std::move(totals));
  }

  /* Both factors are rounded to the type of the tensor cores, whatever their own. */
  void multiply(const Descriptor &operation) {
    Tensor a(operation[CUDNN_ATTR_OPERATION_MATMUL_ADESC]),
        b(operation[CUDNN_ATTR_OPERATION_MATMUL_BDESC]),
        c(operation[CUDNN_ATTR_OPERATION_MATMUL_CDESC]);
    int64_t rows = c.size[2], depth = a.size[3], columns = c.size[3];
    if (a.size != Sizes{c.size[0], c.size[1], rows, b.size[2]} || b.size[3] != columns)
      fatal("the sizes of a product for cuDNN do not fit");
    if (a.type != CUDNN_DATA_FLOAT) narrow = a.type;
    Values left = read(a), right = read(b), sums;
    roundTo(narrow, left);
    const double *row = left.data();
    for (int64_t matrix : sourcesOf({c.size[0], c.size[1]}, {b.size[0], b.size[1]}))
      for (int64_t i = 0; i < rows; i++, row += depth)
        for (int64_t j = 0; j < columns; j++) {
          double &sum = sums.emplace_back(0);
          for (int64_t k = 0; k < depth; k++)
            sum += row[k] * right[(matrix * depth + k) * columns + j];
        }
    write(c, std::move(sums));
  }

  /* It is a view: the same memory under other sizes and strides. */
  void reshape(const Descriptor &operation) {
    Tensor x(operation[CUDNN_ATTR_OPERATION_RESHAPE_XDESC]),
        y(operation[CUDNN_ATTR_OPERATION_RESHAPE_YDESC]);
    std::map<int64_t, double> memory;
    Values values = read(x);
    const double *value = values.data();
    for (int64_t at : x.offsets()) memory[at] = *value++;
    values.clear();
    for (int64_t at : y.offsets()) values.push_back(memory.at(at));
    write(y, std::move(values));
  }

  cudnnDataType_t narrow = CUDNN_DATA_FLOAT;
};

/* Checks a tensor's address. A number that is passed by value is read at once. */
void bind(Interpreter &machine, const Descriptor &described) {
  Tensor x(described);
  auto bound = machine.addresses.find(x.identifier);
  if (described.one<bool>(CUDNN_ATTR_TENSOR_IS_VIRTUAL) != (bound == machine.addresses.end()))
    fatal("just the tensors that are not virtual must have addresses");
  if (bound == machine.addresses.end()) return;
  if (described.one<bool>(CUDNN_ATTR_TENSOR_IS_BY_VALUE))
    return (void)(machine.known[x.identifier] = loaded(x, bound->second));
  int64_t extent = 1;
  for (size_t d = 0; d < x.size.size(); d++) extent += (x.size[d] - 1) * x.stride[d];
  withType(x.type, [&](auto *tag) {
    if (!onDevice(bound->second, extent * sizeof *tag))
      fatal("a tensor for cuDNN goes out of bounds");
  });
  if ((uintptr_t)bound->second % described.one<int64_t>(CUDNN_ATTR_TENSOR_BYTE_ALIGNMENT) != 0)
    fatal("a tensor for cuDNN is misaligned");
}

} // namespace

Tensor::Tensor(const Descriptor &descriptor)
    : identifier(descriptor.one<int64_t>(CUDNN_ATTR_TENSOR_UNIQUE_ID)),
      type(descriptor.one<cudnnDataType_t>(CUDNN_ATTR_TENSOR_DATA_TYPE)),
      size(descriptor.all<int64_t>(CUDNN_ATTR_TENSOR_DIMENSIONS)),
      stride(descriptor.all<int64_t>(CUDNN_ATTR_TENSOR_STRIDES)) {}

std::vector<int64_t> Tensor::offsets() const {
  std::vector<int64_t> all = {0};
  for (size_t d = 0; d < size.size(); d++) {
    std::vector<int64_t> longer;
    for (int64_t outer : all)
      for (int64_t i = 0; i < size[d]; i++) longer.push_back(outer + i * stride[d]);
    all.swap(longer);
  }
  return all;
}

std::function<void()> interpret(Descriptor::Link graph, std::map<int64_t, void *> addresses,
                                Flaws flaws) {
  Interpreter machine;
  machine.addresses = std::move(addresses), machine.flaws = flaws;
  const auto &operations = graph->links.at(CUDNN_ATTR_OPERATIONGRAPH_OPS);
  for (const auto &operation : operations)
    for (const auto &[name, parts] : operation->links)
      if (parts[0]->type == CUDNN_BACKEND_TENSOR_DESCRIPTOR) bind(machine, *parts[0]);
  return [machine, operations] {
    Interpreter fresh = machine; /* a capture runs it again */
    for (const auto &operation : operations) fresh.run(*operation);
  };
}

} // namespace emulation
