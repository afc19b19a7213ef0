/* Byte-pair encoding: a word begins as its characters, and the pair of neighbours whose merge ranks
 * first is merged, leftmost first, until none has a merge. */
#include "model.h"
#include "utf8.h"

enum { NO_SYMBOL = -1 };

/* The table of merges. */

void prepareBpe(Model *model) {
  model->slots = 2 * (uint32_t)model->settings.merges + 1;
  model->merges = reallocate(NULL, model->slots, sizeof(Merge));
  for (uint32_t i = 0; i < model->slots; i++) model->merges[i].left = NO_TOKEN;
}

/* The slot that has this pair, or else the free one in which it belongs. */
static Merge *slotOf(const Model *model, int32_t left, int32_t right) {
  uint64_t hash = ((uint64_t)left << 32 | right) * 0x9E3779B97F4A7C15u >> 32;
  for (uint32_t i = hash * model->slots >> 32;; i = i + 1 < model->slots ? i + 1 : 0) {
    Merge *merge = &model->merges[i];
    if (merge->left == NO_TOKEN || (merge->left == left && merge->right == right)) return merge;
  }
}

void addMerge(Model *model, Text left, Text right) {
  const Vocabulary *vocabulary = &model->vocabulary;
  if (model->mergeCount == model->slots / 2) fail("there are more merges than were announced");
  const Node *first = follow(vocabulary, rootOf(vocabulary), left);
  Merge merge = {idAt(first), idOf(vocabulary, right), model->mergeCount++, NO_TOKEN};
  if (right.length >= model->prefix.length) {
    merge.id = idAt(follow(vocabulary, first, slice(right, model->prefix.length, right.length)));
  }
  if (merge.left == NO_TOKEN || merge.right == NO_TOKEN || merge.id == NO_TOKEN) {
    fail("the merge of \"%.*s\" and \"%.*s\" needs a token that is not in the vocabulary",
         quotedLength(left), left.at, quotedLength(right), right.at);
  }
  *slotOf(model, merge.left, merge.right) = merge;
}

/* The first symbols. */

static void addSymbol(Encoding *encoding, int32_t id) {
  int32_t place = encoding->symbols.count;
  if (place > 0) encoding->symbols.at[place - 1].next = place;
  PUSH(&encoding->symbols, (Symbol){id, place - 1, NO_SYMBOL});
}

/* Adds the tokens of the bytes of a character and its marks, if all have one. */
static bool addBytes(const Model *model, const Text parts[3], Encoding *encoding) {
  for (int i = 0; i < 3; i++) {
    if (!hasByteTokens(model, parts[i])) return false;
  }
  for (int i = 0; i < 3; i++) {
    for (size_t at = 0; at < parts[i].length; at++) {
      addSymbol(encoding, model->byteTokens[(uint8_t)parts[i].at[at]]);
    }
  }
  return true;
}

static void spell(const Model *model, Text word, Encoding *encoding) {
  const Vocabulary *vocabulary = &model->vocabulary;
  const Text nothing = {0};
  int32_t unknown = NO_TOKEN; /* held back, in case it stands for the next character too */
  encoding->symbols.count = 0;
  for (size_t start = 0, end; start < word.length; start = end) {
    end = endOfChar(word, start);
    Text character = slice(word, start, end), suffix = end == word.length ? model->suffix : nothing;
    const Node *node =
        follow(vocabulary, start ? model->continuing : rootOf(vocabulary), character);
    int32_t id = idAt(follow(vocabulary, node, suffix));
    if (id != NO_TOKEN) {
      if (unknown != NO_TOKEN) addSymbol(encoding, unknown);
      unknown = NO_TOKEN;
      addSymbol(encoding, id);
      continue;
    }
    Text parts[] = {start ? model->prefix : nothing, character, suffix};
    if (addBytes(model, parts, encoding) || model->settings.dropUnknown) continue;
    if (unknown != NO_TOKEN && !model->settings.fuseUnknown) addSymbol(encoding, unknown);
    unknown = unknownToken(model, character);
  }
  if (unknown != NO_TOKEN) addSymbol(encoding, unknown);
}

/* The queue is a heap of pairs, each its rank and then the place of its first symbol. */

static void enqueue(Encoding *encoding, uint64_t pair) {
  PUSH(&encoding->queue, pair);
  uint64_t *heap = encoding->queue.at;
  size_t i = encoding->queue.count - 1;
  for (; i > 0 && heap[(i - 1) / 2] > pair; i = (i - 1) / 2) heap[i] = heap[(i - 1) / 2];
  heap[i] = pair;
}

static uint64_t dequeue(Encoding *encoding) {
  size_t count = --encoding->queue.count, i = 0;
  uint64_t *heap = encoding->queue.at, first = heap[0], last = heap[count];
  for (size_t child = 1; child < count; i = child, child = 2 * i + 1) {
    child += child + 1 < count && heap[child + 1] < heap[child];
    if (heap[child] >= last) break;
    heap[i] = heap[child];
  }
  heap[i] = last;
  return first;
}

/* Merging. */

/* The merge of the symbol at `place` with the next, if they have one. */
static const Merge *mergeAt(const Model *model, const Symbol *symbols, int32_t place) {
  if (place == NO_SYMBOL) return NULL;
  const Symbol *symbol = &symbols[place];
  if (symbol->id == NO_TOKEN || symbol->next == NO_SYMBOL) return NULL;
  const Merge *merge = slotOf(model, symbol->id, symbols[symbol->next].id);
  return merge->left == NO_TOKEN ? NULL : merge;
}

static void offer(const Model *model, int32_t place, Encoding *encoding) {
  const Merge *merge = mergeAt(model, encoding->symbols.at, place);
  if (merge) enqueue(encoding, (uint64_t)merge->rank << 32 | place);
}

static void mergeAll(const Model *model, Encoding *encoding) {
  Symbol *symbols = encoding->symbols.at;
  for (size_t place = 0; place < encoding->symbols.count; place++) offer(model, place, encoding);
  while (encoding->queue.count > 0) {
    uint64_t pair = dequeue(encoding);
    int32_t rank = pair >> 32, place = pair & UINT32_MAX;
    const Merge *merge = mergeAt(model, symbols, place);
    if (!merge || merge->rank != rank) continue; /* One of the two has been merged since. */
    Symbol *left = &symbols[place], *right = &symbols[left->next];
    left->id = merge->id;
    left->next = right->next;
    right->id = NO_TOKEN;
    if (left->next != NO_SYMBOL) symbols[left->next].previous = place;
    offer(model, left->previous, encoding);
    offer(model, place, encoding);
  }
}

void encodeBpe(const Model *model, Text word, Encoding *encoding) {
  int32_t whole = model->settings.ignoreMerges ? idOf(&model->vocabulary, word) : NO_TOKEN;
  if (whole != NO_TOKEN) {
    emit(encoding, whole);
    return;
  }
  spell(model, word, encoding);
  mergeAll(model, encoding);
  for (size_t place = 0; place < encoding->symbols.count; place++) {
    int32_t id = encoding->symbols.at[place].id;
    if (id != NO_TOKEN) emit(encoding, id);
  }
}
