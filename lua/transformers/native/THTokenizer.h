/* Between text and token ids, for the FFI. A tokenizer is built from parts in the order of this
 * file, and serves one thread. Text is UTF-8, and may hold NULs. Ids count from 0. */
#pragma once

#ifndef TH_FFI /* LuaJIT has these declarations already */
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#pragma GCC visibility push(default)
#endif

/* A string is two arguments, which keep Lua's own alive during the call. */
#define TOK_TEXT(name) const char *name, size_t name##Length

typedef struct THTokenizer THTokenizer;

/* The text of this header, for ffi.cdef. */
const char *THTokenizer_declarations(void);

/* Why this thread's last call gave false. */
const char *THTokenizer_error(void);

/* NULL for want of memory. */
THTokenizer *THTokenizer_new(void);
void THTokenizer_free(THTokenizer *t);

/* The steps before the model. Those that normalize run on the text between the added tokens, and
 * the others on each piece that the steps before them have made. */

typedef enum { TOK_NORMALIZER, TOK_PRE_TOKENIZER } THTokenizerStage;

typedef enum {
  TOK_NFD,
  TOK_NFKD,
  TOK_NFC,
  TOK_NFKC,
  TOK_LOWERCASE,
  TOK_CLEAN,           /* drops control characters, and makes all white space a space */
  TOK_SPACE_CHINESE,   /* puts spaces around each ideograph */
  TOK_DROP_NONSPACING, /* drops the marks of category Mn */
  TOK_DROP_MARKS,      /* drops all marks */
  TOK_SPELL_BYTES,     /* writes each byte as a printable character, as GPT-2 does */
  TOK_PREPEND,         /* puts the argument first */
  TOK_BEGIN_WITH,      /* the same, unless it is there already */
  TOK_BEGIN_TEXT_WITH, /* the same, and only in the piece that begins the text */
  TOK_CHARSMAP,        /* applies the argument, a table of SentencePiece's in base 64 */
} THTokenizerRewrite;

/* The last three match one character, and take no text. */
typedef enum {
  TOK_LITERAL,
  TOK_REGEX,
  TOK_WHITESPACE,
  TOK_PUNCTUATION,
  TOK_NUMERIC,
} THTokenizerPattern;

/* What becomes of the matches at which a text is split. */
typedef enum {
  TOK_REMOVED,
  TOK_ISOLATED,
  TOK_MERGED_WITH_PREVIOUS,
  TOK_MERGED_WITH_NEXT,
  TOK_CONTIGUOUS,
} THTokenizerBehavior;

bool THTokenizer_addRewrite(THTokenizer *t, THTokenizerStage stage, THTokenizerRewrite rewrite,
                            TOK_TEXT(argument));
bool THTokenizer_addReplace(THTokenizer *t, THTokenizerStage stage, THTokenizerPattern kind,
                            TOK_TEXT(pattern), TOK_TEXT(content));
/* A step of the pre-tokenizer. With `invert`, what does not match counts as the matches. */
bool THTokenizer_addSplit(THTokenizer *t, THTokenizerPattern kind, TOK_TEXT(pattern),
                          THTokenizerBehavior behavior, bool invert);

/* The model, which cuts a piece into tokens. */

typedef enum { TOK_WORD_PIECE, TOK_BPE, TOK_UNIGRAM } THTokenizerAlgorithm;

typedef struct {
  THTokenizerAlgorithm algorithm;
  int32_t unknown;     /* the token for what has none, or -1, which makes that an error */
  int32_t longestWord; /* WordPiece: in characters; a longer one is unknown */
  int32_t merges;      /* BPE: how many will be added */
  bool dropUnknown;    /* BPE: whether to leave out what has no token */
  bool fuseUnknown;    /* BPE: whether one token stands for a run of that */
  bool ignoreMerges;   /* BPE: whether a piece that is a token is taken whole */
  bool byteFallback;   /* whether tokens such as <0x41> stand for what has no other */
} THTokenizerModel;

