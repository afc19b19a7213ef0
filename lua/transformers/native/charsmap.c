#include "charsmap.h"

#include <endian.h>

#include "unicode.h"
#include "utf8.h"

static Bytes decodeBase64(Text text) {
  static const char DIGITS[] = "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789+/";
  Bytes bytes = {0};
  RESERVE(&bytes, text.length / 4 * 3 + 3);
  uint32_t bits = 0, count = 0;
  for (size_t at = 0; at < text.length && text.at[at] != '='; at++) {
    const char *digit = memchr(DIGITS, text.at[at], sizeof DIGITS - 1);
    if (!digit) fail("the charsmap is not base 64 at byte %zu", at + 1);
    bits = bits << 6 | (digit - DIGITS);
    count += 6;
    if (count >= 8) PUSH(&bytes, bits >> (count -= 8));
  }
  return bytes;
}

/* The trie comes after its size in bytes, and before the replacements. */
Charsmap readCharsmap(Text base64) {
  Bytes bytes = decodeBase64(base64);
  const uint32_t *words = (const uint32_t *)bytes.at;
  size_t size = bytes.count < 4 ? 0 : le32toh(words[0]);
  if (size == 0 || size % 4 != 0 || size > bytes.count - 4) fail("the charsmap is cut short");
  Text replacements = slice(textOf(&bytes), 4 + size, bytes.count);
  return (Charsmap){words + 1, size / 4, checked(replacements, "the charsmap")};
}

static uint32_t unitAt(const Charsmap *map, size_t node) {
  if (node >= map->count) fail("the tokenizer's charsmap is damaged");
  return le32toh(map->units[node]);
}

static uint32_t offsetOf(uint32_t unit) { return unit >> 10 << (unit & 0x200 ? 8 : 0); }
static uint32_t labelOf(uint32_t unit) { return unit & 0x800000FF; }
static bool hasLeaf(uint32_t unit) { return unit & 0x100; }

static Text replacementAt(const Charsmap *map, uint32_t leaf) {
  Text all = map->replacements;
  size_t start = leaf & 0x7FFFFFFF;
  if (start >= all.length || isContinuation(all.at[start])) {
    fail("the tokenizer's charsmap is damaged");
  }
  return (Text){all.at + start, strnlen(all.at + start, all.length - start)};
}

/* Appends the replacement of the shortest start of `key` that has one, if there is such. */
static bool replace(const Charsmap *map, Text key, Bytes *out) {
  size_t node = offsetOf(unitAt(map, 0));
  for (size_t at = 0; at < key.length && key.at[at]; at++) {
    uint8_t byte = key.at[at];
    uint32_t unit = unitAt(map, node ^= byte);
    if (labelOf(unit) != byte) return false;
    node ^= offsetOf(unit);
    if (!hasLeaf(unit)) continue;
    append(out, replacementAt(map, unitAt(map, node)));
    return true;
  }
  return false;
}

/* SentencePiece takes the longest rule at each place. Hugging Face instead lets one rule stand for
 * the whole of a short grapheme cluster, and takes any other cluster a character at a time. */
static void applyToCluster(const Charsmap *map, Text cluster, Bytes *out) {
  if (cluster.length < 6 && replace(map, cluster, out)) return;
  for (size_t start = 0, end; start < cluster.length; start = end) {
    end = endOfChar(cluster, start);
    Text character = slice(cluster, start, end);
    if (!replace(map, character, out)) append(out, character);
  }
}

void applyCharsmap(const Charsmap *map, Text text, Bytes *out) {
  size_t start = 0, at = 0;
  int32_t before = nextChar(text, &at), state = 0;
  while (at < text.length) {
    size_t end = at;
    int32_t after = nextChar(text, &at);
    if (endsGrapheme(before, after, &state)) {
      applyToCluster(map, slice(text, start, end), out);
      start = end;
      state = 0;
    }
    before = after;
  }
  applyToCluster(map, slice(text, start, text.length), out);
}
