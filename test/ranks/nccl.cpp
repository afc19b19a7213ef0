/* What TH/dist uses of NCCL, for the emulation of CUDA. As in NCCL, only the start waits for other
 * ranks: a call is queued on its stream, and there waits for them for ever. Elements go through
 * memory that the ranks share. What NCCL leaves undefined ends the process. */
#include <cuda_runtime.h>
#include <fcntl.h>
#include <sys/mman.h>
#include <unistd.h>

#include <algorithm>
#include <atomic>
#include <cstdio>
#include <cstdlib>
#include <map>
#include <set>
#include <string>
#include <vector>

#pragma GCC visibility push(default)
#include <nccl.h>

extern "C" {
/* From now on, what this rank sends is lost. NCCL may notice that, or not. */
void standIn_cutLink(bool isNoticed);

/* The name of the latest collective that this rank has queued. */
const char *standIn_latestCall();
}
#pragma GCC visibility pop

#include "emulation/emulation.h"

using emulation::fatal;

namespace {

constexpr int MOST_RANKS = 4;

/* A ring of bytes, from one rank to another. */
struct Link {
  std::atomic<size_t> written, read;
  char bytes[1 << 22];
};

struct Shared {
  struct {
    std::atomic<bool> hasJoined;
    std::atomic<int> queued; /* how many groups of calls */
    char host[64];
    int device;
  } ranks[MOST_RANKS];
  Link links[MOST_RANKS][MOST_RANKS];
};

} // namespace

struct ncclComm {
  int rank, size;
  Shared *shared;
  std::atomic<int> finished; /* how many groups */
  std::atomic<ncclResult_t> error;
  std::atomic<bool> isDestroyed;
};

namespace {

auto &communicators = *new std::set<ncclComm *>;
char lastError[256];
const char *latestCall = "";
std::atomic<bool> isCut, isCutNoticed;

template <typename... Values>
ncclResult_t warn(ncclResult_t result, const char *format, Values... values) {
  snprintf(lastError, sizeof lastError, format, values...);
  return result;
}

template <typename Condition>
void await(Condition holds) {
  while (!holds()) usleep(50);
}

/* ---- On the device ---- */

void write(ncclComm *comm, int peer, const void *bytes, size_t count) {
  if (isCutNoticed)
    comm->error =
        warn(ncclRemoteError, "socketProgress: Connection closed by remote peer %d", peer);
  if (isCut) await([] { return false; });
  Link &link = comm->shared->links[comm->rank][peer];
  size_t at = link.written;
  if (at + count - link.read > sizeof link.bytes) fatal("too much for the stand-in for NCCL");
  for (size_t i = 0; i < count; i++)
    link.bytes[(at + i) % sizeof link.bytes] = ((const char *)bytes)[i];
  link.written += count;
}

void read(ncclComm *comm, int peer, void *bytes, size_t count) {
  Link &link = comm->shared->links[peer][comm->rank];
  size_t at = link.read;
  await([&] { return link.written >= at + count; });
  for (size_t i = 0; i < count; i++) ((char *)bytes)[i] = link.bytes[(at + i) % sizeof link.bytes];
  link.read += count;
}

/* Takes the elements of one rank into those of the ranks before it, and divides them. */
template <typename T>
void fold(void *target, const void *source, size_t count, ncclRedOp_t op, int divisor) {
  for (size_t i = 0; i < count; i++) {
    T &x = ((T *)target)[i], y = ((const T *)source)[i];
    x = op == ncclProd  ? x * y
        : op == ncclMin ? std::min(x, y)
        : op == ncclMax ? std::max(x, y)
                        : x + y;
    x /= divisor;
  }
}

struct Type {
  size_t size;
  decltype(&fold<int>) folder;
};

const std::map<ncclDataType_t, Type> TYPES = {
    {ncclUint8, {1, fold<uint8_t>}}, {ncclInt8, {1, fold<int8_t>}},
    {ncclInt32, {4, fold<int32_t>}}, {ncclInt64, {8, fold<int64_t>}},
    {ncclFloat, {4, fold<float>}},   {ncclDouble, {8, fold<double>}}};

/* A call sends `count` elements to some ranks and takes as many from some. */
struct Call {
  const char *name;
  size_t count;
  ncclDataType_t type;
  ncclRedOp_t op; /* ncclNumOps unless it reduces */
  int root;
  ncclComm *comm;
  std::map<int, const void *> sources;
  std::map<int, void *> targets;

  size_t bytes() const { return count * TYPES.at(type).size; }

  size_t signature() const {
    using std::to_string;
    return std::hash<std::string>()(name + to_string(count) + ' ' + to_string(type) + ' ' +
                                    to_string(op) + ' ' + to_string(root));
  }

  void send() const {
    size_t own = signature();
    for (auto [peer, source] : sources)
      write(comm, peer, &own, sizeof own), write(comm, peer, source, bytes());
  }

