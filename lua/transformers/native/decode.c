/* The way from ids to text. A whole text is a stream that has one batch. */
#include <stdlib.h>

#include "tokenizer.h"

struct THTokenizerStream {
  Pool pool;
  Memory memories[MOST_STEPS];
  Tokens lists[2]; /* each step reads one, and writes the other */
  Workspace space;
};

THTokenizerStream *THTokenizer_newStream(void) {
  THTokenizerStream *stream = calloc(1, sizeof *stream);
  if (stream) initPool(&stream->pool);
  return stream;
}

void THTokenizer_freeStream(THTokenizerStream *stream) {
  emptyPool(&stream->pool);
  free(stream);
}

static Text lookUp(const THTokenizer *t, int32_t id) {
  Text token = tokenOf(&t->added, id);
  return token.at ? token : tokenOf(&t->model.vocabulary, id);
}

const char *THTokenizer_tokenOf(const THTokenizer *t, int32_t id, size_t *length) {
  Text token = lookUp(t, id);
  *length = token.length;
  return token.at;
}

static Tokens *emptied(Tokens *tokens) {
  tokens->bytes.count = tokens->ends.count = 0;
  RESERVE(&tokens->bytes, 1); /* so that it is not NULL */
  return tokens;
}

static void spell(const THTokenizer *t, int32_t id, bool skipSpecial, Tokens *tokens) {
  Text token = lookUp(t, id);
  if (!token.at) fail("%lld is not the id of a token", id + 1LL); /* as Lua counts */
  if (!skipSpecial || !tokenOf(&t->special, id).at) addToken(tokens, token);
}

/* Takes the tokens in the stream's first list through the steps. */
static Text decode(const THTokenizer *t, THTokenizerStream *stream, bool isLast) {
  int current = 0;
  for (int i = 0; i < t->decoderCount; i++) {
    Memory *memory = &stream->memories[i];
    RESERVE(&memory->held, 1);
    Tokens *in = &stream->lists[current], *out = emptied(&stream->lists[!current]);
    Batch batch = {in, out, isLast, &stream->space};
    if (applyDecoder(&t->decoders[i], memory, &batch)) current = !current;
    if (isLast) *memory = (Memory){.held = {memory->held.at, 0, memory->held.capacity}};
  }
  return textOf(&stream->lists[current].bytes);
}

bool THTokenizer_decode(THTokenizer *t, THTokenizerStream *stream, const int32_t *ids, size_t count,
                        bool skipSpecial, bool isLast, const char **result, size_t *length) {
  THTokenizer_release(t);
  ENTER(stream ? &stream->pool : &t->scratch);
  THTokenizerStream *used = stream ? stream : &(THTokenizerStream){0};
  Tokens *tokens = emptied(&used->lists[0]);
  for (size_t i = 0; i < count; i++) spell(t, ids[i], skipSpecial, tokens);
  Text text = decode(t, used, isLast);
  *result = text.at;
  *length = text.length;
  return true;
}
