/* Hugging Face takes its properties from libraries of several ages: from Unicode 8 for BERT's
 * categories to 17 for case. Here they come from utf8proc and PCRE2, and corrections.h has the
 * characters for which the age matters. */
#include "unicode.h"

#include <stddef.h>
#include <utf8proc.h>

typedef struct {
  int32_t first, last, value;
} Correction;

#include "corrections.h"

/* The value that a sorted table has for `c`, or else the usual one. */
#define CORRECTED(table, c, usual) corrected(table, sizeof(table) / sizeof *(table), c, usual)

static inline int32_t corrected(const Correction *rows, size_t count, int32_t c, int32_t usual) {
  if (c < rows[0].first) return usual;
  while (count > 1) {
    size_t half = count / 2;
    if (rows[half].first <= c) rows += half;
    count -= half;
  }
  return c <= rows->last ? rows->value : usual;
}

#define RANGE(first, last) ((2u << UTF8PROC_CATEGORY_##last) - (1u << UTF8PROC_CATEGORY_##first))
#define ONLY(category) RANGE(category, category)

static bool isOf(int32_t c, uint32_t categories) { return categories >> utf8proc_category(c) & 1; }

static bool isIn(int32_t c, int32_t first, int32_t last) { return c >= first && c <= last; }

bool isWhitespace(int32_t c) {
  if (c < 0xA0) return c == ' ' || isIn(c, '\t', '\r') || c == 0x85;
  return isOf(c, RANGE(ZS, ZP));
}

bool isNumeric(int32_t c) { return CORRECTED(NUMERIC, c, isOf(c, RANGE(ND, NO))); }

bool isWordChar(int32_t c) {
  bool isJoiner = isIn(c, 0x200C, 0x200D);
  bool isEnclosedLetter = isIn(c, 0x24B6, 0x24E9) || isIn(c, 0x1F130, 0x1F149) ||
                          isIn(c, 0x1F150, 0x1F169) || isIn(c, 0x1F170, 0x1F189);
  return isOf(patternStandIn(c), RANGE(LU, NL) | ONLY(PC)) || isJoiner || isEnclosedLetter;
}

bool isMark(int32_t c) { return CORRECTED(MARK, c, isOf(c, RANGE(MN, ME))); }

bool isControl(int32_t c) {
  if (c == '\t' || c == '\n' || c == '\r') return false;
  return CORRECTED(CONTROL, c, isOf(c, RANGE(CC, CO)));
}

bool isPunctuation(int32_t c) {
  return CORRECTED(PUNCTUATION, c, isOf(c, c < 0x80 ? RANGE(PC, SO) : RANGE(PC, PO)));
}

bool isNonspacing(int32_t c) { return CORRECTED(NONSPACING, c, isOf(c, ONLY(MN))); }

bool isChinese(int32_t c) {
  return isIn(c, 0x3400, 0x4DBF) || isIn(c, 0x4E00, 0x9FFF) || isIn(c, 0xF900, 0xFAFF) ||
         isIn(c, 0x20000, 0x2A6DF) || isIn(c, 0x2A700, 0x2B81F) || isIn(c, 0x2B920, 0x2CEAF) ||
         isIn(c, 0x2F800, 0x2FA1F);
}

int32_t lowercaseOf(int32_t c) {
  return c + CORRECTED(LOWERCASE_OFFSET, c, utf8proc_tolower(c) - c);
}

bool isInert(int32_t c) {
  /* utf8proc 2.8 takes this vowel for a final consonant, and loses it after a Hangul syllable. */
  return c == 0x11A7 || CORRECTED(INERT, c, false);
}

int32_t patternStandIn(int32_t c) {
  /* PCRE2 keeps the Mongolian vowel separator among the spaces, which it left in Unicode 6.3. */
  return c == 0x180E ? 0x2060 : CORRECTED(PATTERN_STAND_IN, c, c);
}

bool endsGrapheme(int32_t before, int32_t after, int32_t *state) {
  return utf8proc_grapheme_break_stateful(CORRECTED(GRAPHEME_STAND_IN, before, before),
                                          CORRECTED(GRAPHEME_STAND_IN, after, after), state);
}
