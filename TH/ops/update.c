#include "formulas/update.h"

#include <stdlib.h>

#include "core/profile.h"
#include "engine/widen.h"
#include "engine/write.h"

static bool checkTensors(THUpdateRule rule, THTensor *const *tensors) {
  if (rule < 0 || rule >= TH_UPDATE_RULE_COUNT) return TH_fail("there is no update rule %d", rule);
  const THTensor *x = tensors[0];
  unsigned given = (tensors[2] ? 1 : 0) | (tensors[3] ? 2 : 0) | (tensors[4] ? 4 : 0);
  THUpdateUse use = TH_updateUse(rule);
  if (!x || !tensors[1] || use.needed & ~given || given & ~use.taken)
    return TH_fail("update rule %d was not given the tensors that it takes", rule);
  for (int i = 1; i < TH_UPDATE_TENSORS; i++) {
    if (tensors[i] && TH_count(tensors[i]) != TH_count(x))
      return TH_fail("the parameters are %s, but their %s is %s", TH_describe(x),
                     i == 1 ? "gradient" : "optimizer's state", TH_describe(tensors[i]));
    if (!(i == 1 ? TH_checkSameType : TH_checkBeside)(x, tensors[i])) return false;
  }
  return TH_checkFloating(x);
}

/* State may have been made for a gradient of another shape. Only a view of it can be written. */
static THTensor *stateLike(THScope *s, THTensor *state, const THTensor *x) {
  if (TH_sameShape(&state->shape, &x->shape)) return state;
  if (TH_isContiguous(state)) return TH_reshape(s, state, &x->shape);
  return TH_fail("the optimizer's state, %s, must be contiguous or have the shape %s",
                 TH_describe(state), TH_describeShape(&x->shape));
}

/* Gives all the tensors one shape, and sees that no write changes what has yet to be read. */
static bool lineUp(THScope *s, THUpdateRule rule, THTensor **tensors) {
  for (int i = 1; i < TH_UPDATE_TENSORS; i++) {
    if (!tensors[i]) continue;
    tensors[i] = TH_updateWrites(rule, i) ? stateLike(s, tensors[i], tensors[0])
                                          : TH_pairWith(s, tensors[i], tensors[0]);
    if (!tensors[i]) return false;
  }
  for (int out = 0; out < TH_UPDATE_TENSORS; out++) {
    if (!tensors[out] || !TH_updateWrites(rule, out)) continue;
    if (!TH_beginWrite(s, tensors[out])) return false;
    for (int i = 0; i < TH_UPDATE_TENSORS; i++) {
      if (!tensors[i]) continue;
      if (!TH_updateWrites(rule, i)) {
        if (!(tensors[i] = TH_separate(s, tensors[i], tensors[out]))) return false;
      } else if (i < out && TH_overlap(tensors[i], tensors[out]) != TH_APART) {
        return TH_fail("the optimizer's state, %s, shares memory with %s",
                       TH_describe(tensors[out]), i == 0 ? "the parameters" : "other state");
      }
    }
  }
  return true;
}

static bool takePieces(THScope *s, THUpdateRule rule, THTensor **tensors) {
  unsigned written = 0;
  for (int i = 0; i < TH_UPDATE_TENSORS; i++) written |= TH_updateWrites(rule, i) << i;
  return TH_dispatch->takePieces(s, TH_UPDATE_TENSORS, tensors, written);
}

/* Checks a set, and replaces its tensors by those that the kernel takes. */
static bool prepare(THScope *s, THUpdateRule rule, THTensor **tensors) {
  const THTensor *x = tensors[0];
  if (TH_failed()) return false;
  if (!checkTensors(rule, tensors)) return TH_failedIn("update");
  if (TH_isTracked(s, x) && !TH_isLeaf(x))
    return TH_fail("update: %s was computed from tracked tensors; optimize those", TH_describe(x));
  if (TH_globalOf(x) && !takePieces(s, rule, tensors)) return TH_failedIn("update");
  if (TH_count(tensors[0]) == 0) return true;
  bool recording = TH_setRecording(s, false), ready = lineUp(s, rule, tensors);
  TH_setRecording(s, recording);
  return ready || TH_failedIn("update");
}

static void stepWidened(const THUpdate *how, THTensor *const *tensors) {
  THWorkspace rooms[TH_UPDATE_TENSORS];
  THTensor *wide[TH_UPDATE_TENSORS];
  memset(rooms, 0, sizeof rooms);
  for (int i = 0; i < TH_UPDATE_TENSORS; i++) wide[i] = TH_widenInto(&rooms[i], tensors[i]);
  if (!TH_failed()) TH_kernels(wide[0])->update(how, wide);
  for (int i = 0; i < TH_UPDATE_TENSORS; i++) {
    if (!TH_failed() && wide[i] != tensors[i] && TH_updateWrites(how->rule, i))
      TH_kernels(tensors[i])->copy(tensors[i], wide[i]);
    TH_giveBack(&rooms[i]);
  }
}

/* Narrow tensors are widened this many elements at a time. On the CPU those stay in the cache. */
enum { HOST_BLOCK = 1 << 17, DEVICE_BLOCK = 1 << 24 };

