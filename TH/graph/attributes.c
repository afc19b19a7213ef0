#include "graph/attributes.h"

#include <stdlib.h>

#include "TH/graph.h"
#include "TH/pooling.h"
#include "TH/random.h"
#include "core/fusion.h"

#define NAMES(function, first, ...)                                                 \
  static const char *function(int value) {                                          \
    static const char *const names[] = {__VA_ARGS__};                               \
    int64_t i = (int64_t)value - (first);                                           \
    return i >= 0 && i < (int64_t)(sizeof names / sizeof *names) ? names[i] : NULL; \
  }

NAMES(reductionName, TH_SUM, "sum", "sumOfSquares", "product", "maximum", "minimum")
NAMES(distributionName, TH_UNIFORM, "uniform", "normal", "logNormal", "exponential", "cauchy",
      "bernoulli", "geometric", "integer", "permutation", "categorical", "categoricalDistinct")
NAMES(needName, TH_NEED_CALL, "call", "result", "seed", "backward", "gradient", "outputSeed",
      "inputGradient", "stateGradient", "lateHooks")

static const char *dtypeName(int value) {
  return value >= 0 && value < TH_DTYPE_COUNT ? TH_dtypeName(value) : NULL;
}

static const char *rowName(int value) {
  static const char *const names[] = {
#define TH_ROW(name, ...) #name,
#include "TH/pointwise.def"
  };
  return value == TH_NO_ROW ? "none" : value >= 0 && value < TH_ROW_COUNT ? names[value] : NULL;
}

#define TYPE(name, type, ...) \
  { name, .size = sizeof(type), .alignment = _Alignof(type), __VA_ARGS__ }

static const THFieldType TYPES[] = {
    TYPE("bool", bool, .kind = TH_FIELD_BOOL),
    TYPE("int", int, .kind = TH_FIELD_INT),
    TYPE("int64_t", int64_t, .kind = TH_FIELD_LONG),
    TYPE("double", double, .kind = TH_FIELD_DOUBLE),
    TYPE("THShape", THShape, .kind = TH_FIELD_SHAPE),
    TYPE("THDims", THDims, .kind = TH_FIELD_INT),
    TYPE("THDevice", THDevice, .kind = TH_FIELD_DEVICE),
    TYPE("THSlot", int, .kind = TH_FIELD_SLOT),
    TYPE("THAddress", THAddress, .kind = TH_FIELD_ADDRESS),
    TYPE("THDtype", THDtype, .kind = TH_FIELD_NAMED, .nameOf = dtypeName),
    TYPE("THRow", THRow, .kind = TH_FIELD_NAMED, .nameOf = rowName),
    TYPE("THReduction", THReduction, .kind = TH_FIELD_NAMED, .nameOf = reductionName),
    TYPE("THDistribution", THDistribution, .kind = TH_FIELD_NAMED, .nameOf = distributionName),
    TYPE("THRunNeed", THRunNeed, .kind = TH_FIELD_NAMED, .nameOf = needName),
    TYPE("THConvolution", THConvolution,
         .fields = "int64_t stride[3], padding[3], dilation[3], groups;"),
    TYPE("THPooling", THPooling,
         .fields = "int dims; int64_t size[3], stride[3], padding[3], dilation[3];"
                   "bool ceil, countPadding;"),
};

static const THFieldType *typeNamed(const char *name, size_t length) {
  for (size_t i = 0; i < sizeof TYPES / sizeof *TYPES; i++)
    if (strncmp(TYPES[i].name, name, length) == 0 && !TYPES[i].name[length]) return &TYPES[i];
  return NULL;
}

/* Lays out the declarations in `text` from `offset`, as the compiler does. Returns where they end,
 * or SIZE_MAX if it does not understand them. */
