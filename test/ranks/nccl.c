/* What TH/dist/nccl.c uses of NCCL, for the emulation of CUDA: elements go to the host and through
 * MPI. The copies are on the calling thread's current stream, which must be the one that is given.
 */
#include <nccl.h>

#include "TH/copy.h"
#include "THC/THC.h"
#include "dist/work.h"

static const THDtype DTYPES[ncclNumTypes] = {
    [ncclUint8] = TH_BYTE, [ncclInt8] = TH_CHAR,   [ncclInt32] = TH_INT,
    [ncclInt64] = TH_LONG, [ncclFloat] = TH_FLOAT, [ncclDouble] = TH_DOUBLE};

static THScope *scope;
static THDevice device;

/* The messages of the open group. */
static struct {
  int count;
  MPI_Request requests[64];
  THTensor *received[64];
  void *targets[64];
} group;

static THTensor *onHost(size_t count, ncclDataType_t type) {
  return TH_empty(scope, DTYPES[type], TH_CPU, TH_SHAPE((int64_t)count));
}

static void transfer(THTensor *host, const void *data, bool toDevice) {
  THStorage storage = {(void *)data, TH_count(host), host->dtype, device, .references = 1};
  THTensor x = {&storage, 0, host->dtype, device, .shape = host->shape, .stride = {1}};
  if (storage.size > 0) TH_copy(scope, toDevice ? &x : host, toDevice ? host : &x);
}

static THTensor *fetch(const void *data, size_t count, ncclDataType_t type) {
  THTensor *host = onHost(count, type);
  transfer(host, data, false);
  return host;
}

static ncclResult_t verdict(cudaStream_t stream) {
  return TH_status() == TH_OK && stream == THC_rawStream(device) ? ncclSuccess : ncclInvalidUsage;
}

const char *ncclGetErrorString(ncclResult_t result) { return result ? "misused" : "no error"; }

ncclResult_t ncclGetUniqueId(ncclUniqueId *uniqueId) {
  uniqueId->internal[NCCL_UNIQUE_ID_BYTES - 1] = 'x';
  return ncclSuccess;
}

ncclResult_t ncclCommInitRank(ncclComm_t *comm, int nranks, ncclUniqueId commId, int rank) {
  scope = TH_newScope();
  device = rank % THC_deviceCount() + 1;
  *comm = (ncclComm_t)scope;
  bool isKnown = commId.internal[NCCL_UNIQUE_ID_BYTES - 1] == 'x';
  return isKnown && nranks == THD_worldSize() ? ncclSuccess : ncclInvalidArgument;
}

ncclResult_t ncclReduce(const void *sendbuff, void *recvbuff, size_t count, ncclDataType_t datatype,
                        ncclRedOp_t op, int root, ncclComm_t comm, cudaStream_t stream) {
  (void)comm;
  const MPI_Op operations[] = {[ncclSum] = MPI_SUM,
                               [ncclProd] = MPI_PROD,
                               [ncclMax] = MPI_MAX,
                               [ncclMin] = MPI_MIN,
                               [ncclAvg] = MPI_SUM};
  THTensor *x = fetch(sendbuff, count, datatype);
  MPI_Allreduce(MPI_IN_PLACE, TH_data(x), (int)count, THD_datatype(x->dtype), operations[op],
                MPI_COMM_WORLD);
  for (size_t i = 0; op == ncclAvg && i < count; i++)
    TH_storageSet(x->storage, i, TH_storageGet(x->storage, i) / THD_worldSize());
  if (root == THD_rank()) transfer(x, recvbuff, true);
  return verdict(stream);
}

ncclResult_t ncclAllReduce(const void *sendbuff, void *recvbuff, size_t count,
                           ncclDataType_t datatype, ncclRedOp_t op, ncclComm_t comm,
                           cudaStream_t stream) {
  return ncclReduce(sendbuff, recvbuff, count, datatype, op, THD_rank(), comm, stream);
}

ncclResult_t ncclBroadcast(const void *sendbuff, void *recvbuff, size_t count,
                           ncclDataType_t datatype, int root, ncclComm_t comm,
                           cudaStream_t stream) {
  (void)comm;
  THTensor *x = root == THD_rank() ? fetch(sendbuff, count, datatype) : onHost(count, datatype);
  MPI_Bcast(TH_data(x), (int)count, THD_datatype(x->dtype), root, MPI_COMM_WORLD);
  transfer(x, recvbuff, true);
  return verdict(stream);
}

enum { TAG = 100 };

ncclResult_t ncclSend(const void *sendbuff, size_t count, ncclDataType_t datatype, int peer,
                      ncclComm_t comm, cudaStream_t stream) {
  (void)comm;
  THTensor *x = fetch(sendbuff, count, datatype);
  group.received[group.count] = NULL;
  MPI_Isend(TH_data(x), (int)count, THD_datatype(x->dtype), peer, TAG, MPI_COMM_WORLD,
            &group.requests[group.count++]);
  return verdict(stream);
}

ncclResult_t ncclRecv(void *recvbuff, size_t count, ncclDataType_t datatype, int peer,
                      ncclComm_t comm, cudaStream_t stream) {
  (void)comm;
  THTensor *x = group.received[group.count] = onHost(count, datatype);
  group.targets[group.count] = recvbuff;
  MPI_Irecv(TH_data(x), (int)count, THD_datatype(x->dtype), peer, TAG, MPI_COMM_WORLD,
            &group.requests[group.count++]);
  return verdict(stream);
}

ncclResult_t ncclGroupStart(void) {
  group.count = 0;
  return ncclSuccess;
}

ncclResult_t ncclGroupEnd(void) {
  MPI_Waitall(group.count, group.requests, MPI_STATUSES_IGNORE);
  for (int i = 0; i < group.count; i++)
    if (group.received[i]) transfer(group.received[i], group.targets[i], true);
  return ncclSuccess;
}
