/* Collectives on CUDA devices, by NCCL. They are queued on a stream of their own, behind the work
 * that came before them, so they overlap the kernels that come after.
 *
 * A rank that fails to run a collective ends, since the others have queued theirs, and would take
 * its next one for it. */
#include <nccl.h>
#include <pthread.h>

#include "THC/THC.h"
#include "core/layout.h"
#include "dist/watchdog.h"

/* NCCL ties a rank to one device: that of its first collective. */
static struct {
  pthread_mutex_t lock;
  THDevice device;
  THCStream *stream;
} own = {.lock = PTHREAD_MUTEX_INITIALIZER};

static bool claim(THDevice device) {
  pthread_mutex_lock(&own.lock);
  if (!own.stream && (own.stream = THC_newStream(device, true))) {
    own.device = device;
    THD_startWatchdog(device);
    THD_endBeforeExit(); /* CUDA has its handlers by now */
  }
  pthread_mutex_unlock(&own.lock);
  if (!own.stream) return false;
  return device == own.device ||
         TH_fail("rank %d communicates on device %d, and cannot also on device %d", THD_rank(),
                 own.device, device);
}

static void recordUse(THStorage *view) {
  if (view) THC_recordUse(&(THTensor){.storage = view, .dtype = view->dtype, .device = own.device});
}

/* The work's event marks first where its elements are ready to go, and then where they have come.
 */
static bool prepare(THDWork *work) {
  if (!claim(work->device)) return false;
  work->handle = THC_newEvent(work->device, false);
  return work->handle && THC_recordEvent(work->handle);
}

static void connect(THDWork *work) {
  ncclUniqueId id = {0};
  THDGroup *group = work->group;
  ncclComm_t communicator;
  if (group->place == 0) THD_insist(work->text, ncclGetUniqueId(&id));
  if (!THD_share(work, &id, sizeof id)) THD_abandon("%s", work->error);
  THD_insist(work->text, ncclCommInitRank(&communicator, group->size, id, group->place));
  THD_watchCommunicator(group->onDevice = communicator);
  THD_endBeforeExit(); /* and now NCCL has */
}

/* NCCL has no shorts, and would round a sum of narrow elements at each rank that it passes. */
static ncclDataType_t reducedType(THDtype dtype) {
  switch (dtype) {
    case TH_BYTE: return ncclUint8;
    case TH_CHAR: return ncclInt8;
    case TH_INT: return ncclInt32;
    case TH_LONG: return ncclInt64;
    case TH_FLOAT: return ncclFloat;
    case TH_DOUBLE: return ncclDouble;
    default: return ncclNumTypes;
  }
}

static ncclRedOp_t operationOf(const THDWork *work) {
  static const ncclRedOp_t operations[] = {ncclSum, ncclAvg, ncclProd, ncclMin, ncclMax};
  return operations[work->reduction];
}

static bool areEqual(const THDWork *work, const int *counts) {
  for (int rank = 1; rank < work->group->size; rank++)
    if (counts[rank] != counts[0]) return false;
  return true;
}

/* What the call has to do with one rank. */
static ncclResult_t movePart(const THDWork *work, int rank, cudaStream_t stream) {
  int64_t size = TH_dtypeSize(work->dtype);
  char *input = THD_data(work->input), *output = THD_data(work->output);
  int64_t sent = work->sent[rank], received = work->received[rank];
  char *from = sent ? input + size * work->sentAt[rank] : NULL;
  char *to = received ? output + size * work->receivedAt[rank] : NULL;
  if (work->kind == THD_REDUCE_SCATTER)
    return ncclReduce(from, output, sent, reducedType(work->dtype), operationOf(work), rank,
                      work->group->onDevice, stream);
  if (work->kind == THD_ALL_GATHER)
    return ncclBroadcast(input, to, size * received, ncclUint8, rank, work->group->onDevice,
                         stream);
  ncclResult_t result = ncclSend(from, size * sent, ncclUint8, rank, work->group->onDevice, stream);
  if (result != ncclSuccess) return result;
  return ncclRecv(to, size * received, ncclUint8, rank, work->group->onDevice, stream);
}

static ncclResult_t moveParts(const THDWork *work, cudaStream_t stream) {
  THD_insist(work->text, ncclGroupStart());
  for (int rank = 0; rank < work->group->size; rank++)
    THD_insist(work->text, movePart(work, rank, stream));
  return ncclGroupEnd();
}

static ncclResult_t move(const THDWork *work, cudaStream_t stream) {
  void *input = THD_data(work->input), *output = THD_data(work->output);
  int64_t count = THD_count(work->output), size = TH_dtypeSize(work->dtype);
  ncclDataType_t type = reducedType(work->dtype);
  ncclComm_t all = work->group->onDevice;
  if (work->kind == THD_ALL_REDUCE)
    return ncclAllReduce(output, output, count, type, operationOf(work), all, stream);
  if (work->kind == THD_BROADCAST)
    return ncclBroadcast(output, output, size * count, ncclUint8, work->peer, all, stream);
  if (work->kind == THD_ALL_GATHER && areEqual(work, work->received))
    return ncclAllGather(input, output, size * work->received[0], ncclUint8, all, stream);
  if (work->kind == THD_REDUCE_SCATTER && areEqual(work, work->sent))
    return ncclReduceScatter(input, output, count, type, operationOf(work), all, stream);
  return moveParts(work, stream);
}

/* The watchdog gets an event of its own, as the work's may be freed before it is reached. */
static void run(THDWork *work) {
  THD_watch(work);
  THC_setStream(own.device, own.stream);
  THC_waitForEvent(own.device, work->handle);
  THCEvent *end = THC_newEvent(own.device, false);
  THD_insistOnDevice(work->text);
  if (!work->group->onDevice) connect(work);
  recordUse(work->input);
  recordUse(work->output);
  THD_insist(work->text, move(work, THC_rawStream(own.device)));
  THC_recordEvent(work->handle);
  THC_recordEvent(end);
  THD_insistOnDevice(work->text);
  THD_watchUntil(end);
}

static bool finish(THDWork *work) { return THC_waitForEvent(work->device, work->handle); }

static void release(THDWork *work) { THC_freeEvent(work->handle); }

static void end(const THDWork *work) {
  THD_outwaitWatched();
  THD_forgetCommunicators();
  for (int i = 0; i < THD_groupCount(); i++) {
    THDGroup *group = THD_group(i);
    if (!group->onDevice) continue;
    THD_watch(work);
    THD_insist(work->text, ncclCommDestroy(group->onDevice));
    THD_watchUntil(NULL);
    group->onDevice = NULL;
  }
}

const THDTransport *THD_nccl(void) {
  static const THDTransport transport = {prepare, run, finish, release, THD_isWatching, end};
  return &transport;
}
