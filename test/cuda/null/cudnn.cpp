/* The real cuDNN, which is handed the description of a device wherever THC hands it a handle. */
#include <cudnn.h>
#include <dlfcn.h>

#include <algorithm>
#include <cstring>
#include <fstream>
#include <iterator>
#include <map>
#include <string>

#include "null.h"

#define REAL(name) ((decltype(&name))dlsym(RTLD_NEXT, #name))

namespace {

using Descriptor = cudnnBackendDescriptor_t;

constexpr cudnnStatus_t DONE = CUDNN_STATUS_SUCCESS;

const auto create = REAL(cudnnBackendCreateDescriptor);
const auto set = REAL(cudnnBackendSetAttribute);
const auto get = REAL(cudnnBackendGetAttribute);
const auto finalize = REAL(cudnnBackendFinalize);

struct Facts {
  cudnnBackendDescriptorType_t type;
  bool attends;           /* whether it comes of a graph of matrix products */
  bool unloaded, onCores; /* of a plan */
};

auto &facts = *new std::map<Descriptor, Facts>;

cudnnStatus_t setDevice(Descriptor descriptor, cudnnBackendAttributeName_t name) {
  static const Descriptor device = [] {
    std::ifstream file(NULL_DEVICE_DESCRIPTION);
    std::string json(std::istreambuf_iterator<char>(file), {});
    Descriptor made = nullptr;
    create(CUDNN_BACKEND_DEVICEPROP_DESCRIPTOR, &made);
    set(made, CUDNN_ATTR_DEVICEPROP_JSON_REPRESENTATION, CUDNN_TYPE_CHAR, (int64_t)json.size(),
        json.data());
    finalize(made);
    return made;
  }();
  return set(descriptor, name, CUDNN_TYPE_BACKEND_DESCRIPTOR, 1, &device);
}

bool usesTensorCores(Descriptor configuration) {
  Descriptor engine;
  cudnnBackendNumericalNote_t notes[CUDNN_NUMERICAL_NOTE_TYPE_COUNT];
  int64_t count = 0;
  create(CUDNN_BACKEND_ENGINE_DESCRIPTOR, &engine);
  get(configuration, CUDNN_ATTR_ENGINECFG_ENGINE, CUDNN_TYPE_BACKEND_DESCRIPTOR, 1, &count,
      &engine);
  get(engine, CUDNN_ATTR_ENGINE_NUMERICAL_NOTE, CUDNN_TYPE_NUMERICAL_NOTE, std::size(notes), &count,
      notes);
  cudnnBackendDestroyDescriptor(engine);
  return std::count(notes, notes + count, CUDNN_NUMERICAL_NOTE_TENSOR_CORE) > 0;
}

} // namespace

cudnnStatus_t cudnnCreate(cudnnHandle_t *handle) { return *handle = (cudnnHandle_t)&counts, DONE; }

cudnnStatus_t cudnnSetStream(cudnnHandle_t, cudaStream_t) { return DONE; }

cudnnStatus_t cudnnBackendCreateDescriptor(cudnnBackendDescriptorType_t type, Descriptor *made) {
  if (cudnnStatus_t status = create(type, made)) return status;
  facts[*made] = {type, type == CUDNN_BACKEND_OPERATION_MATMUL_DESCRIPTOR};
  if (type != CUDNN_BACKEND_ENGINEHEUR_DESCRIPTOR) return DONE;
  counts.rankings++;
  return setDevice(*made, CUDNN_ATTR_ENGINEHEUR_DEVICEPROP);
}

cudnnStatus_t cudnnBackendSetAttribute(Descriptor descriptor, cudnnBackendAttributeName_t name,
                                       cudnnBackendAttributeType_t type, int64_t count,
                                       const void *values) {
  if (name == CUDNN_ATTR_OPERATIONGRAPH_HANDLE) return DONE;
  if (name == CUDNN_ATTR_EXECUTION_PLAN_HANDLE)
    return setDevice(descriptor, CUDNN_ATTR_EXECUTION_PLAN_DEVICEPROP);
  if (name == CUDNN_ATTR_EXECUTION_PLAN_ENGINE_CONFIG)
    facts[descriptor].onCores = usesTensorCores(*(const Descriptor *)values);
  for (int64_t i = 0; type == CUDNN_TYPE_BACKEND_DESCRIPTOR && i < count; i++)
    facts[descriptor].attends |= facts[((const Descriptor *)values)[i]].attends;
  return set(descriptor, name, type, count, values);
}

/* cuDNN compiles the kernels of an attention as it finalises the plan, which works here, and then
 * has the driver load them, which cannot. A convolution's plan gets no such pardon. */
cudnnStatus_t cudnnBackendFinalize(Descriptor descriptor) {
  cudnnStatus_t status = finalize(descriptor);
  Facts &own = facts[descriptor];
  if (own.type != CUDNN_BACKEND_EXECUTION_PLAN_DESCRIPTOR) return status;
  if (own.attends && status == CUDNN_STATUS_EXECUTION_FAILED_CUDA_DRIVER) {
    char reason[1024] = "";
    cudnnGetLastErrorString(reason, sizeof reason);
    if ((own.unloaded = strstr(reason, "cuLibraryLoadData") || strstr(reason, "cuModuleLoad")))
      status = DONE;
  }
  counts.plans += status == DONE;
  return status;
}

cudnnStatus_t cudnnBackendGetAttribute(Descriptor descriptor, cudnnBackendAttributeName_t name,
                                       cudnnBackendAttributeType_t type, int64_t room,
                                       int64_t *count, void *values) {
  if (name == CUDNN_ATTR_EXECUTION_PLAN_WORKSPACE_SIZE && facts[descriptor].unloaded)
    return *count = 1, *(int64_t *)values = 0, DONE;
  for (int64_t i = 0; name == CUDNN_ATTR_ENGINEHEUR_RESULTS && i < room; i++)
    facts[((Descriptor *)values)[i]].attends = facts[descriptor].attends;
  return get(descriptor, name, type, room, count, values);
}

cudnnStatus_t cudnnBackendExecute(cudnnHandle_t, Descriptor plan, Descriptor) {
  ++(facts[plan].attends ? counts.attentions : counts.convolutions);
  counts.offCores += !facts[plan].onCores;
  return launch(), DONE;
}
