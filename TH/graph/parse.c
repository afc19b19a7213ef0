/* Reads what print.c writes. Values may have any names, types that follow from the inputs may be
 * left out, and # begins a comment. */
#include <ctype.h>
#include <math.h>
#include <stdlib.h>

#include "core/table.h"
#include "graph/attributes.h"
#include "graph/formula.h"
#include "graph/structure.h"
#include "graph/text.h"
#include "io/file.h"

static const int64_t UNKNOWN = INT64_MIN;

typedef struct Word {
  const char *text;
  size_t length;
} Word;

typedef struct Binding {
  Word name;
  THTensor *value;
} Binding;

typedef struct Parser {
  const char *at;
  THBlock *block;
  THTensor *const *given; /* the inputs, or NULL */
  THTable bindings;
  int inputs, states, outputs; /* so far */
} Parser;

/* One line, as it is read. */
typedef struct Line {
  Word names[TH_MAX_OUTPUTS];
  THTensor types[TH_MAX_OUTPUTS];
  int nameCount, typeCount, inputRoom;
  THCall call;
  const THFields *fields;
  unsigned given; /* the fields that the line sets */
  char *place;
} Line;

/* ---- Tokens ---- */

static char peek(Parser *p) { return *(p->at += strspn(p->at, " \t")); }

static bool skip(Parser *p, char c) { return peek(p) == c && ++p->at; }

static bool expected(Parser *p, const char *what) {
  int length = peek(p) ? (int)TH_min((int64_t)strcspn(p->at, "\r\n"), 20) : 0;
  return length > 0 ? TH_fail("expected %s at '%.*s'", what, length, p->at)
                    : TH_fail("expected %s at the end of the line", what);
}

static bool expect(Parser *p, char c) {
  return skip(p, c) || expected(p, (char[]){'\'', c, '\'', 0});
}

static Word readWord(Parser *p) {
  Word word = {(peek(p), p->at), 0};
  for (; isalnum((uint8_t)*p->at) || *p->at == '_' || *p->at == '.'; p->at++) word.length++;
  return word;
}

static bool spells(Word word, const char *text) {
  return strncmp(text, word.text, word.length) == 0 && !text[word.length];
}

static bool refuseWord(const char *what, Word word) {
  return TH_fail("there is no %s '%.*s'", what, (int)TH_min((int64_t)word.length, 40), word.text);
}

static const THTensor *readValue(void *parser);

static bool readFormula(Parser *p, double *value) {
  return TH_readFormula(&p->at, readValue, p, value);
}

static bool readWholeFormula(Parser *p, int64_t *value, int64_t limit) {
  double x;
  if (!readFormula(p, &x)) return false;
  if (!(fabs(x) < (double)limit && fabs(x - round(x)) < 1e-6 + 1e-14 * fabs(x)))
    return TH_fail("a formula gives %.15g for these sizes, where a whole number is needed", x);
  return *value = llround(x), true;
}

/* Integers stay clear of the ends of their type, where the arithmetic of checks would wrap. */
static bool readInteger(Parser *p, int64_t *value, int64_t limit) {
  char *end;
  if (peek(p) == '(') return readWholeFormula(p, value, limit);
  if (!isdigit((uint8_t)peek(p)) && *p->at != '-') return expected(p, "a whole number");
  *value = strtoll(p->at, &end, 10);
  if (end == p->at || *value > limit || *value < -limit) return expected(p, "a number in range");
  return p->at = end, true;
}

static bool readDouble(Parser *p, double *value) {
  char *end = NULL;
  if (peek(p) == '(') return readFormula(p, value);
  if (!isspace((uint8_t)peek(p))) *value = strtod(p->at, &end);
  if (!end || end == p->at) return expected(p, "a number");
  return p->at = end, true;
}

