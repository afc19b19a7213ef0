#include "global/exchange.h"

#include <stdio.h>
#include <stdlib.h>

#include "core/profile.h"
#include "core/scope.h"
#include "core/table.h"
#include "dist/THD.h"

static const THCommunicator *communicator;

void TH_setCommunicator(const THCommunicator *calls) { communicator = calls; }

/* ---- Works in flight, each known by the address of its ticket ---- */

typedef struct Flight {
  const void *ticket;
  THDWork *work;
  struct Flight *older;
} Flight;

static _Thread_local Flight *flights;

static THDWork *start(const THDCall *call) {
  THScope *s = TH_newScope();
  THDWork *work = s ? communicator->start(s, call) : NULL;
  TH_freeScope(s);
  return work;
}

static bool finish(THDWork *work) {
  bool ok = work && communicator->wait(work);
  if (work) communicator->release(work);
  return ok;
}

static THDWork *takeWork(const THTensor *ticket) {
  for (Flight **link = &flights; *link; link = &(*link)->older) {
    Flight *flight = *link;
    if (flight->ticket != TH_bytes(ticket)) continue;
    THDWork *work = flight->work;
    *link = flight->older;
    free(flight);
    return work;
  }
  return NULL;
}

static bool land(const THTensor *ticket) {
  THDWork *work = takeWork(ticket);
  if (!work) return TH_fail("the transfer was begun by another thread, or has failed");
  return finish(work);
}

void TH_abandonTransfer(const THTransfer *transfer) {
  THDWork *work = takeWork(transfer->ticket);
  if (work) communicator->release(work);
}

void TH_settleTransfers(void) {
  for (const Flight *flight = flights; flight; flight = flight->older)
    communicator->settle(flight->work);
}

/* ---- The ops. No file may hold them, since they name a group of this job. ---- */

static const THOp beginOps[TH_COLLECTIVE_COUNT];

static const THDKind KINDS[TH_COLLECTIVE_COUNT] = {THD_ALL_GATHER, THD_ALL_GATHER,
                                                   THD_ALL_REDUCE, THD_REDUCE_SCATTER,
                                                   THD_ALL_TO_ALL, THD_BROADCAST};

/* The ticket also keeps a call whose result is empty from being skipped. */
static bool beginShape(const THCall *c) {
  return TH_declare(c->out[0], c->in[0]->dtype, TH_SHAPE(((const Exchange *)c->attrs)->length)) &&
         TH_declare(c->out[1], TH_BYTE, TH_SCALAR_SHAPE);
}

static const int64_t *deal(int64_t *counts, int ranks, int64_t blocks, const THTensor *x) {
  for (int place = 0; blocks > 0 && place < ranks; place++)
    counts[place] = TH_dealt(blocks, ranks, place).length * (TH_count(x) / blocks);
  return blocks > 0 ? counts : NULL;
}

static void describe(char *text, size_t room, const THCall *c) {
  const Exchange *a = c->attrs;
  int length = snprintf(
      text, room, "%s of a global %s %sTensor (%" PRId64 " and %" PRId64 " blocks)", c->op->name,
      TH_describeShape(&a->whole), TH_dtypeName(c->in[0]->dtype), a->sent, a->received);
  if (a->parameter > 0 && length < (int)room)
    snprintf(text + length, room - length, " for parameter %d", a->parameter);
}

static bool beginRun(const THCall *c) {
  const Exchange *a = c->attrs;
  THTensor *x = c->in[0], *result = c->out[0];
  THDKind kind = KINDS[c->op - beginOps];
  bool isInPlace = kind == THD_ALL_REDUCE || kind == THD_BROADCAST;
  if (isInPlace && TH_count(x) > 0) TH_kernels(x)->copy(result, x);
  Flight *flight = TH_calloc(1, sizeof *flight + 2 * sizeof(int64_t) * a->ranks);
  if (!flight) return false;
  int64_t *counts = (int64_t *)(flight + 1);
  char text[512];
  describe(text, sizeof text, c);
  THDCall call = {kind,
                  a->mean ? THD_MEAN : THD_SUM,
                  a->root,
                  a->group,
                  text,
                  .input = isInPlace ? NULL : x,
                  .output = result,
                  .sent = deal(counts, a->ranks, a->sent, x),
                  .received = deal(counts + a->ranks, a->ranks, a->received, result)};
  *flight = (Flight){TH_bytes(c->out[1]), start(&call), flights};
  if (!flight->work) return free(flight), false;
  flights = flight;
  return true;
}

enum { COLLECTIVE = TH_OP_EFFECT | TH_OP_CONSTANT | TH_OP_COLLECTIVE };

#define BEGIN_OP(name)                                                          \
  {                                                                             \
    name, &ExchangeType, COLLECTIVE, .extraOutputs = 1, .contiguous = TH_IN(0), \
                                     .shape = beginShape, .run = beginRun       \
  }

static const THOp beginOps[TH_COLLECTIVE_COUNT] = {
    BEGIN_OP("allGather"),     BEGIN_OP("gatherFallback"), BEGIN_OP("allReduce"),
    BEGIN_OP("reduceScatter"), BEGIN_OP("allToAll"),       BEGIN_OP("broadcast")};

bool TH_beginsTransfer(const THOp *op) { return op->run == beginRun; }