static void stepInBlocks(const THUpdate *how, THTensor *const *tensors) {
  int64_t count = TH_count(tensors[0]);
  int64_t most = tensors[0]->device == TH_CPU ? HOST_BLOCK : DEVICE_BLOCK;
  for (int64_t at = 0; at < count && !TH_failed(); at += most) {
    THTensor views[TH_UPDATE_TENSORS], *blocks[TH_UPDATE_TENSORS] = {NULL};
    for (int i = 0; i < TH_UPDATE_TENSORS; i++) {
      if (!tensors[i]) continue;
      THTensor *block = blocks[i] = &views[i];
      *block = *tensors[i];
      block->offset += at;
      block->dim = 1, block->size[0] = TH_min(most, count - at), block->stride[0] = 1;
    }
    stepWidened(how, blocks);
  }
}

static void step(const THUpdate *how, THTensor *const *tensors) {
  if (!TH_isNarrow(tensors[0]->dtype)) {
    TH_kernels(tensors[0])->update(how, tensors);
    return;
  }
  bool areContiguous = true;
  for (int i = 0; i < TH_UPDATE_TENSORS; i++)
    areContiguous &= !tensors[i] || TH_isContiguous(tensors[i]);
  (areContiguous ? stepInBlocks : stepWidened)(how, tensors);
}

bool TH_update(THScope *s, const THUpdate *how, THTensor *x, THTensor *gradient, THTensor *first,
               THTensor *second, THTensor *third) {
  THTensor *tensors[TH_UPDATE_TENSORS] = {x, gradient, first, second, third};
  if (!prepare(s, how->rule, tensors)) return false;
  if (TH_count(tensors[0]) > 0) TH_TIMED("update", tensors[0], step(how, tensors));
  return !TH_failed();
}

/* ---- Many at once ---- */

enum { MOST_SETS = 64, MOST_TENSORS = MOST_SETS * TH_UPDATE_TENSORS };

/* Sets that wait for one call of the kernel, and the memory that their tensors span. */
typedef struct Batch {
  THTensor *tensors[MOST_TENSORS];
  struct Span {
    uintptr_t start, end;
  } spans[MOST_TENSORS];
  int sets, spanCount;
} Batch;

static struct Span spanOf(const THTensor *x) {
  uintptr_t start = (uintptr_t)TH_bytes(x);
  return (struct Span){start, start + (TH_extent(x) << TH_dtypeShift(x->dtype))};
}

/* Whether a set can go into the batch as it is. Those that share memory, as tied parameters do,
 * have to take their turns. */
static bool canJoin(const Batch *batch, THTensor *const *set) {
  if (batch->sets == MOST_SETS) return false;
  for (int i = 0; i < TH_UPDATE_TENSORS; i++) {
    const THTensor *x = set[i], *first = batch->tensors[0];
    if (!x) continue;
    if (x->dtype != first->dtype || x->device != first->device) return false;
    struct Span span = spanOf(x);
    for (int n = 0; n < batch->spanCount; n++)
      if (span.start < batch->spans[n].end && batch->spans[n].start < span.end) return false;
  }
  return true;
}

static void join(Batch *batch, THTensor *const *set) {
  for (int i = 0; i < TH_UPDATE_TENSORS; i++) {
    batch->tensors[batch->sets * TH_UPDATE_TENSORS + i] = set[i];
    if (set[i]) batch->spans[batch->spanCount++] = spanOf(set[i]);
  }
  batch->sets++;
}

static void flush(Batch *batch, const THUpdate *how) {
  THTensor *x = batch->tensors[0];
  if (batch->sets > 0)
    TH_TIMED("update", x, TH_kernels(x)->updateAll(how, batch->tensors, batch->sets));
  batch->sets = batch->spanCount = 0;
}

static void stepAll(const THUpdate *how, int64_t count, THTensor *const *sets) {
  Batch batch = {.sets = 0};
  for (; count > 0; count--, sets += TH_UPDATE_TENSORS) {
    THTensor *x = sets[0];
    if (TH_count(x) == 0) continue;
    if (batch.sets > 0 && !canJoin(&batch, sets)) flush(&batch, how);
    if (TH_kernels(x)->updateAll)
      join(&batch, sets);
    else
      TH_TIMED("update", x, step(how, sets));
  }
  flush(&batch, how);
}

/* All are prepared first, so that a call that ran out of memory can be made again. */
bool TH_updateAll(THScope *s, const THUpdate *how, int64_t count, THTensor **tensors) {
  if (count < 0) return TH_fail("update: there cannot be %" PRId64 " sets of tensors", count);
  THTensor **sets = TH_calloc(count, TH_UPDATE_TENSORS * sizeof *sets);
  for (int64_t at = 0; sets && at < count * TH_UPDATE_TENSORS; at += TH_UPDATE_TENSORS)
    if (!prepare(s, how->rule, memcpy(sets + at, tensors + at, TH_UPDATE_TENSORS * sizeof *sets)))
      break;
  if (sets && !TH_failed()) stepAll(how, count, sets);
  free(sets);
  return !TH_failed();
}
