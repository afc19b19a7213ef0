/* A call on its way through the queue, and the transports that move its elements. Nothing here
 * needs MPI, so neither does a transport. */
#pragma once

#include "core/dtype.h"
#include "dist/THD.h"
#include "dist/forecast.h"

/* How much of a description travels to be shown in an error. All of it is compared. */
enum { THD_TEXT = 256 };

/* Some ranks of the job, this one among them. A group lasts as long as the process. */
typedef struct THDGroup {
  int size, place; /* that of this rank */
  int *ranks;
  void *onHost, *onDevice; /* each transport's communicator */
  THDForecast forecast;
} THDGroup;

enum { THD_MOST_GROUPS = 256 };

THD_API THDGroup *THD_group(int number);
THD_API int THD_groupCount(void);

struct THDWork {
  THDGroup *group;
  THDKind kind;
  THDReduction reduction;
  int peer;
  THDtype dtype;
  THDevice device;
  THStorage *input, *output; /* views, which keep the tensors' storages from being resized */
  int *sent, *sentAt, *received, *receivedAt; /* counts and offsets, for each rank */
  char text[THD_TEXT];
  int64_t hash; /* of the whole description, and of which transport it takes */
  double timeout;
  bool isEnd;     /* stands for the end of the program, which ranks must agree on too */
  bool isLast;    /* the end of the whole job, once every other group has agreed on its own */
  THDGroup *part; /* for a barrier at which the job is divided: this rank's new group */
  bool isReceipt; /* stands for a call that has run ahead, and is still to be agreed on */
  void *handle;   /* the transport's */
  struct THDExchange *exchange; /* the protocol's, from the work's turn on */
  char error[3 * THD_TEXT];     /* empty unless it has failed */

  /* Under the queue's lock. */
  bool done, released;
  THDWork *next;

  int counts[];
};

/* The host's has only `run`. That and `end` are called from the queue's thread. */
struct THDTransport {
  bool (*prepare)(THDWork *work);   /* as the call is started */
  void (*run)(THDWork *work);       /* once no rank can run another call in its place */
  bool (*finish)(THDWork *work);    /* whenever it is waited for */
  void (*release)(THDWork *work);   /* from any thread */
  bool (*isBusy)(void);             /* whether elements may still be moving */
  void (*end)(const THDWork *work); /* once the ranks have agreed on the end of the program */
};

extern const THDTransport THD_hostTransport;
extern const THDTransport *THD_deviceTransport; /* or NULL */

const THDTransport *THD_transportOf(const THDWork *work);

THDWork *THD_newWork(THScope *s, const THDCall *call);
void THD_freeWork(THDWork *work);

/* Fails a work, unless it has failed already. Returns false. */
THD_API bool THD_fail(THDWork *work, const char *format, ...) __attribute__((format(printf, 2, 3)));

/* Prints why, and ends the process with status 1. It is for failures on which the device already
 * waits, and takes no lock that the program may hold meanwhile. */
THD_API _Noreturn void THD_abandon(const char *format, ...) __attribute__((format(printf, 1, 2)));

static inline void *THD_data(const THStorage *storage) { return storage ? storage->data : NULL; }
static inline int64_t THD_count(const THStorage *storage) { return storage ? storage->size : 0; }

static inline bool THD_isMessage(const THDWork *work) {
  return work->kind == THD_SEND || work->kind == THD_RECEIVE;
}

static inline bool THD_reduces(const THDWork *work) {
  return work->kind == THD_ALL_REDUCE || work->kind == THD_REDUCE_SCATTER;
}

/* Whether it is a minimum or a maximum that may meet a NaN. */
static inline bool THD_comparesFloats(const THDWork *work) {
  return (work->reduction == THD_MINIMUM || work->reduction == THD_MAXIMUM) &&
         TH_isFloating(work->dtype);
}

/* ---- For transports ---- */

/* Gives a group the bytes of its first rank. All call it from the `run` of one agreed work. */
THD_API bool THD_share(THDWork *work, void *bytes, int count);

/* Has the transport end before any exit handler that is registered by now. */
THD_API void THD_endBeforeExit(void);

/* ---- For the queue's thread (protocol.c) ---- */

/* Does what can be done of a work without waiting for another rank. Returns whether it is over. */
bool THD_advance(THDWork *work, double now);

/* The receipt for a collective that may run ahead of its agreement, or NULL. Every earlier one must
 * be over or have run ahead. The caller then runs the work, and queues the receipt after it. */
THDWork *THD_newReceipt(const THDWork *work);

/* Whether a work has been given up with its requests pending, so that MPI can no longer be used. */
bool THD_isBroken(void);
