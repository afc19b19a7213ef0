/* Numbers as text, with enough digits to keep every bit, whatever the program's locale. */
#include <ctype.h>
#include <float.h>
#include <inttypes.h>
#include <locale.h>
#include <pthread.h>
#include <stdlib.h>

#include "io/file.h"

enum { LONGEST_READ = 400, LONGEST_WRITTEN = 32 };

static locale_t plainLocale;

static void makePlainLocale(void) { plainLocale = newlocale(LC_ALL_MASK, "C", (locale_t)0); }

locale_t TH_usePlainLocale(void) {
  static pthread_once_t once = PTHREAD_ONCE_INIT;
  pthread_once(&once, makePlainLocale);
  return uselocale(plainLocale);
}

/* Whether `next` can go on from the first `length` characters of a number. */
static bool continues(const char *token, int length, int next, bool floating) {
  int previous = length > 0 ? tolower((uint8_t)token[length - 1]) : 0;
  if (isdigit(next)) return true;
  if (next == '+' || next == '-') return length == 0 || previous == 'e';
  if (!floating) return false;
  if (isdigit(previous) || previous == '.') return next == '.' || tolower(next) == 'e';
  return next == '.' || isalpha(next); /* inf and nan */
}

/* Passes over separators and takes what looks like a number. Returns the byte that follows it. */
static int readToken(THFile *file, char *token, bool floating) {
  int next, length = 0;
  while (next = TH_peekByte(file), isspace(next) || next == ':' || next == ';') TH_skipByte(file);
  for (; length < LONGEST_READ && continues(token, length, next, floating); length++) {
    token[length] = (char)next;
    TH_skipByte(file);
    next = TH_peekByte(file);
  }
  token[length] = 0;
  return next;
}

static bool parse(const char *token, THDtype dtype, void *element) {
  char *end;
  if (TH_isFloating(dtype)) {
    TH_store(dtype, element, dtype == TH_FLOAT ? strtof(token, &end) : strtod(token, &end));
    return end > token && !*end;
  }
  errno = 0;
  int64_t value = strtoll(token, &end, 10);
  if (dtype == TH_LONG)
    memcpy(element, &value, sizeof value);
  else
    TH_store(dtype, element, (double)value);
  return end > token && !*end && errno == 0 && TH_load(dtype, element) == (double)value;
}

/* Returns false, with no error of its own, at the end of the file. */
static bool readOne(THFile *file, THDtype dtype, void *element) {
  char token[LONGEST_READ + 1];
  int next = readToken(file, token, TH_isFloating(dtype));
  if (next == EOF && (file->strict || !token[0])) return false;
  bool whole = file->strict && file->spaced ? isspace(next) : !isdigit(next);
  if (whole && parse(token, dtype, element)) return true;
  return TH_fail("read error: expected a number of type %s at byte %" PRId64 ", found '%.40s%c'",
                 TH_dtypeName(dtype), file->position - (int64_t)strlen(token) + TH_INDEX_BASE,
                 token, isgraph(next) ? next : ' ');
}

int64_t TH_readText(THFile *file, THDtype dtype, void *data, int64_t count) {
  locale_t earlier = TH_usePlainLocale();
  int64_t done = 0;
  while (done < count && readOne(file, dtype, (char *)data + (done << TH_dtypeShift(dtype))))
    done++;
  uselocale(earlier);
  return done;
}

static int format(char *text, THDtype dtype, const void *element) {
  if (dtype == TH_LONG) return snprintf(text, LONGEST_WRITTEN, "%" PRId64, *(int64_t *)element);
  double value = TH_load(dtype, element);
  if (!TH_isFloating(dtype)) return snprintf(text, LONGEST_WRITTEN, "%d", (int)value);
  int digits = TH_computedType(dtype) == TH_FLOAT ? FLT_DECIMAL_DIG : DBL_DECIMAL_DIG;
  return snprintf(text, LONGEST_WRITTEN, "%.*g", digits, value);
}

bool TH_writeText(THFile *file, THDtype dtype, const void *data, int64_t count) {
  locale_t earlier = TH_usePlainLocale();
  char text[4096];
  int length = 0;
  bool written = true;
  for (int64_t i = 0; i < count && written; i++) {
    if (i > 0 && file->spaced) text[length++] = ' ';
    length += format(text + length, dtype, (const char *)data + (i << TH_dtypeShift(dtype)));
    if (i < count - 1 && length + LONGEST_WRITTEN + 1 < (int)sizeof text) continue;
    written = TH_writeBytes(file, text, length);
    length = 0;
  }
  uselocale(earlier);
  return written;
}
