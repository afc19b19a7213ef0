/* Stands in for the calls of cuDNN's graph API. Its engines all compute alike, but differ as the
 * real ones do: in their notes, in their workspace, and in failing although they were listed. */
#include "descriptors.h"

#include <dlfcn.h>

#include <algorithm>
#include <cstdio>
#include <cstring>
#include <string>
#include <utility>

#define REAL(name) static const auto real = (decltype(&name))dlsym(RTLD_NEXT, #name)

#define NOTE(name) (1u << CUDNN_NUMERICAL_NOTE_##name)

using namespace emulation;
using Link = Descriptor::Link;

struct cudnnContext {
  int device;
  cudaStream_t stream;
};

namespace {

constexpr cudnnStatus_t DONE = CUDNN_STATUS_SUCCESS;

enum Takes { DENSE, UNDILATED, GRADIENTS, ANY_CONVOLUTION, ATTENTION };

struct Engine {
  Takes takes;
  unsigned notes;
  size_t workspace;
  cudnnStatus_t planning = DONE, running = DONE;
};

/* Best first. The last is the only fallback. */
const Engine ENGINES[] = {
    {ATTENTION, NOTE(TENSOR_CORE), 4000},
    {DENSE, NOTE(WINOGRAD) | NOTE(WINOGRAD_TILE_4x4)},
    {DENSE, NOTE(FFT)},
    {UNDILATED, NOTE(TENSOR_CORE) | NOTE(DOWN_CONVERT_INPUTS)},
    {UNDILATED, NOTE(REDUCED_PRECISION_REDUCTION)},
    {DENSE, 0, 2 * DEVICE_BYTES},
    {UNDILATED, 0, 0, CUDNN_STATUS_NOT_SUPPORTED_SHAPE},
    {DENSE, 0, 0, DONE, CUDNN_STATUS_EXECUTION_FAILED},
    {UNDILATED, NOTE(TENSOR_CORE), 0, DONE, CUDNN_STATUS_BAD_PARAM},
    {UNDILATED, NOTE(TENSOR_CORE), 3000},
    {GRADIENTS, NOTE(NONDETERMINISTIC)},
    {DENSE, 0, 5000},
    {ANY_CONVOLUTION, NOTE(STRICT_NAN_PROP)},
};

thread_local std::string lastError;
cudnnStatus_t everyFailure;

cudnnStatus_t fail(cudnnStatus_t status, const char *reason) {
  lastError = reason;
  return status;
}

Link &linkOf(cudnnBackendDescriptor_t raw) { return *(Link *)raw; }

const std::vector<Link> &operationsOf(const Descriptor &graph) {
  return graph.links.at(CUDNN_ATTR_OPERATIONGRAPH_OPS);
}

const Link &graphOf(const Descriptor &plan) {
  return plan[CUDNN_ATTR_EXECUTION_PLAN_ENGINE_CONFIG].links.at(
      CUDNN_ATTR_ENGINE_OPERATION_GRAPH)[0];
}

/* Whether all the strides are those of one of the two layouts, also where a size is 1. */
bool isPacked(const Tensor &x, bool channelsLast) {
  int64_t step = channelsLast ? x.size[1] : 1;
  for (size_t d = x.size.size() - 1; d > 1; step *= x.size[d--])
    if (x.stride[d] != step) return false;
  return x.stride[1] == (channelsLast ? 1 : step) &&
         x.stride[0] == (channelsLast ? step : step * x.size[1]);
}

/* What cuDNN takes as channels-last depends on its version, so this leaves something out. */
bool canConvolve(Takes takes, const Convolution &c) {
  Tensor x(*c.tensors[c.X]), y(*c.tensors[c.Y]), weight(*c.tensors[c.WEIGHT]);
  auto packed = [&](bool last) {
    return isPacked(x, last) && isPacked(y, last) && isPacked(weight, last);
  };
  auto isOne = [&](cudnnBackendAttributeName_t name) {
    auto values = c.window->all<int64_t>(name);
    return std::count(values.begin(), values.end(), 1) == (int64_t)values.size();
  };
  if (takes == ATTENTION || !(packed(false) || (packed(true) && x.type != CUDNN_DATA_DOUBLE)) ||
      (x.type == CUDNN_DATA_BFLOAT16 && majorOf(currentDevice()) < 8))
    return false;
  if (takes == GRADIENTS) return c.pass != c.Y;
  return takes == ANY_CONVOLUTION ||
         (isOne(CUDNN_ATTR_CONVOLUTION_DILATIONS) &&
          (takes == UNDILATED || isOne(CUDNN_ATTR_CONVOLUTION_FILTER_STRIDES)));
}

/* Its factors in memory have 16 bits, and aligned rows of a multiple of 8 elements. Heads of 24
 * stand for what a real version declines although NVIDIA's front end would let it through. */
bool canAttend(const Descriptor &graph) {
  for (const Link &operation : operationsOf(graph)) {
    if (operation->type != CUDNN_BACKEND_OPERATION_MATMUL_DESCRIPTOR) continue;
    for (auto name : {CUDNN_ATTR_OPERATION_MATMUL_ADESC, CUDNN_ATTR_OPERATION_MATMUL_BDESC}) {
      if ((*operation)[name].one<bool>(CUDNN_ATTR_TENSOR_IS_VIRTUAL)) continue;
      Tensor x((*operation)[name]);
      int inner = x.stride[3] == 1 ? 3 : 2;
      if ((x.type != CUDNN_DATA_HALF && x.type != CUDNN_DATA_BFLOAT16) || x.stride[inner] != 1 ||
          x.size[inner] % 8 != 0 || x.size[inner] == 24 ||
          (x.stride[0] | x.stride[1] | x.stride[5 - inner]) % 8 != 0)
        return false;
    }
  }
  return majorOf(currentDevice()) >= 8;
}

std::vector<int> rank(const Descriptor &heuristic) {
  const Descriptor &graph = heuristic[CUDNN_ATTR_ENGINEHEUR_OPERATION_GRAPH];
  bool fallback =
      heuristic.one<cudnnBackendHeurMode_t>(CUDNN_ATTR_ENGINEHEUR_MODE) == CUDNN_HEUR_MODE_FALLBACK;
  Convolution c;
  bool convolves = c.read(*operationsOf(graph)[0]);
  std::vector<int> numbers;
  for (int i = 0; i < (int)std::size(ENGINES); i++) {
    Takes takes = ENGINES[i].takes;
    if (fallback == (takes == ANY_CONVOLUTION) &&
        (convolves ? canConvolve(takes, c) : takes == ATTENTION && canAttend(graph)))
      numbers.push_back(i);
  }
  return numbers;
}

size_t sizeOf(cudnnBackendAttributeType_t type) {
  if (type == CUDNN_TYPE_BOOLEAN) return sizeof(bool);
  bool wide = type == CUDNN_TYPE_INT64 || type == CUDNN_TYPE_DOUBLE ||
              type == CUDNN_TYPE_VOID_PTR || type == CUDNN_TYPE_HANDLE;
  return wide ? 8 : 4;
}

bool needsDevice(cudnnBackendDescriptorType_t type) {
  return type == CUDNN_BACKEND_ENGINEHEUR_DESCRIPTOR ||
         type == CUDNN_BACKEND_ENGINECFG_DESCRIPTOR || type == CUDNN_BACKEND_ENGINE_DESCRIPTOR ||
         type == CUDNN_BACKEND_EXECUTION_PLAN_DESCRIPTOR ||
         type == CUDNN_BACKEND_OPERATIONGRAPH_DESCRIPTOR;
}

template <typename T>
cudnnStatus_t answer(const std::vector<T> &all, int64_t room, int64_t *count, void *values) {
  *count = room == 0 ? all.size() : std::min<int64_t>(room, all.size());
  if (room > 0) std::copy_n(all.begin(), *count, (T *)values);
  return DONE;
}

} // namespace

