/* Threads for a host language whose interpreters share nothing, the queues by which they talk, and
 * locks. Every wait of a thread ends when that thread is told to stop. */
#pragma once

#include "TH/storage.h"

/* ---- Queues ---- */

typedef struct THQueue THQueue;

typedef struct THMessage {
  int64_t recipient, tag;
  char *text;
  int64_t length;
  THStorage **storages; /* the message holds a reference to each */
  int64_t storageCount;
  struct THMessage *next; /* the library's own */
} THMessage;

/* The recipient of a message that is for whoever comes first. */
enum { TH_ANYONE };

TH_API THQueue *TH_newQueue(void);
TH_API void TH_releaseQueue(THQueue *queue);

/* A queue that lasts as long as the process. */
TH_API THQueue *TH_commonQueue(void);

/* Queues a copy of the message, which shares its storages. It never waits. */
TH_API bool TH_postMessage(THQueue *queue, const THMessage *message);

/* The oldest message for this recipient or for anyone. If there is none within `seconds`, which may
 * be infinite, or the thread has been stopped, it returns NULL and raises no error. */
TH_API THMessage *TH_takeMessage(THQueue *queue, int64_t recipient, double seconds);
TH_API void TH_freeMessage(THMessage *message);

/* How many messages wait that were posted to just this recipient. */
TH_API int64_t TH_countMessages(THQueue *queue, int64_t recipient);

/* ---- Threads ---- */

typedef struct THThread THThread;

/* Returns NULL, or what went wrong as a string from malloc. */
typedef char *THThreadBody(const char *text, int64_t length);

/* Calls `body` on a copy of the text, in a new thread that keeps the two queues, if given, alive.
 * When the process exits, its threads are stopped and get a second to end. */
TH_API THThread *TH_startThread(THThreadBody *body, const char *text, int64_t length,
                                THQueue *inbox, THQueue *outbox);

/* Asks a thread to end. TH_isStopped tells the calling thread whether it has been asked. */
TH_API void TH_stopThread(THThread *thread);
TH_API bool TH_isStopped(void);

/* Whether every other thread that TH started waits for a message, a lock or a thread. */
TH_API bool TH_areOthersWaiting(void);

/* Whether the body has returned, after waiting up to `seconds` for that. */
TH_API bool TH_awaitThread(THThread *thread, double seconds);

/* What the body returned, or NULL if it has yet to. */
TH_API const char *TH_threadFailure(THThread *thread);

/* A thread that is still running frees itself when it ends. */
TH_API void TH_releaseThread(THThread *thread);

/* ---- Locks ----
 *
 * They go by number, so that any text can carry one, and a stale one is an error and not a crash.
 */

typedef int32_t THLockKind;
enum { TH_MUTEX, TH_CONDITION };

/* The number of a new lock with one reference, or 0. */
TH_API int64_t TH_newLock(THLockKind kind);
TH_API bool TH_retainLock(THLockKind kind, int64_t id);
TH_API bool TH_releaseLock(THLockKind kind, int64_t id);

TH_API bool TH_lockMutex(int64_t mutex);
TH_API bool TH_unlockMutex(int64_t mutex);

/* Lets go of the mutex until the condition is signalled. It never returns early, except to fail. */
TH_API bool TH_awaitCondition(int64_t condition, int64_t mutex);

/* Wakes the thread that has waited longest, if there is one. */
TH_API bool TH_signalCondition(int64_t condition);
