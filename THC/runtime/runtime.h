/* What the files of the runtime share: errors, devices, streams and faults. */
#pragma once

#include <cuda_runtime_api.h>

#include <memory>

#include "TH/random.h"
#include "THC/THC.h"
#include "core/backend.h"
#include "core/layout.h"

/* Raises an error, and is false. */
#define THC_fail(...) (TH_setError(TH_INVALID, __VA_ARGS__), false)

namespace thc {

/* ---- device.cpp ---- */

/* Raises the error, if it is one. `action` completes "CUDA could not ...". */
bool check(cudaError_t status, const char *action);

bool checkDevice(THDevice device);

/* CUDA counts its devices from 0. */
inline int ordinalOf(THDevice device) { return device - 1; }

/* Checks the device, and makes it CUDA's current one. */
bool activate(THDevice device);

/* One that the process uses anyway. It is for the calls that belong to no device, but would still
 * open a context on CUDA's current one, which in a new thread is the first. */
THDevice latestDevice();

int multiprocessorCount(THDevice device);
int majorCapability(THDevice device);

/* Lets `device` reach the memory of `peer`, if it can and nobody has said otherwise. */
void connect(THDevice device, THDevice peer);

/* ---- stream.cpp ---- */

int streamNumber(THDevice device);
cudaStream_t numberedStream(THDevice device, int number);

/* Where the calling thread's work goes: to its capture, or else to its current stream. */
cudaStream_t currentStream(THDevice device);

/* Waits for that stream, and raises a fault if the device has found one. */
bool wait(THDevice device);

/* Raises the error if a fault has ended CUDA for the process. It does not wait. */
bool checkAlive(THDevice device);

/* Makes later work on `waiter` wait for what has been queued on `stream`. */
cudaError_t order(THDevice waiterDevice, cudaStream_t waiter, THDevice device, cudaStream_t stream);

void follow(THDevice device, int stream, uint64_t others);

/* ---- memory.cpp ---- */

void *allocate(THDevice device, int64_t bytes);
void release(THDevice device, void *block, int64_t bytes);
int64_t room(THDevice device);
void transfer(void *target, const void *source, int64_t bytes);

/* Lets go of the page-locked storages whose copies have finished. */
void retireCopies();

/* ---- fault.cpp ---- */

/* What a kernel found wrong with the values that it was given. It lies in the host's memory, so a
 * look at it costs no transfer. */
struct Fault {
  enum Kind {
    NONE,
    INDEX,
    PLANE_INDEX,
    PROBABILITY,
    LABEL,
    FRACTIONAL_LABEL,
    FRACTIONAL_NUMBER,
    WEIGHT,
    TOTAL_WEIGHT,
    TOO_FEW_WEIGHTS
  };
  Kind kind;
  int64_t limit, detail;
  double value;
};

/* The device's record, for its kernels to write to. NULL on failure. */
Fault *faultOf(THDevice device);

/* Raises and clears the record, if it holds a fault. Returns whether it was empty. */
bool checkFault(THDevice device);

/* ---- generator.cpp ---- */

/* Which numbers a draw gets: those of `key`, or in a capture, those of the generator at `base`
 * moved on by key.draws. */
struct Ticket {
  THCGenerator key;
  const THCGenerator *base;
};

/* Moves `generator` on, or the device's if that is the thread's own. */
Ticket drawTicket(THDevice device, THGenerator *generator);

/* Moves the device's generator on, and returns the state that it had. */
THCGenerator advanceGenerator(THDevice device, int64_t draws);

/* ---- capture.cpp ---- */

/* The capture that the calling thread is making on the device, or NULL. */
THCapture *captureOn(THDevice device);

/* Fails during a capture. `action` completes "cannot ...". */
bool checkNotCapturing(THDevice device, const char *action);

/* Has a block released when the calling thread's capture ends. False if it is making none. */
bool releaseLater(THDevice device, void *block);

/* Has something last as long as a capture. It may throw bad_alloc. */
void keepWith(THCapture *capture, std::shared_ptr<void> thing);

cudaStream_t streamOf(THCapture *capture);
Ticket drawTicket(THCapture *capture);

/* Bytes for the work that the calling thread queues until it gives them back, after which later
 * work may have them. During a capture they are its family's, and last as long as it does. */
THStorage *takeWorkspace(THDevice device, int64_t bytes);
void giveBack(THStorage *workspace);

bool beginCapture(THDevice device, int64_t family);
bool takeLane(bool aside, int after);
THCapture *endCapture(THDevice device);
bool replay(THCapture *capture);
void freeCapture(THCapture *capture);

/* ---- turns.cpp ---- */

/* Waiting for a whole device, as freeing memory does too, spoils every capture on it, whichever
 * thread is making that. So the two take turns. TH_PINNED stands for all the devices. */
enum class Activity { CAPTURING, WAITING };

void begin(Activity activity, THDevice device);
void end(Activity activity, THDevice device);

/* ---- backend.cpp ---- */

void enterBackends(int deviceCount);

} // namespace thc
