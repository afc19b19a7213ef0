/* Turns a call into a work, which needs nothing more of its caller. */
#include "dist/work.h"

#include <limits.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#include "TH/copy.h"
#include "core/layout.h"

const THDTransport *THD_deviceTransport;

void THD_setDeviceTransport(const THDTransport *transport) { THD_deviceTransport = transport; }

const THDTransport *THD_transportOf(const THDWork *work) {
  return work->device == TH_CPU ? &THD_hostTransport : THD_deviceTransport;
}

bool THD_fail(THDWork *work, const char *format, ...) {
  if (work->error[0]) return false;
  va_list values;
  va_start(values, format);
  vsnprintf(work->error, sizeof work->error, format, values);
  va_end(values);
  return false;
}

void THD_abandon(const char *format, ...) {
  char cause[2048];
  va_list values;
  va_start(values, format);
  vsnprintf(cause, sizeof cause, format, values);
  va_end(values);
  dprintf(STDERR_FILENO, "rank %d cannot go on: %s\n", THD_rank(), cause);
  if (ftrylockfile(stdout) == 0) fflush(stdout);
  _exit(EXIT_FAILURE);
}

/* FNV-1a, less a bit so that it can be negated. */
static int64_t hashOf(const char *text) {
  uint64_t hash = UINT64_C(0xcbf29ce484222325);
  for (; *text; text++) hash = (hash ^ (unsigned char)*text) * UINT64_C(0x100000001b3);
  return (int64_t)(hash >> 1);
}

/* MPI counts in ints. The two kinds that can be done in pieces have no limit. */
static bool checkCount(const THDCall *call, const THTensor *x) {
  if (!x || TH_count(x) <= INT_MAX || call->kind == THD_BROADCAST || call->kind == THD_ALL_REDUCE)
    return true;
  return TH_fail("%s: MPI can move up to %d elements at once", call->description, INT_MAX);
}

static THStorage *hold(const THTensor *x) {
  return x && TH_count(x) > 0 ? TH_newStorageView(x->storage, x->offset, TH_count(x)) : NULL;
}

static void lay(int ranks, const int64_t *given, int *counts, int *offsets) {
  for (int rank = 0, offset = 0; given && rank < ranks; rank++) {
    counts[rank] = (int)given[rank];
    offsets[rank] = offset;
    offset += counts[rank];
  }
}

static bool suitsDevices(const THDWork *work) {
  return THD_deviceTransport && !THD_isMessage(work) && !THD_comparesFloats(work) &&
         !(THD_reduces(work) && work->dtype == TH_SHORT);
}

static bool takeTensors(THScope *s, THDWork *work, const THDCall *call) {
  THTensor *input = call->input, *output = call->output;
  if (!checkCount(call, input) || !checkCount(call, output)) return false;
  if (output && !TH_writable(s, output)) return false;
  if (input) {
    bool overlaps = output && TH_overlap(input, output) != TH_APART;
    input = overlaps ? TH_clone(s, input) : TH_contiguous(s, input);
    if (!input || !TH_readable(input)) return false;
  }
  const THTensor *either = output ? output : input;
  work->dtype = either ? either->dtype : TH_BYTE;
  work->device = either ? either->device : TH_CPU;
  if (work->device != TH_CPU && !suitsDevices(work))
    return TH_fail("%s: the tensors must be on the CPU", call->description);
  if (TH_isNarrow(work->dtype) && THD_reduces(work))
    return TH_fail("%s: narrow elements must be widened to be reduced", call->description);
  work->input = hold(input);
  work->output = hold(output);
  return !TH_failed();
}

THDWork *THD_newWork(THScope *s, const THDCall *call) {
  THDGroup *group = THD_group(call->group);
  size_t ranks = group->size;
  THDWork *work = calloc(1, sizeof *work + 4 * ranks * sizeof(int));
  if (!work) return TH_setError(TH_OUT_OF_MEMORY, "not enough memory to communicate"), NULL;
  *work = (THDWork){.group = group,
                    .kind = call->kind,
                    .reduction = call->reduction,
                    .peer = call->peer,
                    .sent = work->counts,
                    .sentAt = work->counts + ranks,
                    .received = work->counts + 2 * ranks,
                    .receivedAt = work->counts + 3 * ranks};
  snprintf(work->text, sizeof work->text, "%s", call->description);
  if (takeTensors(s, work, call)) {
    work->hash = hashOf(call->description) ^ (work->device != TH_CPU);
    lay(group->size, call->sent, work->sent, work->sentAt);
    lay(group->size, call->received, work->received, work->receivedAt);
    const THDTransport *transport = THD_transportOf(work);
    if (!transport->prepare || transport->prepare(work)) return work;
  }
  THD_freeWork(work);
  return NULL;
}

void THD_freeWork(THDWork *work) {
  if (THD_isBroken()) return; /* MPI may still write to it */
  if (work->handle) THD_transportOf(work)->release(work);
  TH_releaseStorage(work->input);
  TH_releaseStorage(work->output);
  free(work->exchange);
  free(work);
}
