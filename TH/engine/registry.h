/* The ops by name, for reading a graph back from text. */
#pragma once

#include <stddef.h>

struct THOp;

enum { TH_VARIADIC = -1 };

/* `count` ops that lie `step` bytes apart, and whose calls have this many inputs. */
typedef struct THOpEntry {
  const struct THOp *first;
  size_t count, step;
  int inputs;
  struct THOpEntry *next;
} THOpEntry;

void TH_register(THOpEntry *entry);

/* One of these follows the definition of each op, or array of ops, that can run. */
#define TH_REGISTER(op, inputs) TH_REGISTER_AS(op, &(op), 1, 0, inputs)
#define TH_REGISTER_EACH(ops, inputs)                                                         \
  TH_REGISTER_AS(ops, (const struct THOp *)(ops), sizeof(ops) / sizeof *(ops), sizeof *(ops), \
                 inputs)

#define TH_REGISTER_AS(name, ...)                                                              \
  static THOpEntry name##Entry;                                                                \
  __attribute__((constructor)) static void name##Register(void) { TH_register(&name##Entry); } \
  static THOpEntry name##Entry = {__VA_ARGS__}

/* The op of this name and how many inputs it takes, or NULL. */
const struct THOp *TH_findOp(const char *name, int *inputs);