void THC_failEngines(int status) { everyFailure = (cudnnStatus_t)status; }

cudnnStatus_t cudnnCreate(cudnnHandle_t *handle) {
  return *handle = new cudnnContext{currentDevice()}, DONE;
}

cudnnStatus_t cudnnSetStream(cudnnHandle_t handle, cudaStream_t stream) {
  return handle->stream = stream, DONE;
}

void cudnnGetLastErrorString(char *message, size_t room) {
  REAL(cudnnGetLastErrorString);
  real(message, room);
  if (!lastError.empty()) snprintf(message, room, "%s", std::exchange(lastError, "").c_str());
}

cudnnStatus_t cudnnBackendCreateDescriptor(cudnnBackendDescriptorType_t type,
                                           cudnnBackendDescriptor_t *made) {
  REAL(cudnnBackendCreateDescriptor);
  *made = new Link(new Descriptor{type});
  return needsDevice(type) ? DONE : real(type, &linkOf(*made)->real);
}

cudnnStatus_t cudnnBackendDestroyDescriptor(cudnnBackendDescriptor_t raw) {
  REAL(cudnnBackendDestroyDescriptor);
  if (auto mirror = std::exchange(linkOf(raw)->real, nullptr)) real(mirror);
  delete (Link *)raw;
  return DONE;
}

