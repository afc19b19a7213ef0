/* Collectives on CUDA devices, by NCCL. They are queued on a stream of their own, behind the work
 * that came before them, so they overlap the kernels that come after. MPI only introduces the
 * ranks.
 */
#include <nccl.h>
#include <pthread.h>

#include "THC/THC.h"
#include "core/layout.h"
#include "dist/work.h"

/* NCCL ties a rank to one device: that of its first collective. */
static struct {
  pthread_mutex_t lock;
  THDevice device;
  THCStream *stream;
  ncclComm_t communicator; /* only the queue's thread uses it */
} own = {.lock = PTHREAD_MUTEX_INITIALIZER};

static bool check(THDWork *work, ncclResult_t result) {
  return result == ncclSuccess || THD_fail(work, "%s failed on rank %d: NCCL: %s", work->text,
                                           THD_rank(), ncclGetErrorString(result));
}

static bool claim(THDevice device) {
  pthread_mutex_lock(&own.lock);
  if (!own.stream) {
    own.stream = THC_newStream(device, true);
    own.device = device;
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

static bool connect(THDWork *work) {
  if (own.communicator) return true;
  ncclUniqueId id = {0};
  int made = THD_rank() != 0 || check(work, ncclGetUniqueId(&id));
  MPI_Bcast(&made, 1, MPI_INT, 0, MPI_COMM_WORLD);
  MPI_Bcast(&id, sizeof id, MPI_BYTE, 0, MPI_COMM_WORLD);
  if (!made) return THD_fail(work, "%s: rank 0 could not start NCCL", work->text);
  return check(work, ncclCommInitRank(&own.communicator, THD_worldSize(), id, THD_rank()));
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

static ncclResult_t reduce(const THDWork *work, const void *input, void *output, int64_t count,
                           int root, cudaStream_t stream) {
  static const ncclRedOp_t operations[] = {ncclSum, ncclAvg, ncclProd, ncclMin, ncclMax};
  ncclRedOp_t operation = operations[work->reduction];
  ncclDataType_t type = reducedType(work->dtype);
  if (root < 0)
    return ncclAllReduce(input, output, count, type, operation, own.communicator, stream);
  return ncclReduce(input, output, count, type, operation, root, own.communicator, stream);
}

/* What the call has to do with one rank. NCCL's own gather and scatter take only equal parts. */
static ncclResult_t movePart(const THDWork *work, int rank, cudaStream_t stream) {
  int64_t size = TH_dtypeSize(work->dtype);
  char *input = THD_data(work->input), *output = THD_data(work->output);
  int64_t sent = work->sent[rank], received = work->received[rank];
  char *from = sent ? input + size * work->sentAt[rank] : NULL;
  char *to = received ? output + size * work->receivedAt[rank] : NULL;
  if (work->kind == THD_REDUCE_SCATTER) return reduce(work, from, output, sent, rank, stream);
  if (work->kind == THD_ALL_GATHER)
    return ncclBroadcast(input, to, size * received, ncclUint8, rank, own.communicator, stream);
  ncclResult_t result = ncclSend(from, size * sent, ncclUint8, rank, own.communicator, stream);
  if (result != ncclSuccess) return result;
  return ncclRecv(to, size * received, ncclUint8, rank, own.communicator, stream);
}

static bool move(THDWork *work, cudaStream_t stream) {
  void *output = THD_data(work->output);
  int64_t count = THD_count(work->output);
  if (work->kind == THD_ALL_REDUCE)
    return check(work, reduce(work, output, output, count, -1, stream));
  if (work->kind == THD_BROADCAST)
    return check(work, ncclBroadcast(output, output, count * TH_dtypeSize(work->dtype), ncclUint8,
                                     work->peer, own.communicator, stream));
  bool ok = check(work, ncclGroupStart());
  for (int rank = 0; ok && rank < THD_worldSize(); rank++)
    ok = check(work, movePart(work, rank, stream));
  return check(work, ncclGroupEnd()) && ok;
}

static void run(THDWork *work) {
  if (THC_setStream(own.device, own.stream) && THC_waitForEvent(own.device, work->handle)) {
    cudaStream_t stream = THC_rawStream(own.device);
    recordUse(work->input);
    recordUse(work->output);
    if (connect(work) && move(work, stream)) THC_recordEvent(work->handle);
  }
  if (TH_failed())
    THD_fail(work, "%s failed on rank %d: %s", work->text, THD_rank(), TH_takeError());
}

static bool finish(THDWork *work) { return THC_waitForEvent(work->device, work->handle); }

static void release(THDWork *work) { THC_freeEvent(work->handle); }

const THDTransport *THD_nccl(void) {
  static const THDTransport transport = {prepare, run, finish, release};
  return &transport;
}
