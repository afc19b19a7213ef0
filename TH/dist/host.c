/* Collectives on the CPU, by MPI's. */
#include "dist/host.h"

#include <math.h>

#include "core/layout.h"

/* A reduction goes in pieces of this many bytes for each rank. MPI's temporaries then need no fresh
 * pages, and a piece is still in the cache when it is divided for a mean. */
enum { REDUCED_PIECE = 1 << 18, BROADCAST_PIECE = 1 << 30 };

bool THD_check(THDWork *work, int code) {
  if (code == MPI_SUCCESS) return true;
  char message[MPI_MAX_ERROR_STRING] = "";
  int length;
  MPI_Error_string(code, message, &length);
  return THD_fail(work, "%s failed on rank %d: %s", work->text, THD_rank(), message);
}

/* clang-format off */
#define DATATYPE_OF(element)                                                                     \
  _Generic((element)0, uint8_t: MPI_UINT8_T, int8_t: MPI_INT8_T, uint16_t: MPI_UINT16_T,         \
           int16_t: MPI_INT16_T, int32_t: MPI_INT32_T, int64_t: MPI_INT64_T, float: MPI_FLOAT, \
           double: MPI_DOUBLE)
/* clang-format on */

MPI_Datatype THD_datatype(THDtype dtype) {
#define TH_DTYPE(ID, Name, element, ...) \
  if (dtype == TH_##ID) return DATATYPE_OF(element);
#include "TH/dtypes.def"
  return MPI_DATATYPE_NULL;
}

/* MPI's own minimum and maximum keep or drop a NaN by the order in which the ranks meet. This puts
 * -0 below 0 too, so that no result depends on that order. */
static inline bool wins(double x, double y, bool isMaximum) {
  if (x == y) return !signbit(x) == isMaximum;
  return isnan(x) || (isMaximum ? x > y : x < y);
}

static inline void keepWinners(const void *from, void *to, int count, MPI_Datatype type,
                               bool isMaximum) {
  if (type == MPI_FLOAT) {
    const float *x = from;
    float *y = to;
    for (int i = 0; i < count; i++) y[i] = wins(x[i], y[i], isMaximum) ? x[i] : y[i];
  } else if (type == MPI_DOUBLE) {
    const double *x = from;
    double *y = to;
    for (int i = 0; i < count; i++) y[i] = wins(x[i], y[i], isMaximum) ? x[i] : y[i];
  }
}

/* NOLINTBEGIN(readability-non-const-parameter): MPI sets their type. */
static void minimum(void *from, void *to, int *count, MPI_Datatype *type) {
  keepWinners(from, to, *count, *type, false);
}

static void maximum(void *from, void *to, int *count, MPI_Datatype *type) {
  keepWinners(from, to, *count, *type, true);
}
/* NOLINTEND(readability-non-const-parameter) */

static MPI_Op operationOf(const THDWork *work) {
  const MPI_Op operations[] = {MPI_SUM, MPI_SUM, MPI_PROD, MPI_MIN, MPI_MAX};
  if (!THD_comparesFloats(work)) return operations[work->reduction];
  static MPI_Op extremes[2];
  bool isMaximum = work->reduction == THD_MAXIMUM;
  if (!extremes[isMaximum])
    MPI_Op_create(isMaximum ? maximum : minimum, true, &extremes[isMaximum]);
  return extremes[isMaximum];
}

/* Turns sums into means, if those were asked for. */
static void conclude(const THDWork *work, void *sums, int64_t count) {
  if (work->reduction != THD_MEAN) return;
  double share = 1.0 / work->group->size;
  if (work->dtype == TH_FLOAT)
    for (int64_t i = 0; i < count; i++) ((float *)sums)[i] *= (float)share;
  else if (work->dtype == TH_DOUBLE)
    for (int64_t i = 0; i < count; i++) ((double *)sums)[i] *= share;
}

static int broadcastPiece(const THDWork *work, void *data, int count) {
  return MPI_Bcast(data, count, THD_datatype(work->dtype), work->peer, THD_communicator(work));
}

static int reducePiece(const THDWork *work, void *data, int count) {
  int code = MPI_Allreduce(MPI_IN_PLACE, data, count, THD_datatype(work->dtype), operationOf(work),
                           THD_communicator(work));
  conclude(work, data, count);
  return code;
}

static int inPieces(const THDWork *work, int64_t bytes, int (*move)(const THDWork *, void *, int)) {
  int shift = TH_dtypeShift(work->dtype), code = MPI_SUCCESS;
  int64_t count = THD_count(work->output), piece = TH_min(bytes, BROADCAST_PIECE) >> shift;
  for (int64_t at = 0; at < count && code == MPI_SUCCESS; at += piece)
    code = move(work, (char *)work->output->data + (at << shift), (int)TH_min(piece, count - at));
  return code;
}

/* How many of a rank's elements the piece that starts at `at` has. */
static int inPiece(const THDWork *work, int place, int at, int piece) {
  return (int)TH_max(0, TH_min(piece, work->sent[place] - at));
}

/* Each rank takes the terms of one piece from each other in turn, and adds them while they are in
 * the cache. MPI's own copies all of the input first, and takes more than twice as long. */
static int scatterPiece(const THDWork *work, int at, int piece) {
  static _Alignas(double) char incoming[REDUCED_PIECE];
  int ranks = work->group->size, me = work->group->place, shift = TH_dtypeShift(work->dtype);
  int count = inPiece(work, me, at, piece), code = MPI_SUCCESS;
  const char *input = THD_data(work->input);
  char *sums = count ? (char *)THD_data(work->output) + ((int64_t)at << shift) : incoming;
  MPI_Datatype type = THD_datatype(work->dtype);
  for (int step = 1; step <= ranks && code == MPI_SUCCESS; step++) {
    int to = (me + step) % ranks, from = (me + ranks - step) % ranks,
        sent = inPiece(work, to, at, piece);
    const char *terms = sent ? input + ((int64_t)(work->sentAt[to] + at) << shift) : NULL;
    if (to != me)
      code = MPI_Sendrecv(terms, sent, type, to, THD_TERMS, step == 1 ? sums : incoming, count,
                          type, from, THD_TERMS, THD_communicator(work), MPI_STATUS_IGNORE);
    if (step > 1 && count > 0 && code == MPI_SUCCESS)
      code = MPI_Reduce_local(to == me ? terms : incoming, sums, count, type, operationOf(work));
  }
  conclude(work, sums, count);
  return code;
}

static int reduceScatter(const THDWork *work) {
  int64_t most = 0, piece = REDUCED_PIECE >> TH_dtypeShift(work->dtype);
  int code = MPI_SUCCESS;
  for (int place = 0; place < work->group->size; place++) most = TH_max(most, work->sent[place]);
  for (int64_t at = 0; at < most && code == MPI_SUCCESS; at += piece)
    code = scatterPiece(work, (int)at, (int)piece);
  return code;
}

static int divide(const THDWork *work) {
  const THDGroup *part = work->part;
  return MPI_Comm_split(THD_communicator(work), part->ranks[0], part->place, part->onHost);
}

static int move(const THDWork *work) {
  void *input = THD_data(work->input), *output = THD_data(work->output);
  MPI_Datatype type = THD_datatype(work->dtype);
  switch (work->kind) {
    case THD_BROADCAST: return inPieces(work, BROADCAST_PIECE, broadcastPiece);
    case THD_ALL_REDUCE:
      return inPieces(work, (int64_t)REDUCED_PIECE * work->group->size, reducePiece);
    case THD_ALL_GATHER:
      return MPI_Allgatherv(input, (int)THD_count(work->input), type, output, work->received,
                            work->receivedAt, type, THD_communicator(work));
    case THD_REDUCE_SCATTER: return reduceScatter(work);
    case THD_ALL_TO_ALL:
      return MPI_Alltoallv(input, work->sent, work->sentAt, type, output, work->received,
                           work->receivedAt, type, THD_communicator(work));
    default:
      return work->part ? divide(work) : MPI_SUCCESS; /* to agree on a barrier is to pass it */
  }
}

bool THD_share(THDWork *work, void *bytes, int count) {
  return THD_check(work, MPI_Bcast(bytes, count, MPI_BYTE, 0, THD_communicator(work)));
}

static void run(THDWork *work) { THD_check(work, move(work)); }

const THDTransport THD_hostTransport = {.run = run};
