/* Putting a tokenizer together. */
#include <stdlib.h>

#include "tokenizer.h"
#include "utf8.h"

#define TEXT(name) ((Text){name, name##Length})

const char *THTokenizer_declarations(void) {
  return
#include "declarations.inc"
      ;
}

THTokenizer *THTokenizer_new(void) {
  THTokenizer *t = calloc(1, sizeof *t);
  if (!t) return NULL;
  initPool(&t->parts);
  initPool(&t->scratch);
  return t;
}

void THTokenizer_free(THTokenizer *t) {
  for (Stage *stage = t->stages; stage <= &t->stages[TOK_PRE_TOKENIZER]; stage++) {
    for (int i = 0; i < stage->count; i++) freePattern(&stage->steps[i].pattern);
  }
  for (int i = 0; i < t->decoderCount; i++) freePattern(&t->decoders[i].replace.pattern);
  emptyPool(&t->parts);
  emptyPool(&t->scratch);
  free(t);
}

/* The place of one more step. */
static int nextPlace(int *count) {
  if (*count == MOST_STEPS) fail("more than %d steps are not supported", MOST_STEPS);
  return (*count)++;
}

static Step *addStep(Stage *stage, Step step) {
  Step *place = &stage->steps[nextPlace(&stage->count)];
  *place = step;
  return place;
}

static Step replacing(Text content) {
  return (Step){.kind = REPLACE, .argument = copyOf(checked(content, "the replacement"))};
}

bool THTokenizer_addRewrite(THTokenizer *t, THTokenizerStage stage, THTokenizerRewrite rewrite,
                            TOK_TEXT(argument)) {
  ENTER(&t->parts);
  Step *step = addStep(&t->stages[stage], (Step){.kind = REWRITE, .rewrite = rewrite});
  if (rewrite == TOK_CHARSMAP) {
    step->charsmap = readCharsmap(TEXT(argument));
  } else {
    step->argument = copyOf(checked(TEXT(argument), "the prefix"));
  }
  return true;
}

bool THTokenizer_addReplace(THTokenizer *t, THTokenizerStage stage, THTokenizerPattern kind,
                            TOK_TEXT(pattern), TOK_TEXT(content)) {
  ENTER(&t->parts);
  Step *step = addStep(&t->stages[stage], replacing(TEXT(content)));
  compilePattern(&step->pattern, kind, TEXT(pattern));
  return true;
}

bool THTokenizer_addSplit(THTokenizer *t, THTokenizerPattern kind, TOK_TEXT(pattern),
                          THTokenizerBehavior behavior, bool invert) {
  ENTER(&t->parts);
  Step step = {.kind = SPLIT, .behavior = behavior, .invert = invert};
  compilePattern(&addStep(&t->stages[TOK_PRE_TOKENIZER], step)->pattern, kind, TEXT(pattern));
  return true;
}

bool THTokenizer_addToken(THTokenizer *t, int32_t id, TOK_TEXT(token)) {
  ENTER(&t->parts);
  addEntry(&t->model.vocabulary, id, checked(TEXT(token), "a token"));
  return true;
}

bool THTokenizer_addScoredToken(THTokenizer *t, TOK_TEXT(token), double score) {
  ENTER(&t->parts);
  addEntry(&t->model.vocabulary, t->model.scores.count, checked(TEXT(token), "a token"));
  PUSH(&t->model.scores, score);
  return true;
}

bool THTokenizer_setModel(THTokenizer *t, const THTokenizerModel *model, TOK_TEXT(prefix),
                          TOK_TEXT(suffix)) {
  ENTER(&t->parts);
  prepareModel(&t->model, model, TEXT(prefix), TEXT(suffix));
  return true;
}

bool THTokenizer_addMerge(THTokenizer *t, TOK_TEXT(left), TOK_TEXT(right)) {
  ENTER(&t->parts);
  addMerge(&t->model, TEXT(left), TEXT(right));
  return true;
}

bool THTokenizer_addAdded(THTokenizer *t, const THTokenizerAdded *added, TOK_TEXT(content)) {
  ENTER(&t->parts);
  AddedTokens *set = added->normalized ? &t->normalized : &t->raw;
  addEntry(&set->contents, set->tokens.count, checked(TEXT(content), "an added token"));
  PUSH(&set->tokens, *added);
  addEntry(&t->added, added->id, TEXT(content));
  if (added->special) addEntry(&t->special, added->id, TEXT(content));
  return true;
}

bool THTokenizer_addDecoder(THTokenizer *t, THTokenizerDecoding decoding, THTokenizerPattern kind,
                            TOK_TEXT(pattern), TOK_TEXT(content), size_t start, size_t stop) {
  ENTER(&t->parts);
  Decoder *decoder = &t->decoders[nextPlace(&t->decoderCount)];
  *decoder = (Decoder){decoding, replacing(TEXT(content)), start, stop};
  compilePattern(&decoder->replace.pattern, kind, TEXT(pattern));
  return true;
}

bool THTokenizer_finish(THTokenizer *t) {
  ENTER(&t->parts);
  indexVocabulary(&t->raw.contents);
  indexVocabulary(&t->normalized.contents);
  indexVocabulary(&t->added);
  indexVocabulary(&t->special);
  return true;
}
