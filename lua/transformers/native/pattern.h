/* Finding a string, a regular expression or a class of characters in text. */
#pragma once

#include <pcre2.h>

#include "base.h"

typedef struct {
  THTokenizerPattern kind;
  Text literal;
  pcre2_code *code;
  pcre2_match_data *match;
  pcre2_match_context *context;
  pcre2_jit_stack *stack;
} Pattern;

/* The pattern begins as zeros, and must be freed even if this fails. */
void compilePattern(Pattern *pattern, THTokenizerPattern kind, Text source);
void freePattern(Pattern *pattern);

/* A walk through the matches in a text. */
typedef struct {
  const Pattern *pattern;
  Text subject;
  size_t start, end; /* of the latest match */
  bool hasMatched;
} Search;

/* `spare` is in use for as long as the search is. */
Search beginSearch(const Pattern *pattern, Text text, Bytes *spare);
bool nextMatch(Search *search);