  void receive() const {
    std::vector<char> part(bytes());
    for (auto [peer, target] : targets) {
      size_t theirs;
      read(comm, peer, &theirs, sizeof theirs);
      if (theirs != signature()) fatal("%s met another call of rank %d", name, peer);
      bool folds = op != ncclNumOps && peer > 0;
      read(comm, peer, folds ? part.data() : target, bytes());
      int divisor = op == ncclAvg && peer == comm->size - 1 ? comm->size : 1;
      if (folds) TYPES.at(type).folder(target, part.data(), count, op, divisor);
    }
  }
};

/* ---- On the host ---- */

struct {
  int depth;
  cudaStream_t stream;
  std::vector<Call> calls;
} group;

/* `source` and `target` give the address for a rank, or NULL for one that is left out. */
template <typename Source, typename Target>
ncclResult_t enqueue(Call call, ncclComm_t comm, cudaStream_t stream, Source source,
                     Target target) {
  if (!communicators.count(call.comm = comm))
    return warn(ncclInvalidArgument, "%s : bad comm", call.name);
  if (!TYPES.count(call.type))
    return warn(ncclInvalidArgument, "%s : invalid type %d", call.name, call.type);
  for (int peer = 0; call.count > 0 && peer < comm->size; peer++) {
    if (const void *from = source(peer, call.bytes())) call.sources[peer] = from;
    if (void *to = target(peer, call.bytes())) call.targets[peer] = to;
  }
  auto check = [&](const void *address) {
    if (!emulation::onDevice(address, call.bytes())) fatal("%s is out of bounds", call.name);
  };
  for (auto part : call.sources) check(part.second);
  for (auto part : call.targets) check(part.second);
  latestCall = call.name;
  if (!group.calls.empty() && group.calls[0].comm != comm) fatal("a group has two communicators");
  ncclGroupStart();
  group.stream = stream;
  group.calls.push_back(call);
  return ncclGroupEnd();
}

template <typename T>
auto forAll(T *address) {
  return [=](int, size_t) { return address; };
}

template <typename T>
auto forOne(int rank, T *address) {
  return [=](int peer, size_t) { return peer == rank ? address : nullptr; };
}

auto inParts(const void *address) {
  return [=](int peer, size_t bytes) { return (char *)address + peer * bytes; };
}

void *const NOWHERE = nullptr;

/* For each event, how many groups this rank had queued on each communicator when it was recorded.
 */
auto &groupsBefore = *new std::map<cudaEvent_t, std::map<ncclComm *, int>>;

bool isBusy(ncclComm *comm) { return comm->finished < comm->shared->ranks[comm->rank].queued; }

/* NCCL has exit handlers too. */
void checkEnded(int status, void *) {
  for (ncclComm *comm : communicators)
    if (status == 0 || isBusy(comm)) fatal("NCCL's exit handlers have run too early");
}

} // namespace

void standIn_cutLink(bool isNoticed) { isCut = true, isCutNoticed = isNoticed; }

const char *standIn_latestCall() { return latestCall; }

/* ---- Communicators ---- */

const char *ncclGetErrorString(ncclResult_t result) {
  return result == ncclRemoteError    ? "remote process exited or there was a network error"
         : result == ncclInvalidUsage ? "invalid usage"
                                      : "invalid argument";
}

const char *ncclGetLastError(ncclComm_t) { return lastError; }

ncclResult_t ncclGetUniqueId(ncclUniqueId *id) {
  int file = memfd_create("nccl", MFD_CLOEXEC);
  if (file < 0 || ftruncate(file, sizeof(Shared)) != 0) fatal("no memory to share");
  snprintf(id->internal, sizeof id->internal, "/proc/%d/fd/%d", getpid(), file);
  return ncclSuccess;
}

ncclResult_t ncclCommInitRank(ncclComm_t *comm, int size, ncclUniqueId id, int rank) {
  auto *shared = (Shared *)mmap(nullptr, sizeof(Shared), PROT_READ | PROT_WRITE, MAP_SHARED,
                                open(id.internal, O_RDWR | O_CLOEXEC), 0);
  if (shared == MAP_FAILED || size > MOST_RANKS) fatal("cannot join the other ranks");
  auto &own = shared->ranks[rank];
  const char *host = getenv("NCCL_HOSTID");
  snprintf(own.host, sizeof own.host, "%s", host ? host : "");
  own.device = emulation::currentDevice();
  own.hasJoined = !isCut;
  for (int peer = 0; peer < size; peer++) {
    auto &other = shared->ranks[peer];
    await([&] { return other.hasJoined.load(); });
    if (peer != rank && other.device == own.device && strcmp(other.host, own.host) == 0)
      return warn(ncclInvalidUsage,
                  "Duplicate GPU detected : rank %d and rank %d both on CUDA device %x", rank, peer,
                  own.device);
  }
  EXCLUSIVELY;
  communicators.insert(*comm = new ncclComm{rank, size, shared});
  on_exit(checkEnded, nullptr);
  return ncclSuccess;
}

