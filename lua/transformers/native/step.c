#include "step.h"

#include "forms.h"
#include "unicode.h"
#include "utf8.h"

/* GPT-2 spells a byte as its character in Latin-1, but gives those that print nothing the
 * characters from U+0100 on. They are the bytes 0 to 0x20, 0x7F to 0xA0, and 0xAD. */

static int32_t charOfByte(uint8_t byte) {
  if (byte <= 0x20) return 0x100 + byte;
  if (byte >= 0x7F && byte <= 0xA0) return 0x121 + byte - 0x7F;
  return byte == 0xAD ? 0x143 : byte;
}

void appendUnspelled(Bytes *out, Text token) {
  size_t before = out->count;
  for (size_t at = 0; at < token.length;) {
    int32_t c = nextChar(token, &at);
    uint8_t byte = c < 0x121 ? c : c < 0x143 ? c - 0x121 + 0x7F : 0xAD;
    if (charOfByte(byte) != c) {
      out->count = before;
      append(out, token);
      return;
    }
    PUSH(out, byte);
  }
}

/* Rewrites of one character at a time. */

static void lowercase(int32_t c, Bytes *out) {
  appendChar(out, lowercaseOf(c));
  if (c == 0x130) appendChar(out, 0x307); /* The one letter that becomes two: İ keeps its dot. */
}

static void clean(int32_t c, Bytes *out) {
  if (c != 0xFFFD && !isControl(c)) appendChar(out, isWhitespace(c) ? ' ' : c);
}

static void spaceChinese(int32_t c, Bytes *out) {
  bool isSpaced = isChinese(c);
  if (isSpaced) PUSH(out, ' ');
  appendChar(out, c);
  if (isSpaced) PUSH(out, ' ');
}

static void dropNonspacing(int32_t c, Bytes *out) {
  if (c < 0x80 || !isNonspacing(c)) appendChar(out, c);
}

static void dropMarks(int32_t c, Bytes *out) {
  if (c < 0x80 || !isMark(c)) appendChar(out, c);
}

static inline void forEachChar(Text text, void (*rewrite)(int32_t, Bytes *), Bytes *out) {
  for (size_t at = 0; at < text.length;) rewrite(nextChar(text, &at), out);
}

/* Rewrites of a piece. */

static void spellBytes(Text text, Bytes *out) {
  for (size_t at = 0; at < text.length; at++) appendChar(out, charOfByte(text.at[at]));
}

static void prepend(const Step *step, Piece piece, Bytes *out) {
  Text text = piece.text, prefix = step->argument;
  bool wantsIt = piece.isFirst || step->rewrite != TOK_BEGIN_TEXT_WITH;
  if (step->rewrite == TOK_PREPEND || (wantsIt && !startsWith(text, prefix))) append(out, prefix);
  append(out, text);
}

static void rewrite(const Step *step, Piece piece, Bytes *out) {
  Text text = piece.text;
  switch (step->rewrite) {
    case TOK_NFD:
    case TOK_NFKD:
    case TOK_NFC:
    case TOK_NFKC: appendNormalized(out, text, step->rewrite); break;
    case TOK_LOWERCASE: forEachChar(text, lowercase, out); break;
    case TOK_CLEAN: forEachChar(text, clean, out); break;
    case TOK_SPACE_CHINESE: forEachChar(text, spaceChinese, out); break;
    case TOK_DROP_NONSPACING: forEachChar(text, dropNonspacing, out); break;
    case TOK_DROP_MARKS: forEachChar(text, dropMarks, out); break;
    case TOK_SPELL_BYTES: spellBytes(text, out); break;
    case TOK_PREPEND:
    case TOK_BEGIN_WITH:
    case TOK_BEGIN_TEXT_WITH: prepend(step, piece, out); break;
    case TOK_CHARSMAP: applyCharsmap(&step->charsmap, text, out); break;
  }
}

static void replace(const Step *step, Text text, Workspace *space) {
  Search search = beginSearch(&step->pattern, text, &space->spare);
  size_t done = 0;
  for (; nextMatch(&search); done = search.end) {
    append(&space->result, slice(text, done, search.start));
    append(&space->result, step->argument);
  }
  append(&space->result, slice(text, done, text.length));
}

Text applyStep(const Step *step, Piece piece, Workspace *space) {
  if (piece.text.length == 0) return piece.text;
  space->result.count = 0;
  RESERVE(&space->result, piece.text.length);
  if (step->kind == REPLACE) {
    replace(step, piece.text, space);
  } else {
    rewrite(step, piece, &space->result);
  }
  return textOf(&space->result);
}

/* Splits. A text is a row of spans, each a match or what lies between two. */

Splitter beginSplit(const Step *step, Piece piece, Workspace *space) {
  Splitter splitter = {step, piece, beginSearch(&step->pattern, piece.text, &space->spare), 0, 0};
  splitter.hasMatch = nextMatch(&splitter.search);
  return splitter;
}

static bool isAtMatch(const Splitter *s) { return s->hasMatch && s->search.start == s->at; }
static bool isAtDelimiter(const Splitter *s) { return isAtMatch(s) != s->step->invert; }
static bool isAtEnd(const Splitter *s) { return s->at == s->whole.text.length; }

/* Moves past a span, and returns whether it is a delimiter. */
static bool passSpan(Splitter *s) {
  bool isDelimiter = isAtDelimiter(s);
  if (isAtMatch(s)) {
    s->at = s->search.end;
    s->hasMatch = nextMatch(&s->search);
  } else {
    s->at = s->hasMatch ? s->search.start : s->whole.text.length;
  }
  return isDelimiter;
}

/* Whether two neighbouring spans belong to one part, given which of them are delimiters. */
static bool areJoined(THTokenizerBehavior behavior, bool first, bool second) {
  switch (behavior) {
    case TOK_MERGED_WITH_PREVIOUS: return !first && second;
    case TOK_MERGED_WITH_NEXT: return first && !second;
    case TOK_CONTIGUOUS: return first == second;
    default: return false;
  }
}

bool nextPart(Splitter *splitter, Piece *part) {
  THTokenizerBehavior behavior = splitter->step->behavior;
  while (!isAtEnd(splitter)) {
    size_t start = splitter->at;
    bool isDelimiter = passSpan(splitter);
    if (isDelimiter && behavior == TOK_REMOVED) continue;
    while (!isAtEnd(splitter) && areJoined(behavior, isDelimiter, isAtDelimiter(splitter))) {
      isDelimiter = passSpan(splitter);
    }
    *part = partOf(splitter->whole, start, splitter->at);
    return true;
  }
  return false;
}
