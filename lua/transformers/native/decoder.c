#include "decoder.h"

#include <ctype.h>
#include <stdlib.h>

#include "utf8.h"

enum { REPLACEMENT_CHARACTER = 0xFFFD };

static Text tokenAt(const Tokens *tokens, size_t i) {
  return slice(textOf(&tokens->bytes), i ? tokens->ends.at[i - 1] : 0, tokens->ends.at[i]);
}

/* Steps that change each token by itself. */

static Text stripped(const Decoder *decoder, Text token) {
  Text character = decoder->replace.pattern.literal;
  for (size_t i = 0; i < decoder->start && startsWith(token, character); i++) {
    token = slice(token, character.length, token.length);
  }
  for (size_t i = 0; i < decoder->stop && endsWith(token, character); i++) {
    token.length -= character.length;
  }
  return token;
}

static void changeToken(const Decoder *decoder, Text token, bool isFirst, const Batch *batch) {
  THTokenizerDecoding kind = decoder->kind;
  Text prefix = decoder->replace.pattern.literal;
  if (kind == TOK_STRIP_EACH) {
    token = stripped(decoder, token);
  } else if (kind == TOK_REPLACE_IN_EACH || (kind == TOK_REPLACE_IN_FIRST && isFirst)) {
    token = applyStep(&decoder->replace, (Piece){token}, batch->space);
  } else if (kind == TOK_JOIN_WORDS && !isFirst && startsWith(token, prefix)) {
    token = slice(token, prefix.length, token.length);
  } else if ((kind == TOK_JOIN_WORDS || kind == TOK_SPACE_TOKENS) && !isFirst) {
    PUSH(&batch->out->bytes, ' ');
  }
  addToken(batch->out, token);
}

/* Most replacements find nothing in a whole batch, which one search shows. */
static bool isIdle(const Decoder *decoder, const Tokens *in) {
  const Pattern *pattern = &decoder->replace.pattern;
  return decoder->kind == TOK_REPLACE_IN_EACH && pattern->kind == TOK_LITERAL &&
         !memmem(in->bytes.at, in->bytes.count, pattern->literal.at, pattern->literal.length);
}

static bool changeEach(const Decoder *decoder, Memory *memory, const Batch *batch) {
  if (isIdle(decoder, batch->in)) return false;
  for (size_t i = 0; i < batch->in->ends.count; i++) {
    changeToken(decoder, tokenAt(batch->in, i), !memory->hasBegun, batch);
    memory->hasBegun = true;
  }
  return true;
}

/* Steps on the text that the tokens add up to. */

/* Forgets the first `count` bytes that are held. */
static void release(Bytes *held, size_t count) {
  held->count -= count;
  memmove(held->at, held->at + count, held->count);
}

static void gather(Memory *memory, const Batch *batch) {
  append(&memory->held, textOf(&batch->in->bytes));
  if (batch->isLast) addToken(batch->out, textOf(&memory->held));
}

static void stripText(const Decoder *decoder, Memory *memory, const Batch *batch) {
  Text text = textOf(&batch->in->bytes), character = decoder->replace.pattern.literal;
  while (!memory->hasBegun && memory->stripped < decoder->start && startsWith(text, character)) {
    text = slice(text, character.length, text.length);
    memory->stripped++;
  }
  memory->hasBegun |= text.length > 0;
  addToken(batch->out, text);
}

/* Holds back the end of the text if a match may begin there. */
static void replaceInText(const Decoder *decoder, Memory *memory, const Batch *batch) {
  append(&memory->held, textOf(&batch->in->bytes));
  Text text = textOf(&memory->held), old = decoder->replace.pattern.literal;
  Search search = beginSearch(&decoder->replace.pattern, text, &batch->space->spare);
  size_t done = 0;
  for (; nextMatch(&search); done = search.end) {
    append(&batch->out->bytes, slice(text, done, search.start));
    append(&batch->out->bytes, decoder->replace.argument);
  }
  Text rest = slice(text, done, text.length);
  size_t kept = batch->isLast ? 0 : old.length;
  while (!endsWith(rest, slice(old, 0, kept))) kept--;
  addToken(batch->out, slice(rest, 0, rest.length - kept));
  release(&memory->held, text.length - kept);
}

/* Steps that make characters of bytes. */

/* Holds back the start of a character, and puts U+FFFD for each ill-formed sequence. */
static void readBytes(Memory *memory, const Batch *batch) {
  Bytes *held = &memory->held, *out = &batch->out->bytes;
  for (size_t i = 0; i < batch->in->ends.count; i++) appendUnspelled(held, tokenAt(batch->in, i));
  size_t done = 0, broken;
  do {
    Text rest = slice(textOf(held), done, held->count);
    size_t valid = validLength(rest, &broken);
    if (batch->isLast && broken == 0) broken = rest.length - valid;
    append(out, slice(rest, 0, valid));
    if (broken > 0) appendChar(out, REPLACEMENT_CHARACTER);
    done += valid + broken;
  } while (broken > 0);
  endToken(batch->out);
  release(held, done);
}

/* The byte that a token such as <0x41> stands for, or -1. */
static int byteOf(Text token) {
  if (token.length != 6 || !startsWith(token, (Text){"<0x", 3}) || token.at[5] != '>') return -1;
  bool isNumber = isxdigit((uint8_t)token.at[3]) && isxdigit((uint8_t)token.at[4]);
  return isNumber ? strtol(token.at + 3, NULL, 16) : -1;
}

/* If any of a run of byte tokens is not UTF-8, all become U+FFFD. So a run is held to its end. */
static void endRun(Bytes *run, Tokens *out) {
  size_t broken;
  if (run->count == 0) return;
  if (validLength(textOf(run), &broken) == run->count) {
    addToken(out, textOf(run));
  } else {
    for (size_t i = 0; i < run->count; i++) {
      appendChar(&out->bytes, REPLACEMENT_CHARACTER);
      endToken(out);
    }
  }
  run->count = 0;
}

static void readByteTokens(Memory *memory, const Batch *batch) {
  for (size_t i = 0; i < batch->in->ends.count; i++) {
    Text token = tokenAt(batch->in, i);
    int byte = byteOf(token);
    if (byte >= 0) {
      PUSH(&memory->held, byte);
    } else {
      endRun(&memory->held, batch->out);
      addToken(batch->out, token);
    }
  }
  if (batch->isLast) endRun(&memory->held, batch->out);
}

bool applyDecoder(const Decoder *decoder, Memory *memory, const Batch *batch) {
  switch (decoder->kind) {
    case TOK_GATHER: gather(memory, batch); break;
    case TOK_STRIP_TEXT: stripText(decoder, memory, batch); break;
    case TOK_REPLACE_IN_TEXT: replaceInText(decoder, memory, batch); break;
    case TOK_READ_BYTES: readBytes(memory, batch); break;
    case TOK_READ_BYTE_TOKENS: readByteTokens(memory, batch); break;
    default: return changeEach(decoder, memory, batch);
  }
  return true;
}
