/* utf8proc decomposes and composes. Its own way to order marks takes quadratic time. */
#include "forms.h"

#include <stdlib.h>

#include "unicode.h"
#include "utf8.h"

typedef ARRAY(int32_t) Chars;

enum { LONGEST_DECOMPOSITION = 18, CHAR_BITS = 21, CLASS_SHIFT = 56 };

static uint64_t combiningClass(int32_t c) { return utf8proc_get_property(c)->combining_class; }

static int compareKeys(const void *a, const void *b) {
  uint64_t x = *(const uint64_t *)a, y = *(const uint64_t *)b;
  return (x > y) - (x < y);
}

/* A key is a mark's class, then its place, which makes the sort stable, then the mark. */
static void sortMarks(int32_t *marks, size_t count) {
  uint64_t *keys = reallocate(NULL, count, sizeof *keys);
  for (uint64_t i = 0; i < count; i++) {
    keys[i] = combiningClass(marks[i]) << CLASS_SHIFT | i << CHAR_BITS | marks[i];
  }
  qsort(keys, count, sizeof *keys, compareKeys);
  for (size_t i = 0; i < count; i++) marks[i] = keys[i] & ((1 << CHAR_BITS) - 1);
  discard(keys);
}

/* Orders and writes out the decomposed characters, and forgets them. */
static void flush(Chars *chars, bool composes, Bytes *out) {
  size_t count = chars->count;
  for (size_t start = 0, end; start < count; start = end + 1) {
    for (end = start; end < count && combiningClass(chars->at[end]) != 0;) end++;
    if (end - start > 1) sortMarks(chars->at + start, end - start);
  }
  if (composes && count > 1) {
    count = utf8proc_normalize_utf32(chars->at, count, UTF8PROC_COMPOSE | UTF8PROC_STABLE);
  }
  for (size_t i = 0; i < count; i++) appendChar(out, chars->at[i]);
  chars->count = 0;
}

void appendNormalized(Bytes *out, Text text, THTokenizerRewrite form) {
  bool composes = form == TOK_NFC || form == TOK_NFKC;
  int options = UTF8PROC_DECOMPOSE | (form == TOK_NFKD || form == TOK_NFKC ? UTF8PROC_COMPAT : 0);
  Chars chars = {0};
  for (size_t at = 0; at < text.length;) {
    int32_t c = nextChar(text, &at);
    RESERVE(&chars, LONGEST_DECOMPOSITION);
    if (c < 0x80) { /* Nothing combines with an ASCII character that follows it. */
      flush(&chars, composes, out);
      PUSH(&chars, c);
    } else if (isInert(c)) {
      flush(&chars, composes, out);
      appendChar(out, c);
    } else {
      int32_t *end = chars.at + chars.count;
      chars.count += utf8proc_decompose_char(c, end, LONGEST_DECOMPOSITION, options, NULL);
    }
  }
  flush(&chars, composes, out);
  discard(chars.at);
}
