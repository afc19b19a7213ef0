#include "core/backend.h"

const THBackend *TH_backends[TH_PINNED + 1];

const THBackend *TH_backendOf(THDevice device) { return TH_backends[device]; }

void TH_enterBackend(THDevice device, const THBackend *backend) { TH_backends[device] = backend; }
