/* Unicode's normalization forms. */
#pragma once

#include "base.h"

/* `form` is one of TOK_NFD, TOK_NFKD, TOK_NFC and TOK_NFKC. */
void appendNormalized(Bytes *out, Text text, THTokenizerRewrite form);
