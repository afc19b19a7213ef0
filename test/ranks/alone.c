/* Runs each collective through the NCCL transport in a job of one rank, which needs no MPI. This
 * file takes the place of the queue. On one rank, every collective gives its input back. */
#include <stdio.h>
#include <stdlib.h>

#include "TH/copy.h"
#include "THC/THC.h"
#include "core/layout.h"
#include "dist/work.h"

enum { GPU = 1, COUNT = 10007, TIMEOUT = 60 };

/* ---- The job ---- */

const THDTransport THD_hostTransport;

int THD_rank(void) { return 0; }
int THD_groupCount(void) { return 1; }
bool THD_isBroken(void) { return false; }

THDGroup *THD_group(int number) {
  static THDGroup world = {.size = 1};
  return (void)number, &world;
}

bool THD_share(THDWork *work, void *bytes, int count) {
  (void)work, (void)bytes, (void)count;
  return true;
}

static void end(void) {
  THD_nccl()->end(&(THDWork){.text = "the end of the program", .timeout = TIMEOUT});
}

void THD_endBeforeExit(void) { atexit(end); }

static bool perform(THScope *s, const THDCall *call) {
  THDWork *work = TH_failed() ? NULL : THD_newWork(s, call);
  if (!work) return false;
  work->timeout = TIMEOUT;
  THCStream *programs = THC_stream(GPU);
  THD_nccl()->run(work);
  bool ok = THC_setStream(GPU, programs) && THD_nccl()->finish(work);
  THD_freeWork(work);
  return ok;
}

/* ---- The cases ---- */

static const int64_t WHOLE[] = {COUNT};

static const THDCall CALLS[] = {
    {THD_BROADCAST, .description = "broadcast"},
    {THD_ALL_REDUCE, THD_SUM, .description = "allReduce (sum)"},
    {THD_ALL_REDUCE, THD_MEAN, .description = "allReduce (avg)"},
    {THD_ALL_REDUCE, THD_PRODUCT, .description = "allReduce (product)"},
    {THD_ALL_REDUCE, THD_MINIMUM, .description = "allReduce (min)"},
    {THD_ALL_REDUCE, THD_MAXIMUM, .description = "allReduce (max)"},
    {THD_ALL_GATHER, .description = "allGather", .received = WHOLE},
    {THD_REDUCE_SCATTER, THD_SUM, .description = "reduceScatter (sum)", .sent = WHOLE},
    {THD_ALL_TO_ALL, .description = "allToAll", .sent = WHOLE, .received = WHOLE}};

static const char *const TYPE_NAMES[] = {
#define TH_DTYPE(ID, Name, ...) #Name,
#include "TH/dtypes.def"
};

static double valueAt(int i) { return i % 101 + 1; }

static THTensor *pattern(THScope *s, THDtype dtype) {
  THTensor *x = TH_empty(s, dtype, TH_CPU, TH_SHAPE(COUNT));
  for (int i = 0; x && i < COUNT; i++) TH_storageSet(x->storage, i, valueAt(i));
  return TH_toDevice(s, x, GPU);
}

static bool holdsPattern(THScope *s, THTensor *x) {
  if (!(x = TH_toDevice(s, x, TH_CPU))) return false;
  for (int i = 0; i < COUNT; i++)
    if (TH_storageGet(x->storage, i) != valueAt(i))
      return TH_fail("element %d is %g, not %g", i, TH_storageGet(x->storage, i), valueAt(i));
  return true;
}

/* Whether a program's call would come to NCCL with this type. */
static bool suits(const THDCall *call, THDtype dtype) {
  THDWork work = {.kind = call->kind, .reduction = call->reduction, .dtype = dtype};
  if (!THD_reduces(&work)) return true;
  return dtype != TH_SHORT && !TH_isNarrow(dtype) && !THD_comparesFloats(&work) &&
         (call->reduction != THD_MEAN || TH_isFloating(dtype));
}

static bool givesInputBack(THScope *s, THDCall call, THDtype dtype) {
  bool hasParts = call.sent || call.received;
  call.input = hasParts ? pattern(s, dtype) : NULL;
  call.output = hasParts ? TH_full(s, dtype, GPU, TH_SHAPE(COUNT), 0) : pattern(s, dtype);
  if (perform(s, &call) && holdsPattern(s, call.output)) return true;
  const char *cause = TH_takeError();
  printf("FAILED: %s of a %sTensor: %s\n", call.description, TYPE_NAMES[dtype], cause);
  return false;
}

int main(void) {
  THScope *s = TH_newScope();
  if (!THC_init()) return fprintf(stderr, "%s\n", TH_takeError()), EXIT_FAILURE;
  THD_setDeviceTransport(THD_nccl());
  int cases = 0, failures = 0;
  for (size_t i = 0; i < sizeof CALLS / sizeof *CALLS; i++)
    for (THDtype dtype = 0; dtype < TH_DTYPE_COUNT; dtype++)
      if (suits(&CALLS[i], dtype)) cases++, failures += !givesInputBack(s, CALLS[i], dtype);
  printf("%d cases, %d failed\n", cases, failures);
  return failures ? EXIT_FAILURE : EXIT_SUCCESS;
}
