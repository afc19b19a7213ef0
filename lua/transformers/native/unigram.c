/* Unigram: of all the ways to cut a word into tokens, the one with the highest sum of scores. */
#include <math.h>

#include "model.h"
#include "utf8.h"

/* How far an unknown character scores below the least likely token, as in SentencePiece. */
static const double UNKNOWN_PENALTY = 10;

enum { UNREACHED = -1 };

void prepareUnigram(Model *model) {
  double least = INFINITY;
  for (size_t id = 0; id < model->scores.count; id++) {
    if (model->scores.at[id] < least) least = model->scores.at[id];
  }
  model->unknownScore = least - UNKNOWN_PENALTY;
}

/* Of two paths that score the same, the first stays. */
static bool isBetter(double score, const Path *best) {
  return best->start == UNREACHED || score > best->score;
}

/* Extends the best path to `start` by each token that begins there. */
static void extend(const Model *model, Text word, size_t start, Path *paths) {
  const Node *node = rootOf(&model->vocabulary);
  size_t next = endOfChar(word, start);
  bool isKnown = false;
  for (size_t end = start; node && end < word.length;) {
    node = childOf(&model->vocabulary, node, word.at[end++]);
    if (idAt(node) == NO_TOKEN) continue;
    double score = paths[start].score + model->scores.at[node->id];
    if (isBetter(score, &paths[end])) paths[end] = (Path){score, node->id, start};
    isKnown |= end == next;
  }
  double score = paths[start].score + model->unknownScore;
  if (isKnown || !isBetter(score, &paths[next])) return;
  paths[next] = (Path){score, unknownToken(model, slice(word, start, next)), start};
}

/* A run of unknown characters is one token, or else its bytes. */
static void emitUnknown(const Model *model, Text run, Encoding *encoding) {
  int32_t id = idOf(&model->vocabulary, run);
  if (id != NO_TOKEN || !hasByteTokens(model, run)) {
    emit(encoding, id != NO_TOKEN ? id : model->settings.unknown);
    return;
  }
  for (size_t at = 0; at < run.length; at++) emit(encoding, model->byteTokens[(uint8_t)run.at[at]]);
}

static void emitPath(const Model *model, Text word, const Path *paths, Encoding *encoding) {
  int32_t unknown = model->settings.unknown;
  for (int32_t end = word.length; end > 0;) {
    PUSH(&encoding->ends, end);
    bool isUnknown = paths[end].id == unknown;
    do {
      end = paths[end].start;
    } while (isUnknown && end > 0 && paths[end].id == unknown);
  }
  for (int32_t start = 0, end; encoding->ends.count > 0; start = end) {
    end = encoding->ends.at[--encoding->ends.count];
    if (paths[end].id == unknown) {
      emitUnknown(model, slice(word, start, end), encoding);
    } else {
      emit(encoding, paths[end].id);
    }
  }
}

void encodeUnigram(const Model *model, Text word, Encoding *encoding) {
  RESERVE(&encoding->paths, word.length + 1);
  Path *paths = encoding->paths.at;
  for (size_t end = 0; end <= word.length; end++) paths[end] = (Path){0, NO_TOKEN, UNREACHED};
  for (size_t start = 0; start < word.length; start = endOfChar(word, start)) {
    extend(model, word, start, paths);
  }
  emitPath(model, word, paths, encoding);
}