static bool readShape(Parser *p, THShape *shape, char separator) {
  if (!expect(p, '[')) return false;
  for (shape->dim = 0; !skip(p, ']'); shape->dim++) {
    if (shape->dim == TH_MAX_DIMS)
      return TH_fail("a tensor can have up to %d dimensions", TH_MAX_DIMS);
    if (shape->dim > 0 && !expect(p, separator)) return false;
    if (separator == 'x' && skip(p, '?'))
      shape->size[shape->dim] = UNKNOWN;
    else if (!readInteger(p, &shape->size[shape->dim], INT64_MAX / 4))
      return false;
  }
  return true;
}

static bool readName(Parser *p, const char *(*nameOf)(int), const char *what, int *value) {
  Word word = readWord(p);
  for (*value = nameOf(-1) ? -1 : 0; nameOf(*value); ++*value)
    if (spells(word, nameOf(*value))) return true;
  return refuseWord(what, word);
}

static bool readDevice(Parser *p, THDevice *device) {
  int64_t number = 0;
  if (!readInteger(p, &number, INT32_MAX)) return false;
  *device = (THDevice)number;
  return (number >= 0 && number < TH_MAX_DEVICES && TH_backend(*device)) ||
         TH_fail("there is no device %" PRId64, number);
}

/* ---- Attributes, types and places ---- */

static bool readElement(Parser *p, const THField *field, void *element) {
  int64_t number = 0;
  switch (field->type->kind) {
    case TH_FIELD_BOOL: {
      Word word = readWord(p);
      *(bool *)element = spells(word, "true");
      return *(bool *)element || spells(word, "false") || refuseWord("truth value", word);
    }
    case TH_FIELD_INT:
      return readInteger(p, &number, INT32_MAX - 1) && (*(int *)element = (int)number, true);
    case TH_FIELD_LONG: return readInteger(p, element, INT64_MAX / 4);
    case TH_FIELD_DOUBLE: return readDouble(p, element);
    case TH_FIELD_SHAPE: return readShape(p, element, ',');
    case TH_FIELD_DEVICE: return readDevice(p, element);
    case TH_FIELD_NAMED: return readName(p, field->type->nameOf, field->name, element);
    default: return TH_fail("%s cannot be set", field->name);
  }
}

static bool readAttribute(Parser *p, Line *line) {
  Word name = readWord(p);
  int index = 0;
  while (index < line->fields->count && !spells(name, line->fields->at[index].name)) index++;
  if (index == line->fields->count) return refuseWord("attribute", name);
  const THField *field = &line->fields->at[index];
  char *value = (char *)line->call.attrs + field->offset;
  line->given |= 1u << index;
  if (!expect(p, '=')) return false;
  if (field->length == 0) return readElement(p, field, value);
  if (!expect(p, '[')) return false;
  for (int i = 0; !skip(p, ']'); i++) {
    if (i == field->length) return TH_fail("%s has up to %d elements", field->name, i);
    if ((i > 0 && !expect(p, ',')) || !readElement(p, field, value + i * field->type->size))
      return false;
  }
  return true;
}

static const char *dtypeName(int dtype) {
  return dtype >= 0 && dtype < TH_DTYPE_COUNT ? TH_dtypeName(dtype) : NULL;
}

static bool readType(Parser *p, Line *line) {
  if (line->typeCount == line->nameCount) return TH_fail("there are more types than results");
  THTensor *type = &line->types[line->typeCount++];
  return readName(p, dtypeName, "type", &type->dtype) && readShape(p, &type->shape, 'x') &&
         (!skip(p, '@') || readDevice(p, &type->device));
}

static bool readPlace(Parser *p, Line *line) {
  if (!spells(readWord(p), "at") || !skip(p, '"')) return expected(p, "a place in quotes");
  char *to = line->place = TH_calloc(strcspn(p->at, "\"\n") + 1, 1);
  for (; to && *p->at && *p->at != '"' && *p->at != '\n'; p->at++) {
    bool escaped = *p->at == '\\' && isxdigit((uint8_t)p->at[1]) && isxdigit((uint8_t)p->at[2]);
    *to++ = (char)(escaped ? strtol((char[]){p->at[1], p->at[2], 0}, NULL, 16) : *p->at);
    if (escaped) p->at += 2;
  }
  return to && expect(p, '"');
}

