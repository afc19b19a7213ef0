#include "utf8.h"

/* The length of the character that a byte begins, or 0 if it begins none. */
static size_t announcedLength(uint8_t lead) {
  return lead < 0x80   ? 1
         : lead < 0xC2 ? 0
         : lead < 0xE0 ? 2
         : lead < 0xF0 ? 3
         : lead < 0xF5 ? 4
                       : 0;
}

/* Whether a second byte avoids overlong forms, surrogates, and what lies beyond U+10FFFF. */
static bool mayFollow(uint8_t lead, uint8_t second) {
  switch (lead) {
    case 0xE0: return second >= 0xA0;
    case 0xED: return second < 0xA0;
    case 0xF0: return second >= 0x90;
    case 0xF4: return second < 0x90;
    default: return true;
  }
}

/* utf8proc does not say how long an ill-formed sequence is, which decides how many U+FFFD stand for
 * it. This follows Unicode's rule of maximal subparts. */
size_t validLength(Text text, size_t *broken) {
  const char *bytes = text.at;
  size_t at = 0;
  *broken = 0;
  while (at < text.length) {
    size_t wanted = announcedLength(bytes[at]), found = 1;
    while (found < wanted && at + found < text.length && isContinuation(bytes[at + found]) &&
           (found > 1 || mayFollow(bytes[at], bytes[at + 1]))) {
      found++;
    }
    if (found != wanted) {
      if (wanted == 0 || at + found < text.length) *broken = found;
      break;
    }
    at += found;
  }
  return at;
}

Text checked(Text text, const char *what) {
  size_t broken, valid = validLength(text, &broken);
  if (valid < text.length) {
    fail("%s is not valid UTF-8 at byte %zu (0x%02X)", what, valid + 1, (uint8_t)text.at[valid]);
  }
  return text;
}
