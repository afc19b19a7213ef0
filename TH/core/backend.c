#include "core/backend.h"

const THBackend *TH_backends[TH_PINNED + 1];

void TH_enterBackend(THDevice device, const THBackend *backend) { TH_backends[device] = backend; }
