/* Watches what has been handed to NCCL, which never gives up on a rank by itself, and ends the
 * process when that fails or outlasts its timeout.
 *
 * It does not call ncclCommAbort. An aborted kernel stops copying, but still tells its neighbours
 * that each slice is there, and then ends like any other. So programs that wait for their devices,
 * on this rank and on others, would go on with garbage. */
#pragma once

#include <nccl.h>

#include "THC/THC.h"
#include "dist/work.h"

/* Ends the process unless `result` is a success. `text` describes the call. */
void THD_insist(const char *text, ncclResult_t result);

/* Likewise unless the thread is free of TH's errors. */
void THD_insistOnDevice(const char *text);

/* Once, before the rest. All but the last of those are for the queue's thread. */
void THD_startWatchdog(THDevice device);

/* Adds one whose asynchronous errors to look for, and drops them all. */
void THD_watchCommunicator(ncclComm_t communicator);
void THD_forgetCommunicators(void);

/* These two go around a work's calls of NCCL, which may block. The work is watched from the first
 * until the device reaches `end`, which the watchdog frees. With NULL, it is over at once. */
void THD_watch(const THDWork *work);
void THD_watchUntil(THCEvent *end);

/* Waits until no work is being watched. */
void THD_outwaitWatched(void);

bool THD_isWatching(void);
