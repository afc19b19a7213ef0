/* What the stand-ins for cuDNN share. Its descriptors are kept here as they were given, and those
 * of a graph also go to the real library, which checks them. */
#pragma once

#include <cudnn_graph.h>

#include <map>
#include <memory>
#include <vector>

#include "emulation.h"

namespace emulation {

struct Descriptor {
  using Link = std::shared_ptr<Descriptor>;

  cudnnBackendDescriptorType_t type;
  cudnnBackendDescriptor_t real = nullptr;
  bool finalized = false;
  std::map<cudnnBackendAttributeName_t, std::vector<char>> bytes;
  std::map<cudnnBackendAttributeName_t, std::vector<Link>> links;
  int engine = 0; /* of a configuration, an engine or a plan */

  template <typename T>
  std::vector<T> all(cudnnBackendAttributeName_t name) const {
    auto found = bytes.find(name);
    if (found == bytes.end()) return {};
    return {(const T *)found->second.data(),
            (const T *)found->second.data() + found->second.size() / sizeof(T)};
  }

  /* Zero if it was not set. */
  template <typename T>
  T one(cudnnBackendAttributeName_t name) const {
    auto found = bytes.find(name);
    return found == bytes.end() ? T{} : *(const T *)found->second.data();
  }

  const Descriptor &operator[](cudnnBackendAttributeName_t name) const {
    return *links.at(name)[0];
  }
};

/* A described tensor. */
struct Tensor {
  int64_t identifier;
  cudnnDataType_t type;
  std::vector<int64_t> size, stride;

  explicit Tensor(const Descriptor &descriptor);

  /* The offsets of the elements, in row-major order. */
  std::vector<int64_t> offsets() const;
};

/* Elements in row-major order. */
using Values = std::vector<double>;

/* ---- convolution.cpp ---- */

struct Convolution {
  enum Pass { Y, X, WEIGHT } pass;
  const Descriptor *tensors[3], *window;
  double alpha, beta;

  /* Returns false if the operation is of another kind. */
  bool read(const Descriptor &operation);

  /* The result that `pass` names, from the other two. */
  Values compute(std::vector<Values> operands) const;
};

/* ---- interpreter.cpp ---- */

/* How an engine departs from exact arithmetic. */
struct Flaws {
  bool tf32;
  bool spreadsNans; /* to every result of a convolution */
  bool coarse;      /* its results have the digits of a bfloat16 */
  bool losesNans;   /* in a ReLU */
  bool spoils;      /* it leaves NaNs in every result */
};

/* The work of running a graph. It ends the process unless each tensor has been given an address on
 * the current device, aligned as it was described. */
std::function<void()> interpret(Descriptor::Link graph, std::map<int64_t, void *> addresses,
                                Flaws flaws);

} // namespace emulation
