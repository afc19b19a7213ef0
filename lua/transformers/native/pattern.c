#include "pattern.h"

#include "unicode.h"
#include "utf8.h"

/* A repeated group takes stack for each repeat. Pages that are not reached cost nothing. */
enum { LEAST_STACK = 32 << 10, MOST_STACK = 256 << 20 };

/* The work that one match may take. A fixed limit would refuse a long run of spaces. */
enum { LEAST_STEPS = 10000000, STEPS_PER_BYTE = 32 };

static _Noreturn void failWith(const char *what, int error) {
  PCRE2_UCHAR reason[128];
  pcre2_get_error_message(error, reason, sizeof reason);
  fail("%s: %s", what, reason);
}

static void compileRegex(Pattern *pattern, Text source) {
  uint32_t options = PCRE2_UTF | PCRE2_UCP | PCRE2_MULTILINE | PCRE2_NEVER_BACKSLASH_C;
  int error;
  size_t at;
  pattern->code = pcre2_compile((PCRE2_SPTR)source.at, source.length, options, &error, &at, NULL);
  if (!pattern->code) failWith("cannot compile the pattern", error);
  pattern->match = pcre2_match_data_create(1, NULL);
  pattern->context = pcre2_match_context_create(NULL);
  if (!pattern->match || !pattern->context) fail("not enough memory");
  /* Where this fails, PCRE2 interprets the pattern. */
  if (pcre2_jit_compile(pattern->code, PCRE2_JIT_COMPLETE) != 0) return;
  pattern->stack = pcre2_jit_stack_create(LEAST_STACK, MOST_STACK, NULL);
  pcre2_jit_stack_assign(pattern->context, NULL, pattern->stack);
}

void compilePattern(Pattern *pattern, THTokenizerPattern kind, Text source) {
  pattern->kind = kind == TOK_LITERAL && source.length == 0 ? TOK_REGEX : kind;
  pattern->literal = copyOf(checked(source, "the pattern"));
  if (pattern->kind == TOK_REGEX) compileRegex(pattern, source);
}

void freePattern(Pattern *pattern) {
  pcre2_code_free(pattern->code);
  pcre2_match_data_free(pattern->match);
  pcre2_match_context_free(pattern->context);
  pcre2_jit_stack_free(pattern->stack);
}

/* The text with a stand-in for each character that PCRE2 would misjudge. Offsets stay the same. */
static Text withStandIns(Text text, Bytes *copy) {
  copy->count = 0;
  for (size_t at = 0; at < text.length;) {
    size_t start = at;
    int32_t c = nextChar(text, &at), standIn = c < 0x80 ? c : patternStandIn(c);
    if (standIn == c) continue;
    append(copy, slice(text, copy->count, start));
    appendChar(copy, standIn);
  }
  if (copy->count == 0) return text;
  append(copy, slice(text, copy->count, text.length));
  return textOf(copy);
}

Search beginSearch(const Pattern *pattern, Text text, Bytes *spare) {
  if (pattern->kind != TOK_REGEX) return (Search){.pattern = pattern, .subject = text};
  uint64_t steps = LEAST_STEPS + (uint64_t)STEPS_PER_BYTE * text.length;
  pcre2_set_match_limit(pattern->context, steps < UINT32_MAX ? steps : UINT32_MAX);
  return (Search){.pattern = pattern, .subject = withStandIns(text, spare)};
}

static bool findRegex(Search *search, size_t from) {
  const Pattern *pattern = search->pattern;
  /* PCRE2's own check would read the rest of the text at each call. */
  int status = pcre2_match(pattern->code, (PCRE2_SPTR)search->subject.at, search->subject.length,
                           from, PCRE2_NO_UTF_CHECK, pattern->match, pattern->context);
  if (status == PCRE2_ERROR_NOMATCH) return false;
  if (status < 0) failWith("the tokenizer's pattern cannot be matched", status);
  const size_t *span = pcre2_get_ovector_pointer(pattern->match);
  if (span[0] < from || span[1] < span[0]) fail("the tokenizer's pattern matches backwards");
  search->start = span[0];
  search->end = span[1];
  return true;
}

/* An empty match does not count where the last match ended. */
static bool nextRegex(Search *search) {
  size_t from = search->end;
  if (!findRegex(search, from)) return false;
  bool isStuck = search->hasMatched && search->end == from;
  search->hasMatched = true;
  if (!isStuck) return true;
  return from < search->subject.length && findRegex(search, endOfChar(search->subject, from));
}

static bool nextLiteral(Search *search) {
  Text rest = slice(search->subject, search->end, search->subject.length);
  Text literal = search->pattern->literal;
  const char *found = memmem(rest.at, rest.length, literal.at, literal.length);
  if (!found) return false;
  search->start = found - search->subject.at;
  search->end = search->start + literal.length;
  return true;
}

static bool nextOfClass(Search *search, bool (*isMember)(int32_t)) {
  while (search->end < search->subject.length) {
    search->start = search->end;
    if (isMember(nextChar(search->subject, &search->end))) return true;
  }
  return false;
}

bool nextMatch(Search *search) {
  switch (search->pattern->kind) {
    case TOK_LITERAL: return nextLiteral(search);
    case TOK_REGEX: return nextRegex(search);
    case TOK_WHITESPACE: return nextOfClass(search, isWhitespace);
    case TOK_PUNCTUATION: return nextOfClass(search, isPunctuation);
    case TOK_NUMERIC: return nextOfClass(search, isNumeric);
  }
  return false;
}
