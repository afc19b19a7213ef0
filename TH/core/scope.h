/* The library's side of scopes. */
#pragma once

#include "TH/scope.h"
#include "core/pending.h"
#include "core/recorder.h"

struct THScope {
  /* A stack of headers. Each is allocated once and reused, so its address is stable. */
  THTensor **headers;
  int64_t used, allocated;

  bool recording;
  THRecorder *recorder;
  struct THAutocast *autocast;
  THDtype fractions;
  bool hasCommunicated; /* since the last TH_endCall */

  /* See engine/defer.c. */
  THPending *deferred; /* the newest deferred call */
  int64_t deferredCount;
  int regions;        /* how many are open */
  bool deferringCall; /* between TH_deferCall and TH_endCall */
};

static inline bool TH_sizesVary(const THScope *s) { return s->recorder && s->recorder->sizesVary; }

/* A blank header that the scope owns. */
THTensor *TH_newHeader(THScope *s, THDtype dtype, THDevice device);