bool TH_gathersParameter(const THCall *c) {
  return c->op == &beginOps[TH_ALL_GATHER] && ((const Exchange *)c->attrs)->parameter > 0;
}

/* wait(result, ticket, input) is the result. It takes the input so that a plan keeps it until then.
 */
static bool waitShape(const THCall *c) {
  return TH_declare(c->out[0], c->in[0]->dtype, &c->in[0]->shape) &&
         TH_declare(c->out[1], TH_BYTE, TH_SCALAR_SHAPE);
}

static bool waitRun(const THCall *c) {
  if (!land(c->in[1])) return false;
  if (TH_count(c->in[0]) > 0 && TH_overlap(c->out[0], c->in[0]) != TH_COINCIDENT)
    TH_kernels(c->in[0])->copy(c->out[0], c->in[0]);
  return true;
}

const THOp TH_waitOp = {"wait",
                        .flags = COLLECTIVE,
                        .extraOutputs = 1,
                        .overwrites = TH_IN(0),
                        .shape = waitShape,
                        .run = waitRun};

/* Narrow elements are reduced as floats, so that they are rounded once. NCCL has no shorts. */
THTransfer TH_beginTransfer(THScope *s, THCollective collective, const Exchange *how, THTensor *x) {
  if (TH_failed()) return (THTransfer){NULL};
  THTransfer transfer = {.dtype = x->dtype, .device = x->device};
  bool reduces = collective == TH_ALL_REDUCE || collective == TH_REDUCE_SCATTER;
  if (x->device != TH_CPU && (!communicator->reachesDevices() || (reduces && x->dtype == TH_SHORT)))
    x = TH_toDevice(s, x, TH_CPU);
  transfer.input = TH_contiguous(s, reduces ? TH_widened(s, x) : x);
  THCall call = TH_CALL(&beginOps[collective], how, transfer.input);
  transfer.result = TH_applyCall(s, &call);
  transfer.ticket = call.out[1];
  s->hasCommunicated |= transfer.result && !TH_gathersParameter(&call);
  return transfer;
}

THTensor *TH_endTransfer(THScope *s, const THTransfer *transfer) {
  THTensor *result = transfer->result;
  if (TH_failed()) return NULL;
  if (s->recorder)
    result = TH_apply(s, &TH_waitOp, NULL, result, transfer->ticket, transfer->input);
  else
    TH_TIMED(TH_waitOp.name, result, land(transfer->ticket));
  return TH_toDevice(s, TH_cast(s, result, transfer->dtype), transfer->device);
}

/* ---- Local tensors among global ones ---- */

TH_ATTRS(Group, int group;);

static bool compareShape(const THCall *c) {
  return TH_declare(c->out[0], TH_BYTE, TH_SCALAR_SHAPE);
}

static int64_t checksumOf(const THTensor *x) {
  uint64_t sum = TH_hash(0, x->size, x->dim * sizeof *x->size), word;
  const char *bytes = TH_bytes(x), *end = bytes + TH_count(x) * TH_dtypeSize(x->dtype);
  for (; end - bytes >= (int)sizeof word; bytes += sizeof word) {
    memcpy(&word, bytes, sizeof word);
    sum = (sum ^ word) * UINT64_C(0x9e3779b97f4a7c15);
    sum ^= sum >> 32;
  }
  return (int64_t)(TH_hash(sum, bytes, end - bytes) >> 1);
}

static bool compareRun(const THCall *c) {
  int64_t sum = checksumOf(c->in[0]), bounds[] = {sum, -sum};
  THStorage *storage = TH_newStorage(TH_LONG, TH_CPU, 2);
  if (!storage) return false;
  memcpy(storage->data, bounds, sizeof bounds);
  THTensor both = {storage, .dtype = TH_LONG, .shape = {1, {2}}, .stride = {1}};
  bool ok = finish(start(&(THDCall){THD_ALL_REDUCE, THD_MAXIMUM,
                                    .description = "the use of a local tensor with a global one",
                                    .output = &both, .group = ((const Group *)c->attrs)->group}));
  memcpy(bounds, storage->data, sizeof bounds);
  TH_releaseStorage(storage);
  return ok && (bounds[0] == -bounds[1] ||
                TH_fail("cannot mix a global tensor with a local one, %s, that differs between the "
                        "ranks; call toGlobal on that",
                        TH_describe(c->in[0])));
}

static const THOp compareOp = {
    "compareRanks",        &GroupType,       COLLECTIVE, .contiguous = TH_IN(0),
    .shape = compareShape, .run = compareRun};

THTensor *TH_withoutRepeats(THScope *s, THTensor *x) {
  for (int d = 0; x && d < x->dim; d++)
    if (x->stride[d] == 0 && x->size[d] > 1) x = TH_narrow(s, x, d, 0, 1);
  return x;
}

bool TH_checkAlike(THScope *s, THTensor *x, THAxis axis) {
  if (TH_failed()) return false;
  if (axis.size == 1 || TH_count(x) == 0) return true;
  x = TH_contiguous(s, TH_toDevice(s, TH_withoutRepeats(s, x), TH_CPU));
  s->hasCommunicated = true;
  return TH_apply(s, &compareOp, &(Group){axis.group}, x);
}
