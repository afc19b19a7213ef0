#include "added.h"

#include "unicode.h"
#include "utf8.h"

static bool touchesWord(Text text, size_t start, size_t end) {
  return (start > 0 && isWordChar(previousChar(text, &start))) ||
         (end < text.length && isWordChar(nextChar(text, &end)));
}

static size_t skipSpaceBack(Text text, size_t at, size_t limit) {
  for (size_t before = at; at > limit && isWhitespace(previousChar(text, &before));) at = before;
  return at;
}

static size_t skipSpace(Text text, size_t at) {
  for (size_t after = at; at < text.length && isWhitespace(nextChar(text, &after));) at = after;
  return at;
}

/* Takes the token that lies from `start` to where the search has come. */
static void take(AddedSearch *search, const THTokenizerAdded *token, size_t start) {
  search->id = token->id;
  search->start = token->lstrip ? skipSpaceBack(search->text, start, search->end) : start;
  /* Tokens may be made of white space, and each must not read the rest of the run again. */
  if (token->rstrip && search->at > search->spaceEnd) {
    search->spaceEnd = skipSpace(search->text, search->at);
  }
  search->end = token->rstrip ? search->spaceEnd : search->at;
}

/* The leftmost token wins, and of those the longest. */
bool nextAdded(AddedSearch *search) {
  const Vocabulary *contents = &search->added->contents;
  if (search->added->tokens.count == 0) return false;
  while (search->at < search->text.length) {
    size_t start = search->at;
    int32_t place = takeLongest(contents, rootOf(contents), search->text, &search->at);
    if (place == NO_TOKEN) {
      search->at = endOfChar(search->text, start);
      continue;
    }
    const THTokenizerAdded *token = &search->added->tokens.at[place];
    if (token->singleWord && touchesWord(search->text, start, search->at)) continue;
    take(search, token, start);
    return true;
  }
  return false;
}