/* ---- Values ---- */

static uint64_t hashOf(Word name) { return TH_hash(0, name.text, name.length); }

static bool isNamed(const void *binding, const void *name) {
  const Word *a = &((const Binding *)binding)->name, *b = name;
  return a->length == b->length && memcmp(a->text, b->text, a->length) == 0;
}

static bool define(Parser *p, Word name, THTensor *value) {
  if (TH_lookUp(&p->bindings, hashOf(name), isNamed, &name))
    return TH_fail("%%%.*s is defined twice", (int)TH_min((int64_t)name.length, 40), name.text);
  Binding *binding = TH_calloc(1, sizeof *binding);
  if (binding) *binding = (Binding){name, value};
  if (binding && TH_enter(&p->bindings, hashOf(name), binding)) return true;
  return free(binding), false;
}

static bool addInput(Line *line, THTensor *value) {
  THCall *c = &line->call;
  if (!TH_makeRoom(&c->in, sizeof *c->in, c->inputCount, &line->inputRoom)) return false;
  c->in[c->inputCount++] = value;
  return true;
}

static const THTensor *readValue(void *parser) {
  Parser *p = parser;
  if (!expect(p, '%')) return NULL;
  Word name = readWord(p);
  const Binding *binding = TH_lookUp(&p->bindings, hashOf(name), isNamed, &name);
  return binding ? binding->value : (refuseWord("earlier value", name), NULL);
}

static bool readInput(Parser *p, Line *line) {
  if (skip(p, '_')) return addInput(line, NULL);
  THValue *value = TH_value(readValue(p));
  if (value) value->uses++;
  return value && addInput(line, &value->tensor);
}

static bool readResult(Parser *p, Line *line) {
  if (line->nameCount == TH_MAX_OUTPUTS) return TH_fail("there are too many results");
  return expect(p, '%') &&
         ((line->names[line->nameCount++] = readWord(p)).length > 0 || expected(p, "a name"));
}

/* ---- Lines ---- */

static bool readList(Parser *p, Line *line, bool (*readItem)(Parser *, Line *)) {
  while (readItem(p, line))
    if (!skip(p, ',')) return true;
  return false;
}

static bool readCall(Parser *p, Line *line) {
  THCall *c = &line->call;
  Word word = readWord(p);
  char name[64] = "";
  if (word.length < sizeof name) memcpy(name, word.text, word.length);
  int inputs;
  if (!(c->op = TH_findOp(name, &inputs))) return refuseWord("op", word);
  /* A line may leave out the last results, which an op may have gained since it was written. */
  if (line->nameCount > TH_resultCount(c) || (line->nameCount == 0 && TH_resultCount(c) > 0))
    return TH_fail("%s has %d results, not %d", name, TH_resultCount(c), line->nameCount);
  if ((peek(p) == '%' || peek(p) == '_') && !readList(p, line, readInput)) return false;
  if (inputs != TH_VARIADIC && c->inputCount > inputs)
    return TH_fail("%s has %d inputs, not %d", name, inputs, c->inputCount);
  if (inputs == TH_VARIADIC && c->op != &TH_hostOp) inputs = 1;
  while (c->inputCount < inputs)
    if (!addInput(line, NULL)) return false;
  line->fields = TH_fieldsOf(c->op->attrs);
  if (!(c->attrs = TH_calloc(1, c->op->attrs ? c->op->attrs->size : 1))) return false;
  return !skip(p, '{') || (readList(p, line, readAttribute) && expect(p, '}'));
}

