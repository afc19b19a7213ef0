/* Failure and memory. A call that fails jumps back to where it entered the library. That leaks
 * nothing, since all memory belongs to a pool. */
#pragma once

#include <setjmp.h>
#include <string.h>

#include "THTokenizer.h"

/* A ring of blocks, one of which is only the head. */
typedef struct Pool {
  struct Pool *previous, *next;
} Pool;

void initPool(Pool *pool);
void emptyPool(Pool *pool);

/* Begins a public function that returns false on failure, and whose new blocks join this pool. */
#define ENTER(pool) \
  if (setjmp(*enter(pool))) return false
jmp_buf *enter(Pool *pool);

_Noreturn void fail(const char *format, ...) __attribute__((format(printf, 1, 2)));

/* As realloc, but it never gives NULL. A block stays in its pool. */
void *reallocate(void *block, size_t count, size_t size);
void discard(void *block);

/* An array that grows. It begins as zeros. */
#define ARRAY(Type)         \
  struct {                  \
    Type *at;               \
    size_t count, capacity; \
  }

/* Makes room for `more` elements after the last. */
#define RESERVE(array, more)                                                                 \
  ((array)->capacity - (array)->count < (more)                                               \
       ? (void)((array)->at = grow((array)->at, &(array)->capacity, (array)->count + (more), \
                                   sizeof *(array)->at))                                     \
       : (void)0)
#define PUSH(array, ...) (RESERVE(array, 1), (array)->at[(array)->count++] = (__VA_ARGS__))
void *grow(void *elements, size_t *capacity, size_t needed, size_t size);

/* Bytes that someone else owns. */
typedef struct {
  const char *at;
  size_t length;
} Text;

typedef ARRAY(char) Bytes;

static inline Text textOf(const Bytes *bytes) { return (Text){bytes->at, bytes->count}; }

static inline Text slice(Text text, size_t start, size_t end) {
  return (Text){text.at + start, end - start};
}

static inline bool startsWith(Text text, Text start) {
  return text.length >= start.length && memcmp(text.at, start.at, start.length) == 0;
}

static inline bool endsWith(Text text, Text end) {
  return text.length >= end.length &&
         startsWith(slice(text, text.length - end.length, text.length), end);
}

static inline void append(Bytes *bytes, Text text) {
  if (text.length == 0) return;
  RESERVE(bytes, text.length);
  memcpy(bytes->at + bytes->count, text.at, text.length);
  bytes->count += text.length;
}

Text copyOf(Text text);
