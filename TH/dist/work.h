/* A call on its way through the queue, and the transports that move its elements. */
#pragma once

#include <mpi.h>

#include "core/dtype.h"
#include "dist/THD.h"

/* How much of a description travels to be shown in an error. All of it is compared. */
enum { THD_TEXT = 256 };

struct THDWork {
  THDKind kind;
  THDReduction reduction;
  int peer;
  THDtype dtype;
  THDevice device;
  THStorage *input, *output; /* views, which keep the tensors' storages from being resized */
  int *sent, *sentAt, *received, *receivedAt; /* counts and offsets, for each rank */
  char text[THD_TEXT];
  int64_t hash; /* of the whole description */
  bool isEnd;   /* stands for the end of the program, which ranks must agree on too */
  void *handle; /* the transport's */

  /* The exchange with the other ranks. */
  enum { THD_QUEUED, THD_AGREEING, THD_MOVING } phase;
  MPI_Request requests[2];
  int64_t bounds[2]; /* the largest hash of any rank, and the negative of the least */
  char theirs[THD_TEXT];
  double deadline;
  char error[3 * THD_TEXT]; /* empty unless it has failed */

  /* Under the queue's lock. */
  bool done, released;
  THDWork *next;

  int counts[];
};

/* Only `run` is required, and only it is called from the queue's thread. */
struct THDTransport {
  bool (*prepare)(THDWork *work); /* as the call is started */
  void (*run)(THDWork *work);     /* once all ranks have agreed on it */
  bool (*finish)(THDWork *work);  /* whenever it is waited for */
  void (*release)(THDWork *work); /* from any thread */
};

extern const THDTransport THD_hostTransport;

const THDTransport *THD_transportOf(const THDWork *work);

THDWork *THD_newWork(THScope *s, const THDCall *call);
void THD_freeWork(THDWork *work);

/* Fails a work, unless it has failed already. Returns false. */
THD_API bool THD_fail(THDWork *work, const char *format, ...) __attribute__((format(printf, 2, 3)));

/* Fails the work unless `code` is MPI_SUCCESS. */
THD_API bool THD_check(THDWork *work, int code);

static inline void *THD_data(const THStorage *storage) { return storage ? storage->data : NULL; }
static inline int64_t THD_count(const THStorage *storage) { return storage ? storage->size : 0; }

static inline bool THD_isMessage(const THDWork *work) {
  return work->kind == THD_SEND || work->kind == THD_RECEIVE;
}

/* Whether it is a minimum or a maximum that may meet a NaN. */
static inline bool THD_comparesFloats(const THDWork *work) {
  return (work->reduction == THD_MINIMUM || work->reduction == THD_MAXIMUM) &&
         TH_isFloating(work->dtype);
}

THD_API MPI_Datatype THD_datatype(THDtype dtype);

/* ---- For the queue's thread (protocol.c) ---- */

/* Does what can be done of a work without waiting for another rank. Returns whether it is over. */
bool THD_advance(THDWork *work, double now, double timeout);

/* Whether a work has been given up with its requests pending, so that MPI can no longer be used. */
bool THD_isBroken(void);
