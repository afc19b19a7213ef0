#include <math.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>

#include "core/allocator.h"
#include "core/error.h"
#include "core/profile.h"
#include "cpu/parallel.h"
#include "threads/monitor.h"

enum { SECONDS_AT_EXIT = 1 };

struct THThread {
  pthread_t id;
  THThreadBody *body;
  THQueue *inbox, *outbox;
  atomic_bool stopped;
  bool ended, released;
  char *failure;
  pthread_cond_t *awaited; /* until it is signalled, which is before the thread wakes */
  struct THThread *next;   /* of those that are running */
  int64_t length;
  char text[];
};

static pthread_mutex_t monitor = PTHREAD_MUTEX_INITIALIZER;
static pthread_cond_t ending = PTHREAD_COND_INITIALIZER;
static THThread *running;
static _Thread_local THThread *self; /* NULL in a thread that TH did not start */

void THMonitor_enter(void) { pthread_mutex_lock(&monitor); }

void THMonitor_leave(void) { pthread_mutex_unlock(&monitor); }

bool THMonitor_wait(pthread_cond_t *event, double deadline) {
  if (TH_isStopped() || TH_clock() >= deadline) return false;
  if (self) self->awaited = event;
  if (isinf(deadline)) {
    pthread_cond_wait(event, &monitor);
  } else {
    struct timespec until = {(time_t)deadline, (long)(fmod(deadline, 1) * 1e9)};
    pthread_cond_clockwait(event, &monitor, CLOCK_MONOTONIC, &until);
  }
  if (self) self->awaited = NULL;
  return true;
}

void THMonitor_signal(pthread_cond_t *event) {
  for (THThread *thread = running; thread; thread = thread->next)
    if (thread->awaited == event) thread->awaited = NULL;
  pthread_cond_broadcast(event);
}

bool TH_areOthersWaiting(void) {
  THMonitor_enter();
  THThread *thread = running;
  while (thread && (thread->awaited || thread == self)) thread = thread->next;
  THMonitor_leave();
  return !thread;
}

bool TH_isStopped(void) { return self && self->stopped; }

static void stop(THThread *thread) {
  thread->stopped = true;
  if (thread->awaited) THMonitor_signal(thread->awaited);
}

void TH_stopThread(THThread *thread) {
  THMonitor_enter();
  stop(thread);
  THMonitor_leave();
}

/* Exit tears down libraries such as OpenBLAS, under any thread that is still using them. */
static void stopAll(void) {
  double deadline = TH_clock() + SECONDS_AT_EXIT;
  THMonitor_enter();
  for (THThread *thread = running; thread; thread = thread->next)
    if (thread != self) stop(thread);
  while (running && (running != self || running->next) && THMonitor_wait(&ending, deadline)) {
  }
  THMonitor_leave();
}

static void stopAllAtExit(void) { atexit(stopAll); }

static void discard(THThread *thread) {
  free(thread->failure);
  free(thread);
}

static void *run(void *argument) {
  THThread *thread = self = argument;
  THCpu_fitThreadsToQuota();
  TH_beginCollecting();
  char *failure = thread->body(thread->text, thread->length);
  TH_releaseQueue(thread->inbox);
  TH_releaseQueue(thread->outbox);
  TH_endCollecting();
  TH_takeError();

  THMonitor_enter();
  THThread **link = &running;
  while (*link != thread) link = &(*link)->next;
  *link = thread->next;
  thread->failure = failure;
  thread->ended = true;
  if (thread->released) discard(thread);
  THMonitor_signal(&ending);
  THMonitor_leave();
  return NULL;
}

THThread *TH_startThread(THThreadBody *body, const char *text, int64_t length, THQueue *inbox,
                         THQueue *outbox) {
  static pthread_once_t once = PTHREAD_ONCE_INIT;
  pthread_once(&once, stopAllAtExit);
  THThread *thread = TH_calloc(1, sizeof *thread + length);
  if (!thread) return NULL;
  *thread = (THThread){.body = body, .inbox = inbox, .outbox = outbox, .length = length};
  memcpy(thread->text, text, length);
  TH_retainQueue(inbox);
  TH_retainQueue(outbox);

  THMonitor_enter();
  int problem = pthread_create(&thread->id, NULL, run, thread);
  if (!problem) {
    thread->next = running;
    running = thread;
  }
  THMonitor_leave();
  if (!problem) return thread;
  TH_releaseQueue(inbox);
  TH_releaseQueue(outbox);
  discard(thread);
  return TH_fail("cannot start a thread: %s", strerror(problem));
}

bool TH_awaitThread(THThread *thread, double seconds) {
  double deadline = TH_clock() + seconds;
  THMonitor_enter();
  while (!thread->ended && THMonitor_wait(&ending, deadline)) {
  }
  bool ended = thread->ended;
  THMonitor_leave();
  return ended;
}

const char *TH_threadFailure(THThread *thread) {
  return TH_awaitThread(thread, 0) ? thread->failure : NULL;
}

void TH_releaseThread(THThread *thread) {
  THMonitor_enter();
  bool ended = thread->ended;
  thread->released = true;
  if (!ended) pthread_detach(thread->id);
  THMonitor_leave();
  if (!ended) return;
  pthread_join(thread->id, NULL);
  discard(thread);
}
