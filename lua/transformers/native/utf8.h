/* Reading and writing UTF-8. Text is checked once, as it enters the library. */
#pragma once

#include <utf8proc.h>

#include "base.h"

/* How many bytes are UTF-8. `broken` is the length of the ill-formed sequence that follows them, or
 * 0 if the rest is nothing or the start of a character. */
size_t validLength(Text text, size_t *broken);

/* Returns the text, or fails with the place at which `what` is not UTF-8. */
Text checked(Text text, const char *what);

static inline bool isContinuation(char byte) { return (byte & 0xC0) == 0x80; }

/* The character at `*at`, which moves past it. */
static inline int32_t nextChar(Text text, size_t *at) {
  int32_t c = (uint8_t)text.at[*at];
  *at += c < 0x80 ? 1 : utf8proc_iterate((const uint8_t *)text.at + *at, text.length - *at, &c);
  return c;
}

/* The character before `*at`, which moves back to it. */
static inline int32_t previousChar(Text text, size_t *at) {
  while (isContinuation(text.at[--*at])) continue;
  size_t start = *at;
  return nextChar(text, &start);
}

/* Where the character at `at` ends. */
static inline size_t endOfChar(Text text, size_t at) {
  while (++at < text.length && isContinuation(text.at[at])) continue;
  return at;
}

static inline void appendChar(Bytes *bytes, int32_t c) {
  RESERVE(bytes, 4);
  if (c < 0x80) {
    bytes->at[bytes->count++] = c;
  } else {
    bytes->count += utf8proc_encode_char(c, (uint8_t *)bytes->at + bytes->count);
  }
}
