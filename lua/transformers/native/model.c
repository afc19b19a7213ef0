/* What the models have in common, and WordPiece. */
#include "model.h"

#include <stdio.h>

#include "utf8.h"

void prepareModel(Model *model, const THTokenizerModel *settings, Text prefix, Text suffix) {
  Vocabulary *vocabulary = &model->vocabulary;
  indexVocabulary(vocabulary);
  model->settings = *settings;
  model->prefix = copyOf(checked(prefix, "the prefix"));
  model->suffix = copyOf(checked(suffix, "the suffix"));
  model->continuing = follow(vocabulary, rootOf(vocabulary), prefix);
  for (int byte = 0; byte < 256; byte++) {
    char name[8];
    size_t length = snprintf(name, sizeof name, "<0x%02X>", byte);
    model->byteTokens[byte] = idOf(vocabulary, (Text){name, length});
  }
  if (settings->algorithm == TOK_BPE) prepareBpe(model);
  if (settings->algorithm == TOK_UNIGRAM) prepareUnigram(model);
}

int quotedLength(Text text) { return text.length <= 40 ? text.length : endOfChar(text, 39); }

int32_t unknownToken(const Model *model, Text text) {
  if (model->settings.unknown != NO_TOKEN) return model->settings.unknown;
  fail("the vocabulary has no token for \"%.*s\", and no unknown token", quotedLength(text),
       text.at);
}

bool hasByteTokens(const Model *model, Text text) {
  if (!model->settings.byteFallback) return false;
  for (size_t at = 0; at < text.length; at++) {
    if (model->byteTokens[(uint8_t)text.at[at]] == NO_TOKEN) return false;
  }
  return true;
}

static int32_t countChars(Text text) {
  int32_t count = 0;
  for (size_t at = 0; at < text.length; at++) count += !isContinuation(text.at[at]);
  return count;
}

/* Takes the longest token again and again. A word that cannot be finished so is unknown. */
static void encodeWordPiece(const Model *model, Text word, Encoding *encoding) {
  const Vocabulary *vocabulary = &model->vocabulary;
  size_t before = encoding->tokens.count, at = 0;
  bool isKnown = countChars(word) <= model->settings.longestWord;
  while (isKnown && at < word.length) {
    int32_t id = takeLongest(vocabulary, at ? model->continuing : rootOf(vocabulary), word, &at);
    emit(encoding, id);
    isKnown = id != NO_TOKEN;
  }
  if (isKnown) return;
  encoding->tokens.count = before;
  emit(encoding, unknownToken(model, word));
}

void encodeWord(const Model *model, Text word, Encoding *encoding) {
  if (word.length >= INT32_MAX) fail("a word of %zu bytes is too long", word.length);
  switch (model->settings.algorithm) {
    case TOK_WORD_PIECE: encodeWordPiece(model, word, encoding); break;
    case TOK_BPE: encodeBpe(model, word, encoding); break;
    case TOK_UNIGRAM: encodeUnigram(model, word, encoding); break;
  }
}