cudnnStatus_t cudnnBackendSetAttribute(cudnnBackendDescriptor_t raw,
                                       cudnnBackendAttributeName_t name,
                                       cudnnBackendAttributeType_t type, int64_t count,
                                       const void *values) {
  REAL(cudnnBackendSetAttribute);
  Descriptor &d = *linkOf(raw);
  if (d.finalized) return fail(CUDNN_STATUS_NOT_INITIALIZED, "it has been finalised");
  std::vector<cudnnBackendDescriptor_t> mirrors;
  for (int64_t i = 0; type == CUDNN_TYPE_BACKEND_DESCRIPTOR && i < count; i++) {
    const Link &link = linkOf(((const cudnnBackendDescriptor_t *)values)[i]);
    if (!link->finalized) return fail(CUDNN_STATUS_BAD_PARAM_NOT_FINALIZED, "a part is unfinished");
    d.links[name].push_back(link);
    mirrors.push_back(link->real);
  }
  if (mirrors.empty()) d.bytes[name].assign((char *)values, (char *)values + count * sizeOf(type));
  return d.real ? real(d.real, name, type, count, mirrors.empty() ? values : mirrors.data()) : DONE;
}

cudnnStatus_t cudnnBackendFinalize(cudnnBackendDescriptor_t raw) {
  REAL(cudnnBackendFinalize);
  EXCLUSIVELY;
  Descriptor &d = *linkOf(raw);
  if (cudnnStatus_t status = d.real ? real(d.real) : DONE) return status;
  counts.rankings += d.type == CUDNN_BACKEND_ENGINEHEUR_DESCRIPTOR;
  if (d.type == CUDNN_BACKEND_EXECUTION_PLAN_DESCRIPTOR) {
    if (!d.one<cudnnHandle_t>(CUDNN_ATTR_EXECUTION_PLAN_HANDLE))
      return fail(CUDNN_STATUS_BAD_PARAM_NULL_POINTER, "it has no handle");
    d.engine = d[CUDNN_ATTR_EXECUTION_PLAN_ENGINE_CONFIG].engine;
    if (cudnnStatus_t status = ENGINES[d.engine].planning) return fail(status, "not this shape");
    counts.plans++;
  }
  d.finalized = true;
  return DONE;
}

