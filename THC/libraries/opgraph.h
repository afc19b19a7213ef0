/* cuDNN's graph API: its descriptors, and the graphs of operations that they describe. */
#pragma once

#include <cudnn_graph.h>

#include <deque>
#include <memory>
#include <vector>

#include "TH/convolution.h"
#include "runtime/work.h"

namespace thc {

/* Why cuDNN did not do something. It is no error yet, as there may be another way. */
struct Refusal {
  cudnnStatus_t status = CUDNN_STATUS_SUCCESS;
  char reason[300] = "";

  /* Returns whether a call succeeded. If not, it becomes the refusal, unless the one before is
   * about the installation and so tells more. */
  bool passes(cudnnStatus_t outcome);

  bool isForMemory() const {
    return status == CUDNN_STATUS_INTERNAL_ERROR_HOST_ALLOCATION_FAILED ||
           status == CUDNN_STATUS_INTERNAL_ERROR_DEVICE_ALLOCATION_FAILED;
  }

  /* `action` completes "cuDNN could not ...". */
  void raise(const char *action) const;
};

/* After a call on it has failed, the later ones do nothing. */
class Descriptor {
 public:
  Descriptor() = default;
  Descriptor(cudnnBackendDescriptorType_t type, Refusal &refusal);

  template <typename T>
  Descriptor &set(cudnnBackendAttributeName_t name, const T *values, int64_t count) {
    sound =
        sound && why->passes(cudnnBackendSetAttribute(raw(), name, typeOf(values), count, values));
    return *this;
  }

  template <typename T>
  Descriptor &set(cudnnBackendAttributeName_t name, T value) {
    return set(name, &value, 1);
  }

  /* Returns whether every call has succeeded. */
  bool finalize() { return sound = sound && why->passes(cudnnBackendFinalize(raw())); }

  /* Returns how many values there are, or -1. With no room it only counts them. */
  template <typename T>
  int64_t get(cudnnBackendAttributeName_t name, T *values, int64_t room) const {
    int64_t count = 0;
    return why->passes(cudnnBackendGetAttribute(raw(), name, typeOf(values), room, &count, values))
               ? count
               : -1;
  }

  cudnnBackendDescriptor_t raw() const { return made.get(); }

 private:
#define TYPE(T, NAME) \
  static cudnnBackendAttributeType_t typeOf(T const *) { return CUDNN_TYPE_##NAME; }
  TYPE(bool, BOOLEAN)
  TYPE(int64_t, INT64)
  TYPE(float, FLOAT)
  TYPE(double, DOUBLE)
  TYPE(char *, VOID_PTR)
  TYPE(cudnnHandle_t, HANDLE)
  TYPE(cudnnBackendDescriptor_t, BACKEND_DESCRIPTOR)
  TYPE(cudnnDataType_t, DATA_TYPE)
  TYPE(cudnnConvolutionMode_t, CONVOLUTION_MODE)
  TYPE(cudnnPointwiseMode_t, POINTWISE_MODE)
  TYPE(cudnnNanPropagation_t, NAN_PROPOGATION)
  TYPE(cudnnReduceTensorOp_t, REDUCTION_OPERATOR_TYPE)
  TYPE(cudnnBackendHeurMode_t, HEUR_MODE)
  TYPE(cudnnBackendNumericalNote_t, NUMERICAL_NOTE)
  TYPE(cudnnBackendBehaviorNote_t, BEHAVIOR_NOTE)
#undef TYPE

  struct Destroy {
    void operator()(cudnnBackendDescriptor_t raw) const { cudnnBackendDestroyDescriptor(raw); }
  };

  std::unique_ptr<void, Destroy> made;
  Refusal *why = nullptr;
  bool sound = false;
};

/* An address for each tensor of a graph, by its identifier. */
struct Bindings {
  std::vector<int64_t> identifiers;
  std::vector<char *> addresses;

  void add(int64_t identifier, void *address) {
    identifiers.push_back(identifier);
    addresses.push_back((char *)address);
  }
};

/* The three passes of y = convolution(x, weight), named by the tensor that each writes. */
enum class Pass { Y, X, WEIGHT };

/* An operation takes its result first, and returns it. */
class Graph {
 public:
  struct Value {
    cudnnBackendDescriptor_t raw;
    cudnnDataType_t type;
    THTensor layout;
  };

  explicit Graph(Refusal &refusal) : why(refusal) {}

  /* Memory that each run binds to `slot`, laid out like x and aligned to 16 bytes. */
  Value tensor(int slot, const THTensor &x);

  /* A value that passes from one operation to the next, and need never be stored. */
  Value temporary(cudnnDataType_t type, const THTensor &layout);

  Value constant(float value);
  Value constant(int32_t value);

  Value pointwise(const Value &y, cudnnPointwiseMode_t mode, std::initializer_list<Value> operands);

  /* The same into a temporary like the first operand. */
  Value pointwise(cudnnPointwiseMode_t mode, std::initializer_list<Value> operands);

  /* Each element's index along a dimension of x. */
  Value indices(const Value &x, int64_t dim);

  /* Over the dimensions in which y has size 1, or fewer heads than x. */
  Value reduce(const Value &y, cudnnReduceTensorOp_t kind, const Value &x);

  Value multiply(const Value &c, const Value &a, const Value &b);

  /* x with its last two dimensions swapped, in `type`. */
  Value transpose(const Value &x, cudnnDataType_t type);

  /* With `add`, the result is added to what its tensor holds. */
  void convolve(Pass pass, const Value &y, const Value &x, const Value &weight,
                const THConvolution &how, bool add);

  /* Ends the description. Returns whether cuDNN has accepted all of it. */
  bool finalize(cudnnHandle_t handle);

  cudnnBackendDescriptor_t raw() const { return whole.raw(); }

  /* Those of the constants, to which a run adds its own. */
  Bindings constants;

  static int64_t identifierOf(int slot) { return slot + 1; }

 private:
  Descriptor &make(cudnnBackendDescriptorType_t type);
  cudnnBackendDescriptor_t done(Descriptor &descriptor);
  Descriptor &describe(int64_t identifier, cudnnDataType_t type, const THTensor &layout);
  Value constant(cudnnDataType_t type, const void *value);
  Value apply(const Value &y, Descriptor &function, std::initializer_list<Value> operands);

  Refusal &why;
  bool sound = true;
  int64_t nextIdentifier = 100;
  std::deque<Descriptor> parts;
  std::deque<int64_t> numbers; /* room for each constant */
  std::vector<cudnnBackendDescriptor_t> operations;
  Descriptor whole;
};

} // namespace thc
