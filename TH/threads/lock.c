/* Mutexes and conditions are states within the monitor and not pthread's own, whose waits could not
 * be ended by stopping the thread. */
#include <inttypes.h>
#include <math.h>
#include <stdlib.h>

#include "core/error.h"
#include "threads/monitor.h"

typedef struct Waiter {
  bool signalled;
  struct Waiter *next;
} Waiter;

typedef struct Lock {
  int64_t id;
  THLockKind kind;
  int references; /* a thread that waits has one */
  pthread_cond_t change;
  bool held; /* a mutex, by `holder` */
  pthread_t holder;
  Waiter *waiters; /* for a condition, oldest first */
  struct Lock *next;
} Lock;

enum { BUCKETS = 256 };

static Lock *buckets[BUCKETS];
static int64_t latestId;

static Lock **linkTo(int64_t id) {
  Lock **link = &buckets[(uint64_t)id % BUCKETS];
  while (*link && (*link)->id != id) link = &(*link)->next;
  return link;
}

/* A reference to the lock, or NULL after raising an error. */
static Lock *find(THLockKind kind, int64_t id) {
  Lock *lock = *linkTo(id);
  if (!lock || lock->kind != kind)
    return TH_fail("there is no %s with the id %" PRId64 "; has it been freed?",
                   kind == TH_MUTEX ? "mutex" : "condition", id);
  lock->references++;
  return lock;
}

static void release(Lock *lock) {
  if (!lock || --lock->references > 0) return;
  *linkTo(lock->id) = lock->next;
  pthread_cond_destroy(&lock->change);
  free(lock);
}

/* Calls `action` on a lock, inside the monitor. */
static bool withLock(THLockKind kind, int64_t id, bool action(Lock *)) {
  THMonitor_enter();
  Lock *lock = find(kind, id);
  bool ok = lock && action(lock);
  release(lock);
  THMonitor_leave();
  return ok;
}

int64_t TH_newLock(THLockKind kind) {
  Lock *lock = TH_calloc(1, sizeof *lock);
  if (!lock) return 0;
  THMonitor_enter();
  int64_t id = ++latestId;
  *lock = (Lock){id, kind, 1, PTHREAD_COND_INITIALIZER};
  *linkTo(id) = lock;
  THMonitor_leave();
  return id;
}

static bool addReference(Lock *lock) { return ++lock->references; }

static bool dropReference(Lock *lock) { return --lock->references; }

bool TH_retainLock(THLockKind kind, int64_t id) { return withLock(kind, id, addReference); }

bool TH_releaseLock(THLockKind kind, int64_t id) { return withLock(kind, id, dropReference); }

static bool awaitChange(Lock *lock) {
  return THMonitor_wait(&lock->change, INFINITY) || TH_fail("the thread has been stopped");
}

static bool isOurs(const Lock *mutex) {
  return mutex->held && pthread_equal(mutex->holder, pthread_self());
}

static bool acquire(Lock *mutex) {
  if (isOurs(mutex)) return TH_fail("this thread has locked the mutex already");
  while (mutex->held)
    if (!awaitChange(mutex)) return false;
  mutex->holder = pthread_self();
  mutex->held = true;
  return true;
}

static bool yield(Lock *mutex) {
  if (!isOurs(mutex)) return TH_fail("this thread has not locked the mutex");
  mutex->held = false;
  THMonitor_signal(&mutex->change);
  return true;
}

bool TH_lockMutex(int64_t mutex) { return withLock(TH_MUTEX, mutex, acquire); }

bool TH_unlockMutex(int64_t mutex) { return withLock(TH_MUTEX, mutex, yield); }

static Waiter **placeOf(Lock *condition, const Waiter *waiter) {
  Waiter **link = &condition->waiters;
  while (*link != waiter) link = &(*link)->next;
  return link;
}

static bool awaitSignal(Lock *condition) {
  Waiter waiter = {0};
  *placeOf(condition, NULL) = &waiter;
  while (!waiter.signalled && awaitChange(condition)) {
  }
  *placeOf(condition, &waiter) = waiter.next;
  return waiter.signalled;
}

bool TH_awaitCondition(int64_t condition, int64_t mutex) {
  THMonitor_enter();
  Lock *awaited = find(TH_CONDITION, condition), *held = find(TH_MUTEX, mutex);
  bool ok = awaited && held && yield(held) && awaitSignal(awaited) && acquire(held);
  release(awaited);
  release(held);
  THMonitor_leave();
  return ok;
}

static bool wakeOldest(Lock *condition) {
  Waiter *waiter = condition->waiters;
  while (waiter && waiter->signalled) waiter = waiter->next;
  if (waiter) waiter->signalled = true;
  THMonitor_signal(&condition->change);
  return true;
}

bool TH_signalCondition(int64_t condition) { return withLock(TH_CONDITION, condition, wakeOldest); }
