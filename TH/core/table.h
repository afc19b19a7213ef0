/* A hash table of pointers, for looking up what its user knows how to hash and to compare. */
#pragma once

#include "TH/base.h"

typedef struct THTable {
  struct THTableSlot {
    uint64_t hash;
    void *item;
  } * slots;
  int64_t count, room;
} THTable;

/* Goes on from `hash`, which is 0 at first. */
uint64_t TH_hash(uint64_t hash, const void *bytes, size_t count);

/* The item of this hash that matches `key`, or NULL. */
void *TH_lookUp(const THTable *table, uint64_t hash,
                bool (*matches)(const void *item, const void *key), const void *key);

bool TH_enter(THTable *table, uint64_t hash, void *item);

/* `release`, which may be NULL, is called on each item. */
void TH_clearTable(THTable *table, void (*release)(void *item));
