#include "engine/registry.h"

#include "engine/op.h"

static THOpEntry *entries;

void TH_register(THOpEntry *entry) {
  entry->next = entries;
  entries = entry;
}

const THOp *TH_findOp(const char *name, int *inputs) {
  for (const THOpEntry *entry = entries; entry; entry = entry->next) {
    for (size_t i = 0; i < entry->count; i++) {
      const THOp *op = (const THOp *)((const char *)entry->first + i * entry->step);
      if (strcmp(op->name, name) != 0) continue;
      *inputs = entry->inputs;
      return op;
    }
  }
  return NULL;
}
