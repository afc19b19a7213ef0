/* Reverse-mode differentiation. Ops on tracked tensors are recorded on a tape as they run. */
#pragma once

#include "TH/tensor.h"

/* Turns recording on or off for this scope, and returns the earlier setting. It starts on. */
TH_API bool TH_setRecording(THScope *s, bool on);
TH_API bool TH_isRecording(const THScope *s);

/* Makes x a leaf of the tape. TH_backward adds x's gradient to `grad`, or sets `grad` if it is
 * empty. That header must outlive x's. It may be NULL when only TH_gradients will be used. */
TH_API bool TH_requireGrad(THTensor *x, THTensor *grad);

/* Makes a leaf an ordinary tensor again. */
TH_API bool TH_stopGrad(THTensor *x);

/* A token for a leaf's place on the tape, which it can take again after TH_stopGrad, so that the
 * graphs that use it need not be captured again. NULL, with no error, if it has hooks. */
TH_API TH_INTERNAL THTensor *TH_placeOfLeaf(THScope *s, const THTensor *x);
TH_API void TH_returnToPlace(THTensor *x, const THTensor *place);

TH_API bool TH_requiresGrad(const THTensor *x);
TH_API bool TH_isLeaf(const THTensor *x);

/* Whether an op on x would be recorded now, on the tape or in a graph. */
TH_API bool TH_isTracked(const THScope *s, const THTensor *x);

/* The same for a caller that has to have x's elements. A capture follows the making of a constant
 * only until then. */
TH_API bool TH_staysTracked(const THScope *s, const THTensor *x);

/* A view of x that the tape does not follow. */
TH_API THTensor *TH_detach(THScope *s, THTensor *x);

enum {
  TH_RETAIN_GRAPH = 1,   /* keep the saved tensors, for another backward pass */
  TH_CREATE_GRAPH = 2,   /* record the backward pass itself, for higher derivatives */
  TH_LATE_HOOKS_ONLY = 4 /* the outputs are leaves that have been given their gradients already */
};

/* Propagates `seeds`, the gradients of `count` outputs, back to every leaf. The seed of an output
 * with one element may be NULL, which stands for 1. */
TH_API bool TH_backward(THScope *s, int count, THTensor **outputs, THTensor **seeds, int flags);

/* The same, but the leaves are left alone: the gradient of each of `inputs` is put in `gradients`,
 * or NULL if the outputs do not depend on it. */
TH_API bool TH_gradients(THScope *s, int count, THTensor **outputs, THTensor **seeds,
                         int inputCount, THTensor **inputs, THTensor **gradients, int flags);

/* ---- Functions of the host language ----
 *
 * TH never calls its host. A node holds a callback, which is only a ticket: the host keeps the
 * function under the ticket's id, and a pass that reaches it stops and asks for it. TH_backward and
 * TH_gradients cannot stop, so they fail there. */

typedef struct THCallback THCallback;

TH_API int64_t TH_callbackId(const THCallback *callback);

/* False once its node has gone. The host then forgets the function, and releases the callback. */
TH_API bool TH_callbackInUse(const THCallback *callback);

/* Releasing a hook earlier removes it. */
TH_API void TH_releaseCallback(THCallback *callback);

/* Asks to see, and perhaps replace, the whole gradient of x in each pass. */
TH_API THCallback *TH_addHook(THScope *s, THTensor *x);

/* Asks to be told, with no gradient, as soon as a pass has added all of it to the leaf x's `grad`.
 */
TH_API THCallback *TH_addLateHook(THScope *s, THTensor *x);

/* Whether nothing but x keeps this hook in use. */
TH_API bool TH_ownsHook(const THTensor *x, const THCallback *hook);

/* Records a call that the host has computed and will differentiate. Each of `results`, which are
 * floating, is replaced by a tracked copy. */
TH_API THCallback *TH_recordCallback(THScope *s, int inputCount, THTensor **inputs, int resultCount,
                                     THTensor **results);

/* A header for x to keep until backward. Later writes to its storage do not change its trace. */
TH_API TH_INTERNAL THTensor *TH_saveForBackward(THScope *s, THTensor *x);

/* Rises with each node recorded. */
TH_API int64_t TH_tapePosition(void);

/* Finds the leaves, and the tracked tensors from before `start`, that went into `outputs` since.
 * Returns how many there are, and puts up to `room` of them, without their values, in `sources`. */
TH_API int TH_findSources(THScope *s, int count, THTensor **outputs, int64_t start, int room,
                          THTensor **sources);

/* ---- Resumable passes ---- */

typedef struct THPass THPass;

/* What a pass needs from the host before it can go on. */
typedef struct THRequest {
  int64_t callback;        /* its id */
  int count;               /* of the call's results; 1 for a hook */
  THTensor *gradients;     /* of those results. One that was not used has no storage */
  const THTensor *results; /* their types and shapes */
} THRequest;

/* Starts what TH_gradients does, or TH_backward if `inputs` is NULL. The pass goes no further back
 * than the position `start`, which is 0 for the whole tape. */
TH_API THPass *TH_newPass(THScope *s, int count, THTensor **outputs, THTensor **seeds,
                          int inputCount, THTensor **inputs, int flags, int64_t start);

/* Frees a pass, finished or not. */
TH_API void TH_freePass(THPass *pass);

/* Runs up to the next request. Returns NULL at the end, and on failure. */
TH_API const THRequest *TH_advance(THPass *pass);

/* During a call's request: whether the gradient of an input is of use, and a header for `values`
 * that leads back to the call as its result `output`, for second derivatives. */
TH_API bool TH_wantsGradient(const THPass *pass, int input);
TH_API THTensor *TH_asResult(THPass *pass, int output, THTensor *values);

/* Gives the gradient of a call's input, or a hook's replacement. An error blames `name`. */
TH_API bool TH_answer(THPass *pass, int input, THTensor *gradient, const char *name);

/* At the end: the gradient of one of the pass's inputs, or NULL if it has none. */
TH_API THTensor *TH_gradientOf(THPass *pass, const THTensor *input);
