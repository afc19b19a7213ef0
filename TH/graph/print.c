#include <stdlib.h>

#include "graph/attributes.h"
#include "graph/structure.h"
#include "graph/text.h"
#include "io/file.h"

/* With the fewest digits that give the same number back. */
static void printDouble(FILE *file, double value) {
  char text[32] = "nan";
  for (int digits = 15; digits <= 17 && value == value; digits++) {
    snprintf(text, sizeof text, "%.*g", digits, value);
    if (strtod(text, NULL) == value) break;
  }
  fputs(text, file);
}

static const char *formulaAt(const THInstruction *instruction, const void *number) {
  for (const THFormula *formula = instruction->formulas; formula; formula = formula->next)
    if ((const char *)instruction->call.attrs + formula->offset == number) return formula->text;
  return NULL;
}

static void printInteger(FILE *file, const THInstruction *instruction, const int64_t *number) {
  if (formulaAt(instruction, number))
    fputs(formulaAt(instruction, number), file);
  else
    fprintf(file, "%" PRId64, *number);
}

static void printShape(FILE *file, const THInstruction *instruction, const THShape *shape) {
  fputc('[', file);
  for (int d = 0; d < shape->dim; d++) {
    if (d > 0) fputs(", ", file);
    printInteger(file, instruction, &shape->size[d]);
  }
  fputc(']', file);
}

static void printElement(FILE *file, const THInstruction *instruction, const THFieldType *type,
                         const void *element) {
  switch (type->kind) {
    case TH_FIELD_BOOL: fputs(*(const bool *)element ? "true" : "false", file); break;
    case TH_FIELD_LONG: printInteger(file, instruction, element); break;
    case TH_FIELD_DOUBLE:
      if (formulaAt(instruction, element))
        fputs(formulaAt(instruction, element), file);
      else
        printDouble(file, *(const double *)element);
      break;
    case TH_FIELD_SHAPE: printShape(file, instruction, element); break;
    case TH_FIELD_NAMED: fputs(type->nameOf(*(const int *)element), file); break;
    default: fprintf(file, "%d", *(const int *)element);
  }
}

/* How many bytes of a field there are, up to the last that has a formula. */
static size_t bytesWithFormulas(const THField *field, const THInstruction *instruction) {
  size_t bytes = 0, room = field->type->size * TH_max(field->length, 1);
  for (const THFormula *formula = instruction->formulas; formula; formula = formula->next)
    if (formula->offset >= field->offset + bytes && formula->offset < field->offset + room)
      bytes = formula->offset - field->offset + 1;
  return bytes;
}

/* How many elements of a field there are, up to the last that is not always zero. */
static int lengthInUse(const THField *field, const THInstruction *instruction) {
  const char *value = (const char *)instruction->call.attrs + field->offset;
  size_t bytes = field->type->size * TH_max(field->length, 1);
  for (size_t least = bytesWithFormulas(field, instruction);
       bytes > least && value[bytes - 1] == 0;)
    bytes--;
  return (int)TH_ceilDiv((int64_t)bytes, (int64_t)field->type->size);
}

/* Arrays of one length belong together, as strides and paddings do, and are cut alike. */
static int lengthShown(const THFields *fields, const THField *field,
                       const THInstruction *instruction) {
  int length = 0;
  for (const THField *other = fields->at; other < fields->at + fields->count; other++)
    if (other->length == field->length)
      length = (int)TH_max(length, lengthInUse(other, instruction));
  return length;
}

/* The type of an input has the sizes of an example, and any other only those that never change. */
static THDims unknownSizes(const THValue *value) {
  return value->source->call.op == &TH_inputOp ? 0 : value->varies;
}

static bool goesWithoutSaying(const THField *field, const THInstruction *instruction) {
  const THCall *c = &instruction->call;
  if (bytesWithFormulas(field, instruction) > 0) return false;
  if (field->type->kind == TH_FIELD_SHAPE && c->out[0] && unknownSizes(instruction->results))
    return TH_isUnusedShape(field, c);
  if (TH_impliedBy(field, c->out[0])) return TH_isImplied(field, c);
  return field->type->kind == TH_FIELD_SLOT ||
         (field->type->kind != TH_FIELD_NAMED && lengthInUse(field, instruction) == 0);
}

static void printAttributes(FILE *file, const THInstruction *instruction) {
  const THFields *fields = TH_fieldsOf(instruction->call.op->attrs);
  int shown = 0;
  for (const THField *field = fields->at; field < fields->at + fields->count; field++) {
    if (goesWithoutSaying(field, instruction)) continue;
    fprintf(file, "%s%s=%s", shown++ ? ", " : " {", field->name, field->length ? "[" : "");
    int length = field->length ? lengthShown(fields, field, instruction) : 1;
    for (int i = 0; i < length; i++) {
      if (i > 0) fputs(", ", file);
      printElement(file, instruction, field->type,
                   (const char *)instruction->call.attrs + field->offset + i * field->type->size);
    }
    if (field->length) fputc(']', file);
  }
  if (shown) fputc('}', file);
}

static void printType(FILE *file, const THTensor *x) {
  fprintf(file, "%s[", TH_dtypeName(x->dtype));
  for (int d = 0; d < x->dim; d++) {
    if (d > 0) fputc('x', file);
    if (unknownSizes(TH_value(x)) >> d & 1)
      fputc('?', file);
    else
      fprintf(file, "%" PRId64, x->size[d]);
  }
  fputc(']', file);
  if (x->device != TH_CPU) fprintf(file, "@%d", x->device);
}

static void printTypes(FILE *file, const THCall *c) {
  for (int i = 0; i < TH_resultCount(c); i++) {
    if (i > 0) fputs(", ", file);
    printType(file, c->out[i]);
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
  printAttributes(file, instruction);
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
