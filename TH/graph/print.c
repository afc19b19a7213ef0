#include <stdlib.h>

#include "graph/attributes.h"
#include "graph/text.h"
#include "io/file.h"

static void printShape(FILE *file, const THShape *shape, const char *separator) {
  fputc('[', file);
  for (int d = 0; d < shape->dim; d++)
    fprintf(file, "%s%" PRId64, d ? separator : "", shape->size[d]);
  fputc(']', file);
}

/* With the fewest digits that give the same number back. */
static void printDouble(FILE *file, double value) {
  char text[32] = "nan";
  for (int digits = 15; digits <= 17 && value == value; digits++) {
    snprintf(text, sizeof text, "%.*g", digits, value);
    if (strtod(text, NULL) == value) break;
  }
  fputs(text, file);
}

static void printElement(FILE *file, const THFieldType *type, const void *element) {
  switch (type->kind) {
    case TH_FIELD_BOOL: fputs(*(const bool *)element ? "true" : "false", file); break;
    case TH_FIELD_LONG: fprintf(file, "%" PRId64, *(const int64_t *)element); break;
    case TH_FIELD_DOUBLE: printDouble(file, *(const double *)element); break;
    case TH_FIELD_SHAPE: printShape(file, element, ", "); break;
    case TH_FIELD_NAMED: fputs(type->nameOf(*(const int *)element), file); break;
    default: fprintf(file, "%d", *(const int *)element);
  }
}

/* How many elements of a field there are, up to the last that is not zero. */
static int lengthInUse(const THField *field, const char *attrs) {
  size_t bytes = field->type->size * TH_max(field->length, 1);
  while (bytes > 0 && attrs[field->offset + bytes - 1] == 0) bytes--;
  return (int)TH_ceilDiv((int64_t)bytes, (int64_t)field->type->size);
}

/* Arrays of one length belong together, as strides and paddings do, and are cut alike. */
static int lengthShown(const THFields *fields, const THField *field, const char *attrs) {
  int length = 0;
  for (const THField *other = fields->at; other < fields->at + fields->count; other++)
    if (other->length == field->length) length = (int)TH_max(length, lengthInUse(other, attrs));
  return length;
}

static bool goesWithoutSaying(const THField *field, const THCall *c) {
  const void *value = (const char *)c->attrs + field->offset;
  const void *implied = TH_impliedBy(field, c->out[0]);
  if (implied && field->type->kind == TH_FIELD_SHAPE)
    return TH_sameShape(value, implied) || ((const THShape *)value)->dim == 0;
  if (implied) return memcmp(value, implied, field->type->size) == 0;
  return field->type->kind == TH_FIELD_SLOT ||
         (field->type->kind != TH_FIELD_NAMED && lengthInUse(field, c->attrs) == 0);
}

static void printAttributes(FILE *file, const THCall *c) {
  THFields fields = TH_fieldsOf(c->op->attrs);
  int shown = 0;
  for (const THField *field = fields.at; field < fields.at + fields.count; field++) {
    if (goesWithoutSaying(field, c)) continue;
    fprintf(file, "%s%s=%s", shown++ ? ", " : " {", field->name, field->length ? "[" : "");
    int length = field->length ? lengthShown(&fields, field, c->attrs) : 1;
    for (int i = 0; i < length; i++) {
      if (i > 0) fputs(", ", file);
      printElement(file, field->type,
                   (const char *)c->attrs + field->offset + i * field->type->size);
    }
    if (field->length) fputc(']', file);
  }
  if (shown) fputc('}', file);
}

static void printTypes(FILE *file, const THCall *c) {
  for (int i = 0; i < TH_resultCount(c); i++) {
    fprintf(file, "%s%s", i ? ", " : "", TH_dtypeName(c->out[i]->dtype));
    printShape(file, &c->out[i]->shape, "x");
    if (c->out[i]->device != TH_CPU) fprintf(file, "@%d", c->out[i]->device);
  }
}

static void printPlace(FILE *file, const char *place) {
  fputs(" at \"", file);
  for (const uint8_t *c = (const uint8_t *)place; *c; c++) {
    bool plain = *c >= ' ' && *c != 0x7f && *c != '"' && *c != '\\';
    fprintf(file, plain ? "%c" : "\\%02x", *c);
  }
  fputc('"', file);
}

static void printInstruction(FILE *file, const THInstruction *instruction) {
  const THCall *c = &instruction->call;
  int results = TH_resultCount(c), inputs = c->inputCount;
  for (int i = 0; i < results; i++)
    fprintf(file, "%%%d%s", instruction->results[i].id, i < results - 1 ? ", " : " = ");
  fputs(c->op->name, file);
  while (inputs > 0 && !c->in[inputs - 1]) inputs--;
  for (int i = 0; i < inputs; i++) {
    fputs(i ? ", " : " ", file);
    fprintf(file, c->in[i] ? "%%%d" : "_", c->in[i] ? TH_value(c->in[i])->id : 0);
  }
  printAttributes(file, c);
  if (results > 0) fputs(" : ", file);
  printTypes(file, c);
  if (instruction->place) printPlace(file, instruction->place);
  fputc('\n', file);
}

void TH_printBlock(FILE *file, const THBlock *block) {
  locale_t earlier = TH_usePlainLocale();
  for (int i = 0; i < block->count; i++) printInstruction(file, block->at[i]);
  uselocale(earlier);
}

/* In a quoted string of Graphviz, an entity is the one escape that means the same everywhere. */
static void printForDot(FILE *file, const char *text) {
  for (const uint8_t *c = (const uint8_t *)text; *c; c++)
    fprintf(file, *c == '\\' ? "\\\\" : *c < ' ' || strchr("\"&<>", *c) ? "&#%d;" : "%c", *c);
}

void TH_printDot(FILE *file, const THBlock *block) {
  fputs("digraph {\n  node [shape=box, fontname=\"sans-serif\"]\n", file);
  for (int i = 0; i < block->count; i++) {
    const THCall *c = &block->at[i]->call;
    fprintf(file, "  n%d [label=\"%s%s", i, c->op->name, TH_resultCount(c) > 0 ? "\\n" : "");
    printTypes(file, c);
    fputs("\", tooltip=\"", file);
    printForDot(file, block->at[i]->place ? block->at[i]->place : "");
    fputs(c->op->flags & TH_OP_AUXILIARY ? "\", style=rounded]\n" : "\"]\n", file);
    for (int k = 0; k < c->inputCount; k++)
      if (c->in[k]) fprintf(file, "  n%d -> n%d\n", TH_value(c->in[k])->source->position, i);
  }
  fputs("}\n", file);
}

char *TH_blockText(const THBlock *block, void (*print)(FILE *, const THBlock *)) {
  char *text = NULL;
  size_t length;
  FILE *file = open_memstream(&text, &length);
  if (file) print(file, block);
  if (file && !(ferror(file) | fclose(file)) && text) return text;
  free(text);
  return TH_setError(TH_OUT_OF_MEMORY, "not enough memory for the text of a graph"), NULL;
}
