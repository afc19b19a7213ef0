/* The properties of characters, as Hugging Face's tokenizers see them. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

bool isWhitespace(int32_t c);
bool isNumeric(int32_t c);
bool isWordChar(int32_t c);
bool isMark(int32_t c);

/* As BERT has them. */
bool isControl(int32_t c);
bool isPunctuation(int32_t c);
bool isNonspacing(int32_t c);
bool isChinese(int32_t c);

/* The simple mapping, of one character to one. */
int32_t lowercaseOf(int32_t c);

/* Whether normalization is to leave a character alone, and move nothing across it. */
bool isInert(int32_t c);

/* A character as long as `c` in UTF-8, that PCRE2 classes as Hugging Face's patterns class `c`. */
int32_t patternStandIn(int32_t c);

/* Whether a grapheme cluster ends between two neighbours. `state` is 0 at the start of a text. */
bool endsGrapheme(int32_t before, int32_t after, int32_t *state);
