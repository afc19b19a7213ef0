#include "autograd/schedule.h"

#include <stdlib.h>

/* Room for one more element in an array that is full at each power of two. */
static bool reserve(void **array, int64_t count, size_t size) {
  if (count & (count - 1)) return true;
  void *larger = realloc(*array, (count > 0 ? 2 * count : 1) * size);
  if (!larger)
    return TH_setError(TH_OUT_OF_MEMORY, "not enough memory for the backward pass"), false;
  *array = larger;
  return true;
}

/* A binary heap with the newest node on top. */
typedef struct Frontier {
  THNode **nodes;
  int64_t count;
} Frontier;

static void push(Frontier *heap, THNode *node) {
  if (!reserve((void **)&heap->nodes, heap->count, sizeof(THNode *))) return;
  int64_t at = heap->count++;
  for (; at > 0 && heap->nodes[(at - 1) / 2]->sequence < node->sequence; at = (at - 1) / 2)
    heap->nodes[at] = heap->nodes[(at - 1) / 2];
  heap->nodes[at] = node;
}

static THNode *pop(Frontier *heap) {
  THNode *top = heap->nodes[0], *last = heap->nodes[--heap->count];
  int64_t at = 0;
  for (int64_t child = 1; child < heap->count; at = child, child = 2 * at + 1) {
    if (child + 1 < heap->count && heap->nodes[child + 1]->sequence > heap->nodes[child]->sequence)
      child++;
    if (heap->nodes[child]->sequence <= last->sequence) break;
    heap->nodes[at] = heap->nodes[child];
  }
  heap->nodes[at] = last;
  return top;
}

/* Repeats leave the heap side by side, so no node is marked, and
 * passes on several threads may share leaves. */
bool TH_discover(THSchedule *schedule, int count, THTensor **outputs) {
  Frontier heap = {0};
  for (int i = 0; i < count; i++) push(&heap, outputs[i]->trace.node);
  while (heap.count > 0 && !TH_failed()) {
    THNode *node = pop(&heap);
    if (schedule->count > 0 && schedule->steps[schedule->count - 1].node == node) continue;
    if (!reserve((void **)&schedule->steps, schedule->count, sizeof(THStep))) break;
    schedule->steps[schedule->count++] = (THStep){.node = node};
    TH_retainNode(node);
    if (node->sequence <= schedule->start) continue;
    for (int i = 0; i < node->call.inputCount; i++)
      if (TH_sourceOf(node, i)) push(&heap, TH_sourceOf(node, i));
  }
  free(heap.nodes);
  return !TH_failed();
}

THStep *TH_stepOf(const THSchedule *schedule, const THNode *node) {
  int64_t low = 0, high = node ? schedule->count : 0;
  while (low < high) {
    int64_t middle = (low + high) / 2;
    if (schedule->steps[middle].node == node) return &schedule->steps[middle];
    if (schedule->steps[middle].node->sequence > node->sequence)
      low = middle + 1;
    else
      high = middle;
  }
  return NULL;
}

static void prepend(THSchedule *schedule, THStep *step) {
  if (step->linked) return;
  step->linked = true;
  step->next = schedule->first;
  schedule->first = step;
}

void TH_planTurns(THSchedule *schedule, bool toLeaves) {
  for (int64_t n = schedule->count - 1; n >= 0; n--) {
    THStep *step = &schedule->steps[n];
    step->needed = toLeaves && step->node->grad;
    int inputs = step->node->sequence > schedule->start ? step->node->call.inputCount : 0;
    for (int i = 0; i < inputs; i++) {
      THStep *source = TH_stepOf(schedule, TH_sourceOf(step->node, i));
      step->needed |= TH_isWanted(source);
      if (source) prepend(schedule, source);
    }
    if (step->node->call.op) prepend(schedule, step);
  }
  for (int64_t n = 0; n < schedule->count; n++) prepend(schedule, &schedule->steps[n]);
}

THTensor *TH_sumOf(THStep *step, int output) {
  if (!step->grads) step->grads = TH_calloc(step->node->resultCount, sizeof(THTensor));
  return step->grads ? &step->grads[output] : NULL;
}

void TH_dropSums(THStep *step) {
  for (int i = 0; step->grads && i < step->node->resultCount; i++) TH_clear(&step->grads[i]);
  free(step->grads);
  step->grads = NULL;
}

void TH_clearSchedule(THSchedule *schedule) {
  for (int64_t n = 0; n < schedule->count; n++) {
    TH_dropSums(&schedule->steps[n]);
    TH_releaseNode(schedule->steps[n].node);
  }
  free(schedule->steps);
}
