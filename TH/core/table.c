#include "core/table.h"

#include <stdlib.h>

#include "core/error.h"

uint64_t TH_hash(uint64_t hash, const void *bytes, size_t count) {
  for (size_t i = 0; i < count; i++)
    hash = (hash ^ ((const uint8_t *)bytes)[i]) * 0x100000001b3 + 1;
  return hash ^ hash >> 29;
}

void *TH_lookUp(const THTable *table, uint64_t hash,
                bool (*matches)(const void *item, const void *key), const void *key) {
  for (uint64_t i = hash; table->room > 0; i++) {
    const struct THTableSlot *slot = &table->slots[i & (table->room - 1)];
    if (!slot->item || (slot->hash == hash && matches(slot->item, key))) return slot->item;
  }
  return NULL;
}

static void place(THTable *table, struct THTableSlot slot) {
  uint64_t i = slot.hash;
  while (table->slots[i & (table->room - 1)].item) i++;
  table->slots[i & (table->room - 1)] = slot;
  table->count++;
}

bool TH_enter(THTable *table, uint64_t hash, void *item) {
  if (2 * table->count >= table->room) {
    THTable larger = {.room = table->room > 0 ? 2 * table->room : 64};
    if (!(larger.slots = TH_calloc(larger.room, sizeof *larger.slots))) return false;
    for (int64_t i = 0; i < table->room; i++)
      if (table->slots[i].item) place(&larger, table->slots[i]);
    free(table->slots);
    *table = larger;
  }
  place(table, (struct THTableSlot){hash, item});
  return true;
}

void TH_clearTable(THTable *table, void (*release)(void *item)) {
  for (int64_t i = 0; i < table->room && release; i++)
    if (table->slots[i].item) release(table->slots[i].item);
  free(table->slots);
  *table = (THTable){0};
}
