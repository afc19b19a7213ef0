/* The way from a text to its tokens. Each piece goes all the way before the next is cut off, so
 * that no list of pieces is ever made. */
#include "tokenizer.h"
#include "utf8.h"

typedef struct {
  const THTokenizer *tokenizer;
  Workspace spaces[2][MOST_STEPS];
  Encoding encoding;
} Run;

static Text normalize(Run *run, Piece piece) {
  const Stage *stage = &run->tokenizer->stages[TOK_NORMALIZER];
  for (int i = 0; i < stage->count; i++) {
    piece.text = applyStep(&stage->steps[i], piece, &run->spaces[TOK_NORMALIZER][i]);
  }
  return piece.text;
}

/* Takes a piece through the pre-tokenizer's steps from the `i`th on, and through the model. */
static void preTokenize(Run *run, Piece piece, int i) {
  const Stage *stage = &run->tokenizer->stages[TOK_PRE_TOKENIZER];
  Workspace *spaces = run->spaces[TOK_PRE_TOKENIZER];
  for (; i < stage->count && stage->steps[i].kind != SPLIT; i++) {
    piece.text = applyStep(&stage->steps[i], piece, &spaces[i]);
  }
  if (piece.text.length == 0) return;
  if (i == stage->count) {
    encodeWord(&run->tokenizer->model, piece.text, &run->encoding);
    run->encoding.word++;
    return;
  }
  Splitter splitter = beginSplit(&stage->steps[i], piece, &spaces[i]);
  for (Piece part; nextPart(&splitter, &part);) preTokenize(run, part, i + 1);
}

/* Emits the added tokens of a piece, and hands on what lies between them. */
static void splitAtAdded(Run *run, const AddedTokens *added, Piece piece,
                         void (*handOn)(Run *, Piece)) {
  AddedSearch search = {.added = added, .text = piece.text};
  size_t done = 0;
  for (; nextAdded(&search); done = search.end) {
    if (done < search.start) handOn(run, partOf(piece, done, search.start));
    emit(&run->encoding, search.id);
    run->encoding.word++;
  }
  if (done < piece.text.length) handOn(run, partOf(piece, done, piece.text.length));
}

static void encodeNormalized(Run *run, Piece piece) { preTokenize(run, piece, 0); }

static void encodeRaw(Run *run, Piece piece) {
  /* If normalizing drops the first character, what is left does not begin the text. */
  if (piece.isFirst) {
    piece.isFirst = normalize(run, partOf(piece, 0, endOfChar(piece.text, 0))).length > 0;
  }
  piece.text = normalize(run, piece);
  splitAtAdded(run, &run->tokenizer->normalized, piece, encodeNormalized);
}

void THTokenizer_release(THTokenizer *t) { emptyPool(&t->scratch); }

bool THTokenizer_encode(THTokenizer *t, TOK_TEXT(text), const THTokenizerToken **tokens,
                        size_t *count) {
  THTokenizer_release(t);
  ENTER(&t->scratch);
  Run run = {.tokenizer = t};
  Piece whole = {checked((Text){text, textLength}, "the text"), true};
  splitAtAdded(&run, &t->raw, whole, encodeRaw);
  *tokens = run.encoding.tokens.at;
  *count = run.encoding.tokens.count;
  return true;
}

bool THTokenizer_normalize(THTokenizer *t, TOK_TEXT(text), const char **result, size_t *length) {
  THTokenizer_release(t);
  ENTER(&t->scratch);
  Run run = {.tokenizer = t};
  Piece whole = {checked((Text){text, textLength}, "the text"), true};
  Text normalized = copyOf(normalize(&run, whole));
  *result = normalized.at;
  *length = normalized.length;
  return true;
}

int32_t THTokenizer_idOf(const THTokenizer *t, TOK_TEXT(token)) {
  return idOf(&t->model.vocabulary, (Text){token, tokenLength});
}
