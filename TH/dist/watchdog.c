/* One thread asks the device which works are over, and another judges those that are not. They
 * are two because any call of CUDA can block while the program waits for the device, and so the
 * judge makes none. Nor does anyone make one under the lock. */
#include "dist/watchdog.h"

#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "core/error.h"
#include "core/profile.h"

enum { MICROSECONDS_BETWEEN_LOOKS = 10000 };

typedef struct Watched {
  char text[THD_TEXT];
  bool isQueued; /* whether NCCL's calls have returned */
  THCEvent *end;
  struct Watched *next;
} Watched;

static struct {
  pthread_mutex_t lock;
  pthread_cond_t begun, emptied;
  THDevice device;
  ncclComm_t communicators[THD_MOST_GROUPS];
  int communicatorCount;
  Watched *oldest, *newest;
  double since;   /* when the oldest became that */
  double timeout; /* that of the newest */
} watch = {PTHREAD_MUTEX_INITIALIZER, PTHREAD_COND_INITIALIZER, PTHREAD_COND_INITIALIZER};

/* A result names only a class of errors, such as "invalid usage". */
void THD_insist(const char *text, ncclResult_t result) {
  if (result == ncclSuccess) return;
  const char *detail = ncclGetLastError(NULL);
  THD_abandon("%s failed: NCCL: %s%s%s", text, ncclGetErrorString(result), detail[0] ? ": " : "",
              detail);
}

void THD_insistOnDevice(const char *text) {
  if (TH_failed()) THD_abandon("%s failed: %s", text, TH_takeError());
}

/* ---- The threads. They hold the lock, except while they are in CUDA or asleep. ---- */

static void rest(void) {
  pthread_mutex_unlock(&watch.lock);
  usleep(MICROSECONDS_BETWEEN_LOOKS);
  pthread_mutex_lock(&watch.lock);
  while (!watch.oldest) pthread_cond_wait(&watch.begun, &watch.lock);
}

static bool isOver(const Watched *work) {
  if (!work->isQueued || !work->end) return work->isQueued;
  pthread_mutex_unlock(&watch.lock);
  bool isReached = THC_eventDone(work->end);
  THD_insistOnDevice(work->text);
  if (isReached) THC_freeEvent(work->end);
  pthread_mutex_lock(&watch.lock);
  return isReached;
}

static void *retire(void *unused) {
  THC_rawStream(watch.device); /* or CUDA would start on the first device for this thread */
  for (pthread_mutex_lock(&watch.lock);; rest()) {
    while (watch.oldest && isOver(watch.oldest)) {
      Watched *work = watch.oldest;
      watch.oldest = work->next;
      watch.since = TH_clock();
      free(work);
    }
    if (!watch.oldest) pthread_cond_broadcast(&watch.emptied);
  }
  return unused;
}

/* While the other thread is blocked, the oldest works may be over unnoticed. So all are suspects.
 */
static const char *describeWatched(void) {
  static char text[3 * THD_TEXT];
  if (watch.oldest == watch.newest) return watch.oldest->text;
  snprintf(text, sizeof text, "the calls from %s to %s", watch.oldest->text, watch.newest->text);
  return text;
}

static void *judge(void *unused) {
  for (pthread_mutex_lock(&watch.lock);; rest()) {
    if (!watch.oldest) continue;
    const char *text = describeWatched();
    for (int i = 0; i < watch.communicatorCount; i++) {
      ncclResult_t state = ncclSuccess;
      THD_insist(text, ncclCommGetAsyncError(watch.communicators[i], &state));
      THD_insist(text, state);
    }
    if (TH_clock() - watch.since > watch.timeout)
      THD_abandon("it waited %g seconds for NCCL to %s %s", watch.timeout,
                  watch.oldest->isQueued ? "finish" : "reach the others at", text);
  }
  return unused;
}

/* ---- Calls ---- */

void THD_startWatchdog(THDevice device) {
  watch.device = device;
  pthread_t thread;
  if (pthread_create(&thread, NULL, judge, NULL) || pthread_create(&thread, NULL, retire, NULL))
    THD_abandon("cannot start a thread to watch NCCL");
}

void THD_watchCommunicator(ncclComm_t communicator) {
  pthread_mutex_lock(&watch.lock);
  watch.communicators[watch.communicatorCount++] = communicator;
  pthread_mutex_unlock(&watch.lock);
}

void THD_forgetCommunicators(void) {
  pthread_mutex_lock(&watch.lock);
  watch.communicatorCount = 0;
  pthread_mutex_unlock(&watch.lock);
}

void THD_watch(const THDWork *work) {
  Watched *watched = calloc(1, sizeof *watched);
  if (!watched) THD_abandon("not enough memory to communicate");
  memcpy(watched->text, work->text, THD_TEXT);
  pthread_mutex_lock(&watch.lock);
  if (watch.oldest) {
    watch.newest->next = watched;
  } else {
    watch.oldest = watched;
    watch.since = TH_clock();
    pthread_cond_broadcast(&watch.begun);
  }
  watch.newest = watched;
  watch.timeout = work->timeout;
  pthread_mutex_unlock(&watch.lock);
}

void THD_watchUntil(THCEvent *end) {
  pthread_mutex_lock(&watch.lock);
  watch.newest->end = end;
  watch.newest->isQueued = true;
  pthread_mutex_unlock(&watch.lock);
}

void THD_outwaitWatched(void) {
  pthread_mutex_lock(&watch.lock);
  while (watch.oldest) pthread_cond_wait(&watch.emptied, &watch.lock);
  pthread_mutex_unlock(&watch.lock);
}

bool THD_isWatching(void) {
  pthread_mutex_lock(&watch.lock);
  bool isWatching = watch.oldest;
  pthread_mutex_unlock(&watch.lock);
  return isWatching;
}
