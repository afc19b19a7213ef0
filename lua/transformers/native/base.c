#include "base.h"

#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>

static _Thread_local struct {
  jmp_buf entry;
  Pool *pool;
  char error[256];
} call;

jmp_buf *enter(Pool *pool) {
  call.pool = pool;
  return &call.entry;
}

void fail(const char *format, ...) {
  va_list values;
  va_start(values, format);
  vsnprintf(call.error, sizeof call.error, format, values);
  va_end(values);
  longjmp(call.entry, 1);
}

const char *THTokenizer_error(void) { return call.error; }

void initPool(Pool *pool) { pool->previous = pool->next = pool; }

void emptyPool(Pool *pool) {
  for (Pool *link = pool->next, *next; link != pool; link = next) {
    next = link->next;
    free(link);
  }
  initPool(pool);
}

/* Each block comes after its link in the ring. */
void *reallocate(void *block, size_t count, size_t size) {
  bool fits = count < (PTRDIFF_MAX - sizeof(Pool)) / size;
  Pool *link = fits ? realloc(block ? (Pool *)block - 1 : NULL, sizeof(Pool) + count * size) : NULL;
  if (!link) fail("not enough memory");
  if (!block) *link = (Pool){call.pool, call.pool->next};
  link->previous->next = link->next->previous = link;
  return link + 1;
}

void discard(void *block) {
  if (!block) return;
  Pool *link = (Pool *)block - 1;
  link->previous->next = link->next;
  link->next->previous = link->previous;
  free(link);
}

void *grow(void *elements, size_t *capacity, size_t needed, size_t size) {
  size_t larger = needed + *capacity + 32;
  elements = reallocate(elements, larger, size);
  *capacity = larger;
  return elements;
}

Text copyOf(Text text) {
  return (Text){memcpy(reallocate(NULL, text.length, 1), text.at, text.length), text.length};
}