/* Sets the fields that follow from the type and from the line's place among the others. */
static bool fillIn(Parser *p, Line *line) {
  const THOp *op = line->call.op;
  for (int i = 0; i < line->fields->count; i++) {
    const THField *field = &line->fields->at[i];
    void *value = (char *)line->call.attrs + field->offset;
    const void *implied = line->given & 1u << i ? NULL : TH_impliedBy(field, line->types);
    if (implied && line->typeCount == 0 && field->type->kind != TH_FIELD_SHAPE)
      return TH_fail("%s needs a type", op->name);
    for (int d = 0; field->type->kind == TH_FIELD_SHAPE && d < line->types->dim; d++)
      if (line->types->size[d] == UNKNOWN) implied = NULL;
    if (implied) memcpy(value, implied, field->type->size);
    if (field->type->kind == TH_FIELD_SLOT)
      *(int *)value = op == &TH_inputOp   ? p->inputs++
                      : op == &TH_stateOp ? p->states++
                                          : p->outputs++;
  }
  return true;
}

static bool resizeInput(Line *line, const THTensor *given) {
  Source *attrs = (Source *)line->call.attrs;
  THTensor wanted = {.dtype = attrs->dtype, .device = attrs->device, .shape = attrs->shape};
  for (int d = 0; d < TH_min(wanted.dim, given->dim); d++)
    if (attrs->least[d] > 0) wanted.size[d] = given->size[d];
  if (!TH_sameShape(&wanted.shape, &given->shape))
    return TH_fail("input %d must be %s, not %s", attrs->slot + TH_INDEX_BASE, TH_describe(&wanted),
                   TH_describe(given));
  attrs->shape = line->types->shape = wanted.shape;
  return true;
}

static bool emit(Parser *p, Line *line) {
  if (p->given && line->call.op == &TH_inputOp &&
      !resizeInput(line, p->given[TH_slotOf(&line->call)]))
    return false;
  p->block->place = line->place;
  TH_reapply(p->block->scope, &line->call);
  p->block->place = NULL;
  for (int i = 0; i < line->nameCount && !TH_failed(); i++) {
    THTensor *value = line->call.out[i], *type = &line->types[i];
    for (int d = 0; d < type->dim; d++)
      if (type->size[d] == UNKNOWN || p->given) type->size[d] = d < value->dim ? value->size[d] : 0;
    if (i < line->typeCount && (type->dtype != value->dtype || type->device != value->device ||
                                !TH_sameShape(&type->shape, &value->shape)))
      return TH_fail("%s gives %s, not %s", line->call.op->name, TH_describe(value),
                     TH_describe(type));
    define(p, line->names[i], value);
  }
  return !TH_failed();
}

static bool endsLine(Parser *p) { return !peek(p) || strchr("#\r\n", *p->at); }

static bool readLine(Parser *p) {
  Line line = {0};
  bool ok = (peek(p) != '%' || (readList(p, &line, readResult) && expect(p, '='))) &&
            readCall(p, &line) && (!skip(p, ':') || readList(p, &line, readType)) &&
            (peek(p) != 'a' || readPlace(p, &line)) &&
            (endsLine(p) || expected(p, "the end of the line")) && fillIn(p, &line) &&
            emit(p, &line);
  if (!ok && p->given && line.place) TH_blame(line.place);
  free(line.call.in);
  free((void *)line.call.attrs);
  free(line.place);
  return ok;
}

THBlock *TH_parseBlock(const char *text, THTensor *const *inputs) {
  static const char BYTE_ORDER_MARK[] = "\xef\xbb\xbf";
  Parser p = {text + (strncmp(text, BYTE_ORDER_MARK, 3) == 0 ? 3 : 0), TH_newBlock(), inputs};
  locale_t earlier = TH_usePlainLocale();
  for (int64_t number = 1; p.block && *p.at; number++) {
    if (!endsLine(&p) && !readLine(&p)) {
      char line[32];
      snprintf(line, sizeof line, "line %" PRId64, number);
      if (!inputs) TH_blame(line);
      break;
    }
    p.at += strcspn(p.at, "\r\n");
    p.at += *p.at == '\r';
    p.at += *p.at == '\n';
  }
  uselocale(earlier);
  TH_clearTable(&p.bindings, free);
  if (!TH_failed() && TH_verify(p.block)) return p.block;
  return TH_freeBlock(p.block), NULL;
}
