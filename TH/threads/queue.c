#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>

#include "core/allocator.h"
#include "core/error.h"
#include "core/profile.h"
#include "threads/monitor.h"

struct THQueue {
  atomic_int references;
  pthread_cond_t arrival;
  THMessage *oldest;
};

THQueue *TH_newQueue(void) {
  THQueue *queue = TH_calloc(1, sizeof *queue);
  if (queue) *queue = (THQueue){1, PTHREAD_COND_INITIALIZER};
  return queue;
}

THQueue *TH_commonQueue(void) {
  static THQueue common = {1, PTHREAD_COND_INITIALIZER};
  return &common;
}

void TH_retainQueue(THQueue *queue) {
  if (queue) queue->references++;
}

void TH_releaseQueue(THQueue *queue) {
  if (!queue || --queue->references > 0) return;
  while (queue->oldest) {
    THMessage *message = queue->oldest;
    queue->oldest = message->next;
    TH_freeMessage(message);
  }
  pthread_cond_destroy(&queue->arrival);
  free(queue);
}

/* One block holds the message, its list of storages and its text. */
static THMessage *copyOf(const THMessage *message) {
  size_t listBytes = message->storageCount * sizeof(THStorage *);
  THMessage *copy = TH_calloc(1, sizeof *copy + listBytes + message->length);
  if (!copy) return NULL;
  *copy = *message;
  copy->next = NULL;
  copy->storages = (THStorage **)(copy + 1);
  copy->text = memcpy((char *)(copy + 1) + listBytes, message->text, message->length);
  for (int64_t i = 0; i < message->storageCount; i++)
    TH_retainStorage(copy->storages[i] = message->storages[i]);
  return copy;
}

void TH_freeMessage(THMessage *message) {
  for (int64_t i = 0; message && i < message->storageCount; i++)
    TH_releaseStorage(message->storages[i]);
  free(message);
}

bool TH_postMessage(THQueue *queue, const THMessage *message) {
  THMessage *copy = copyOf(message);
  if (!copy) return false;
  THMonitor_enter();
  THMessage **link = &queue->oldest;
  while (*link) link = &(*link)->next;
  *link = copy;
  THMonitor_signal(&queue->arrival);
  THMonitor_leave();
  return true;
}

static THMessage *removeFirstFor(THQueue *queue, int64_t recipient) {
  THMessage **link = &queue->oldest;
  while (*link && (*link)->recipient != TH_ANYONE && (*link)->recipient != recipient)
    link = &(*link)->next;
  THMessage *message = *link;
  if (message) *link = message->next;
  return message;
}

THMessage *TH_takeMessage(THQueue *queue, int64_t recipient, double seconds) {
  double deadline = TH_clock() + seconds;
  THMessage *message = NULL;
  THMonitor_enter();
  while (!TH_isStopped() && !(message = removeFirstFor(queue, recipient)) &&
         THMonitor_wait(&queue->arrival, deadline)) {
  }
  THMonitor_leave();
  /* This thread did not allocate them, but its garbage will keep them. */
  for (int64_t i = 0; message && i < message->storageCount; i++)
    TH_suspectGarbage(message->storages[i]->capacity);
  return message;
}

int64_t TH_countMessages(THQueue *queue, int64_t recipient) {
  int64_t count = 0;
  THMonitor_enter();
  for (const THMessage *message = queue->oldest; message; message = message->next)
    count += message->recipient == recipient;
  THMonitor_leave();
  return count;
}
