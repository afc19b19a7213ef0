#include "core/backend.h"

const THBackend *TH_backends[TH_MAX_DEVICES];