/* Descriptors that come back are written into those that the caller has made. */
cudnnStatus_t cudnnBackendGetAttribute(cudnnBackendDescriptor_t raw,
                                       cudnnBackendAttributeName_t name,
                                       cudnnBackendAttributeType_t, int64_t room, int64_t *count,
                                       void *values) {
  const Descriptor &d = *linkOf(raw);
  const Engine &engine = ENGINES[d.engine];
  auto fillIn = [&](const std::vector<int> &numbers, const std::vector<Link> &graph) {
    *count = room == 0 ? numbers.size() : std::min<int64_t>(room, numbers.size());
    for (int64_t i = 0; i < std::min(room, *count); i++) {
      Descriptor &given = *linkOf(((cudnnBackendDescriptor_t *)values)[i]);
      given.engine = numbers[i], given.finalized = true;
      given.links[CUDNN_ATTR_ENGINE_OPERATION_GRAPH] = graph;
    }
    return DONE;
  };
  if (!d.finalized) return fail(CUDNN_STATUS_NOT_INITIALIZED, "it has not been finalised");
  std::vector<int> notes;
  switch (name) {
    case CUDNN_ATTR_ENGINEHEUR_RESULTS:
      return fillIn(rank(d), d.links.at(CUDNN_ATTR_ENGINEHEUR_OPERATION_GRAPH));
    case CUDNN_ATTR_ENGINECFG_ENGINE: return fillIn({d.engine}, {});
    case CUDNN_ATTR_ENGINE_NUMERICAL_NOTE:
      for (int note = 0; note < CUDNN_NUMERICAL_NOTE_TYPE_COUNT; note++)
        if (engine.notes >> note & 1) notes.push_back(note);
      return answer(notes, room, count, values);
    case CUDNN_ATTR_ENGINE_BEHAVIOR_NOTE:
      if (engine.takes == ATTENTION) notes.push_back(CUDNN_BEHAVIOR_NOTE_RUNTIME_COMPILATION);
      return answer(notes, room, count, values);
    case CUDNN_ATTR_EXECUTION_PLAN_WORKSPACE_SIZE:
      return answer<int64_t>({(int64_t)engine.workspace}, room, count, values);
    default: fatal("cuDNN's attribute %d is not emulated", name);
  }
}

/* An engine that fails does so after it has begun to write. Nothing says that a ReLU passes a NaN
 * on, unless the engine has that note, so here one on halves does not. */
cudnnStatus_t cudnnBackendExecute(cudnnHandle_t handle, cudnnBackendDescriptor_t rawPlan,
                                  cudnnBackendDescriptor_t rawPack) {
  EXCLUSIVELY;
  const Descriptor &plan = *linkOf(rawPlan), &pack = *linkOf(rawPack);
  if (!plan.finalized || !pack.finalized) fatal("cuDNN is to run what has not been finalised");
  if (handle->device != currentDevice()) fatal("a cuDNN handle is used on another device");
  if (everyFailure) return fail(everyFailure, "as it was told to");
  const Engine &e = ENGINES[plan.engine];
  void *workspace = pack.one<void *>(CUDNN_ATTR_VARIANT_PACK_WORKSPACE);
  if (e.workspace > 0 && !onDevice(workspace, e.workspace)) fatal("cuDNN has too little workspace");
  std::map<int64_t, void *> addresses;
  auto pointers = pack.all<void *>(CUDNN_ATTR_VARIANT_PACK_DATA_POINTERS);
  for (int64_t identifier : pack.all<int64_t>(CUDNN_ATTR_VARIANT_PACK_UNIQUE_IDS))
    addresses.emplace(identifier, pointers.at(addresses.size()));
  Convolution c;
  bool convolves = c.read(*operationsOf(*graphOf(plan))[0]);
  auto has = [&](unsigned notes) { return (e.notes & notes) != 0; };
  Flaws flaws = {has(NOTE(TENSOR_CORE)), has(NOTE(WINOGRAD) | NOTE(FFT)),
                 has(NOTE(DOWN_CONVERT_INPUTS) | NOTE(REDUCED_PRECISION_REDUCTION)),
                 convolves && Tensor(*c.tensors[c.X]).type == CUDNN_DATA_HALF, e.running != DONE};
  if (submit(handle->stream,
             [=, bytes = e.workspace, work = interpret(graphOf(plan), addresses, flaws)] {
               if (bytes > 0) memset(workspace, 0xff, bytes);
               work();
             }))
    return fail(CUDNN_STATUS_BAD_PARAM_STREAM_MISMATCH, "the stream is another device's");
  if (e.running) return fail(e.running, "this engine always fails");
  ++(convolves ? counts.convolutions : counts.attentions);
  counts.offCores += !has(NOTE(TENSOR_CORE));
  counts.unrepeatable += has(NOTE(NONDETERMINISTIC));
  return DONE;
}