static size_t layOut(THFields *fields, const char *text, size_t offset) {
  const THFieldType *type = NULL;
  while (*(text += strspn(text, " ,"))) {
    size_t length = strcspn(text, " ,;[");
    if (*text == ';' || !type) {
      type = *text == ';' ? NULL : typeNamed(text, length);
      if (*text != ';' && !type) return SIZE_MAX;
      text += TH_max((int64_t)length, 1);
      continue;
    }
    THField field = {.type = type, .offset = (offset + type->alignment - 1) & -type->alignment};
    if (length >= sizeof field.name || fields->count == TH_MAX_FIELDS) return SIZE_MAX;
    memcpy(field.name, text, length);
    if (*(text += length) == '[') {
      field.length = text[1] == 'T' ? TH_MAX_DIMS : (int)strtol(text + 1, NULL, 10);
      text += strcspn(text, "]") + 1;
    }
    if (!type->fields) fields->at[fields->count++] = field;
    if (type->fields && layOut(fields, type->fields, field.offset) == SIZE_MAX) return SIZE_MAX;
    offset = field.offset + type->size * TH_max(field.length, 1);
  }
  return offset;
}

/* The types that have been laid out, by any thread. */
typedef struct Known {
  const THAttrType *type;
  const struct Known *next;
  THFields fields;
} Known;

static const Known *known;

const THFields *TH_fieldsOf(const THAttrType *type) {
  static const THFields NONE;
  if (!type) return &NONE;
  const Known *first = __atomic_load_n(&known, __ATOMIC_ACQUIRE);
  for (const Known *each = first; each; each = each->next)
    if (each->type == type) return &each->fields;
  Known *added = TH_calloc(1, sizeof *added);
  size_t end = added ? layOut(&added->fields, type->fields, 0) : 0;
  if (!added) return &NONE;
  if (end > type->size || end + sizeof(int64_t) <= type->size) {
    TH_setError(TH_INVALID, "a graph cannot hold the attributes '%s'", type->fields);
    return free(added), &NONE;
  }
  added->type = type;
  added->next = first;
  while (!__atomic_compare_exchange_n(&known, &added->next, added, true, __ATOMIC_RELEASE,
                                      __ATOMIC_ACQUIRE)) {
  }
  return &added->fields;
}

void TH_copyAttributes(const THAttrType *type, void *target, const void *attrs) {
  const THFields *fields = TH_fieldsOf(type);
  for (const THField *field = fields->at; field < fields->at + fields->count; field++) {
    void *to = (char *)target + field->offset;
    const void *from = (const char *)attrs + field->offset;
    if (field->type->kind == TH_FIELD_SHAPE) {
      const THShape *shape = from;
      ((THShape *)to)->dim = shape->dim;
      for (int d = 0; d < TH_min(shape->dim, TH_MAX_DIMS); d++)
        ((THShape *)to)->size[d] = shape->size[d];
    } else if (field->type->kind == TH_FIELD_ADDRESS && *(const THAddress *)from != 0) {
      TH_setError(TH_INVALID, "a graph cannot have a %s of its own", field->name);
    } else {
      memcpy(to, from, field->type->size * TH_max(field->length, 1));
    }
  }
}

const void *TH_impliedBy(const THField *field, const THTensor *x) {
  if (!x) return NULL;
  if (strcmp(field->name, "dtype") == 0) return &x->dtype;
  if (strcmp(field->name, "device") == 0) return &x->device;
  return strcmp(field->name, "shape") == 0 ? &x->shape : NULL;
}

bool TH_isUnusedShape(const THField *field, const THCall *c) {
  return field->type->kind == TH_FIELD_SHAPE && (c->op->flags & TH_OP_IMAGES) &&
         ((const THShape *)((const char *)c->attrs + field->offset))->dim == 0;
}

bool TH_isImplied(const THField *field, const THCall *c) {
  const void *implied = TH_impliedBy(field, c->out[0]),
             *value = (const char *)c->attrs + field->offset;
  if (implied && field->type->kind == TH_FIELD_SHAPE)
    return TH_sameShape(value, implied) || TH_isUnusedShape(field, c);
  return implied && memcmp(value, implied, field->type->size) == 0;
}
