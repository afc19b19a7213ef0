/* THD, communication between the processes of an MPI job. libTHD.so lies beside libTH.so and is
 * loaded on demand, so that TH itself needs no MPI. Failures are TH's.
 *
 * A call is queued, and a thread of the library's own carries it out: first the ranks compare their
 * descriptions of it, and only if those agree do elements move. Collectives run in the order in
 * which they were started, whatever their groups, as do the messages that go one way between two
 * ranks.
 *
 * On a device a call is done once it is queued there, and in a loop that repeats, that may be
 * before the comparison. If it fails after that, the process prints the cause and ends. */
#pragma once

#ifndef TH_FFI /* TH's declarations are made already */
#include "TH/scope.h"
#define THD_API TH_API
#else
#define THD_API
#endif

/* This header as text for ffi.cdef, to follow TH's. Declare this one function to get the rest. */
THD_API const char *THD_declarations(void);

/* The name and version of the MPI library. */
THD_API const char *THD_version(void);

/* Joins the job, unless the process has already. From then on, its exit with status 0 waits for the
 * other ranks, and with any other ends them. Everything below needs it. */
THD_API bool THD_init(void);

THD_API int THD_rank(void);
THD_API int THD_worldSize(void);

/* This rank's number among those of its host. */
THD_API int THD_localRank(void);

/* How long a call waits for the other ranks before it fails, as do all calls after it. */
THD_API void THD_setTimeout(double seconds);

/* Divides the job into groups, and gives the number of this rank's, whose `ranks` all name it
 * alike. Every rank calls it, with one description. Group 0 is the whole job. On failure it gives
 * -1. */
THD_API int THD_newGroup(const char *description, int size, const int *ranks);

typedef int32_t THDKind;
enum {
  THD_BARRIER,
  THD_BROADCAST,      /* output, from the rank `peer` */
  THD_ALL_REDUCE,     /* output, in place */
  THD_ALL_GATHER,     /* each rank's input, into output as `received` says */
  THD_REDUCE_SCATTER, /* input, cut as `sent` says, into each rank's output */
  THD_ALL_TO_ALL,     /* input, cut as `sent` says, into output as `received` says */
  THD_SEND,           /* input, to the rank `peer` */
  THD_RECEIVE         /* output, from the rank `peer` */
};

/* A NaN on any rank gives a NaN. NCCL's minimum and maximum would drop it, so for those, floating
 * tensors must be on the CPU, as must shorts for any reduction. Narrow types are only moved: the
 * caller widens them for a reduction, so that its result is rounded once. */
typedef int32_t THDReduction;
enum { THD_SUM, THD_MEAN, THD_PRODUCT, THD_MINIMUM, THD_MAXIMUM };

/* The caller sees to it that types and counts fit each other, and that equal descriptions mean
 * calls that fit across the ranks. Only the counts of THD_ALL_TO_ALL are compared besides. */
typedef struct THDCall {
  THDKind kind;
  THDReduction reduction;
  int peer;
  int group;                /* `peer` and the counts go by the places in it. 0 for a message */
  const char *description;  /* such as "barrier", or for a message "a 2x3 FloatTensor" */
  THTensor *input, *output; /* NULL where unused. The output is contiguous */
  const int64_t *sent, *received; /* likewise: a count of elements for each rank */
} THDCall;

/* A call that has been started. Its elements stay in place until it is done. */
typedef struct THDWork THDWork;

THD_API THDWork *THD_start(THScope *s, const THDCall *call);
THD_API bool THD_isDone(THDWork *work);

/* Waits until the call is done, whether it has failed or not. */
THD_API void THD_settle(THDWork *work);

/* Waits, and fails if the call did. On a device, it is the current stream that waits for the
 * elements. */
THD_API bool THD_wait(THDWork *work);

/* A call that is not done yet goes on. */
THD_API void THD_release(THDWork *work);

/* What moves the elements of collectives on devices. libTHD-nccl.so has the function THD_nccl. */
typedef struct THDTransport THDTransport;
THD_API const THDTransport *THD_nccl(void);
THD_API void THD_setDeviceTransport(const THDTransport *transport);
