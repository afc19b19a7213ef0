/* A tokenizer's parts. */
#pragma once

#include "added.h"
#include "decoder.h"
#include "model.h"
#include "step.h"

enum { MOST_STEPS = 64 };

typedef struct {
  Step steps[MOST_STEPS];
  int count;
} Stage;

struct THTokenizer {
  Pool parts, scratch; /* what lasts as long as it does, and what one call needs */
  Stage stages[2];
  AddedTokens raw, normalized; /* by the text in which they are sought */
  Vocabulary added, special;   /* all of those by their ids, and the special ones */
  Model model;
  Decoder decoders[MOST_STEPS];
  int decoderCount;
};