bool THTokenizer_addToken(THTokenizer *t, int32_t id, TOK_TEXT(token));
/* Unigram's tokens come through this instead, in the order of their ids. */
bool THTokenizer_addScoredToken(THTokenizer *t, TOK_TEXT(token), double score);
/* `prefix` marks the tokens that do not begin a piece, and `suffix` those that end one. */
bool THTokenizer_setModel(THTokenizer *t, const THTokenizerModel *model, TOK_TEXT(prefix),
                          TOK_TEXT(suffix));
/* The earlier a merge is added, the sooner it is applied. */
bool THTokenizer_addMerge(THTokenizer *t, TOK_TEXT(left), TOK_TEXT(right));

/* Added tokens, which are found in the text before it is split. */

typedef struct {
  int32_t id;
  bool special;        /* whether decoding may skip it */
  bool normalized;     /* whether it is sought after normalizing, in its normalized form */
  bool singleWord;     /* whether it counts only where it does not touch a word */
  bool lstrip, rstrip; /* whether it takes the white space on that side with it */
} THTokenizerAdded;

bool THTokenizer_addAdded(THTokenizer *t, const THTokenizerAdded *added, TOK_TEXT(content));

/* The steps that make text of tokens. Those named for the text take no notice of where tokens end,
 * and need a literal pattern. */

typedef enum {
  TOK_SPACE_TOKENS, /* puts a space before each token but the first */
  TOK_JOIN_WORDS,   /* the same, but a token that begins with the pattern loses that instead */
  TOK_REPLACE_IN_EACH,
  TOK_REPLACE_IN_FIRST,
  TOK_REPLACE_IN_TEXT,
  TOK_STRIP_EACH, /* drops the pattern up to `start` times in front, and `stop` times behind */
  TOK_STRIP_TEXT, /* the same, in front only */
  TOK_READ_BYTES, /* undoes TOK_SPELL_BYTES */
  TOK_READ_BYTE_TOKENS, /* makes one token of each run of such as <0x41> */
  TOK_GATHER,           /* makes one token of all */
} THTokenizerDecoding;

bool THTokenizer_addDecoder(THTokenizer *t, THTokenizerDecoding decoding, THTokenizerPattern kind,
                            TOK_TEXT(pattern), TOK_TEXT(content), size_t start, size_t stop);

/* Ends the building. */
bool THTokenizer_finish(THTokenizer *t);

/* Using it. Results last until THTokenizer_release, or the next call that has one. */

typedef struct {
  int32_t id;
  int32_t word; /* the number of the piece, or the added token, that it comes from */
} THTokenizerToken;

bool THTokenizer_encode(THTokenizer *t, TOK_TEXT(text), const THTokenizerToken **tokens,
                        size_t *count);
/* This needs only the steps. */
bool THTokenizer_normalize(THTokenizer *t, TOK_TEXT(text), const char **result, size_t *length);
void THTokenizer_release(THTokenizer *t);

/* These give -1 or NULL for what is not there. The first looks only among the model's tokens. */
int32_t THTokenizer_idOf(const THTokenizer *t, TOK_TEXT(token));
const char *THTokenizer_tokenOf(const THTokenizer *t, int32_t id, size_t *length);

/* What decoding holds back between calls. It serves one tokenizer. NULL for want of memory. */
typedef struct THTokenizerStream THTokenizerStream;
THTokenizerStream *THTokenizer_newStream(void);
void THTokenizer_freeStream(THTokenizerStream *stream);

/* Gives the text that these ids settle, which is UTF-8. `isLast` says whether they end the text,
 * as they must if `stream` is NULL. */
bool THTokenizer_decode(THTokenizer *t, THTokenizerStream *stream, const int32_t *ids, size_t count,
                        bool skipSpecial, bool isLast, const char **result, size_t *length);

#ifndef TH_FFI
#pragma GCC visibility pop
#endif