ncclResult_t ncclCommGetAsyncError(ncclComm_t comm, ncclResult_t *error) {
  if (comm->isDestroyed) fatal("a communicator is used after ncclCommDestroy");
  *error = comm->error;
  return ncclSuccess;
}

ncclResult_t ncclCommDestroy(ncclComm_t comm) {
  EXCLUSIVELY;
  if (isBusy(comm)) fatal("ncclCommDestroy would wait for calls that are still queued");
  communicators.erase(comm);
  comm->isDestroyed = true;
  return ncclSuccess;
}

/* ---- Calls ---- */

ncclResult_t ncclGroupStart() { return group.depth++, ncclSuccess; }

ncclResult_t ncclGroupEnd() {
  if (--group.depth > 0 || group.calls.empty()) return ncclSuccess;
  ncclComm *comm = group.calls[0].comm;
  cudaError_t status = emulation::submit(group.stream, [comm, calls = group.calls] {
    for (const Call &call : calls) call.send();
    for (const Call &call : calls) call.receive();
    comm->finished++;
  });
  if (status != cudaSuccess) fatal("NCCL was given a stream of another device");
  group.calls.clear();
  comm->shared->ranks[comm->rank].queued++;
  return ncclSuccess;
}

ncclResult_t ncclAllReduce(const void *source, void *target, size_t count, ncclDataType_t type,
                           ncclRedOp_t op, ncclComm_t comm, cudaStream_t stream) {
  return enqueue({"AllReduce", count, type, op}, comm, stream, forAll(source), forAll(target));
}

ncclResult_t ncclReduce(const void *source, void *target, size_t count, ncclDataType_t type,
                        ncclRedOp_t op, int root, ncclComm_t comm, cudaStream_t stream) {
  return enqueue({"Reduce", count, type, op, root}, comm, stream, forOne(root, source),
                 forAll(root == comm->rank ? target : NOWHERE));
}

ncclResult_t ncclReduceScatter(const void *source, void *target, size_t count, ncclDataType_t type,
                               ncclRedOp_t op, ncclComm_t comm, cudaStream_t stream) {
  return enqueue({"ReduceScatter", count, type, op}, comm, stream, inParts(source), forAll(target));
}

ncclResult_t ncclBroadcast(const void *source, void *target, size_t count, ncclDataType_t type,
                           int root, ncclComm_t comm, cudaStream_t stream) {
  return enqueue({"Broadcast", count, type, ncclNumOps, root}, comm, stream,
                 forAll(root == comm->rank ? source : NOWHERE), forOne(root, target));
}

ncclResult_t ncclAllGather(const void *source, void *target, size_t count, ncclDataType_t type,
                           ncclComm_t comm, cudaStream_t stream) {
  return enqueue({"AllGather", count, type, ncclNumOps}, comm, stream, forAll(source),
                 inParts(target));
}

ncclResult_t ncclSend(const void *source, size_t count, ncclDataType_t type, int peer,
                      ncclComm_t comm, cudaStream_t stream) {
  return enqueue({"SendRecv", count, type, ncclNumOps}, comm, stream, forOne(peer, source),
                 forAll(NOWHERE));
}

ncclResult_t ncclRecv(void *target, size_t count, ncclDataType_t type, int peer, ncclComm_t comm,
                      cudaStream_t stream) {
  return enqueue({"SendRecv", count, type, ncclNumOps}, comm, stream, forAll(NOWHERE),
                 forOne(peer, target));
}

/* ---- Events ----
 *
 * The emulation runs queued work for a caller that asks again, and shuts all other threads out
 * meanwhile. So no time passes for an event behind a call that some rank has yet to queue. */

extern "C" {
decltype(cudaEventRecord) __real_cudaEventRecord;
decltype(cudaEventQuery) __real_cudaEventQuery;

cudaError_t __wrap_cudaEventRecord(cudaEvent_t event, cudaStream_t stream) {
  EXCLUSIVELY;
  groupsBefore[event].clear();
  for (ncclComm *comm : communicators)
    groupsBefore[event][comm] = comm->shared->ranks[comm->rank].queued;
  return __real_cudaEventRecord(event, stream);
}

cudaError_t __wrap_cudaEventQuery(cudaEvent_t event) {
  EXCLUSIVELY;
  for (auto [comm, groups] : groupsBefore[event])
    for (int peer = 0; peer < comm->size; peer++)
      if (comm->shared->ranks[peer].queued < groups) return cudaErrorNotReady;
  return __real_cudaEventQuery(event) == cudaSuccess ? cudaSuccess : __real_cudaEventQuery(event);
}
}
