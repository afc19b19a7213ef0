/* The attributes of any op, field by field, as the text in its THAttrType describes them. */
#pragma once

#include "engine/op.h"

typedef enum THFieldKind {
  TH_FIELD_BOOL,
  TH_FIELD_INT,
  TH_FIELD_LONG,
  TH_FIELD_DOUBLE,
  TH_FIELD_SHAPE,
  TH_FIELD_DEVICE,
  TH_FIELD_SLOT,
  TH_FIELD_ADDRESS,
  TH_FIELD_NAMED /* an int that has a name for each of its values */
} THFieldKind;

typedef struct THFieldType {
  const char *name;
  THFieldKind kind;
  size_t size, alignment;
  const char *(*nameOf)(int value); /* NULL for a value that has none */
  const char *fields;               /* of a struct, which count as those of its container */
} THFieldType;

typedef struct THField {
  char name[24];
  const THFieldType *type;
  size_t offset;
  int length; /* of an array; 0 for a single value */
} THField;

enum { TH_MAX_FIELDS = 16 };

typedef struct THFields {
  int count;
  THField at[TH_MAX_FIELDS];
} THFields;

/* `type` may be NULL. */
const THFields *TH_fieldsOf(const THAttrType *type);

/* Copies all but padding and the unused sizes of shapes to a target that is zeroed, so that equal
 * attributes get equal bytes. */
void TH_copyAttributes(const THAttrType *type, void *target, const void *attrs);

/* For the fields `dtype`, `device` and `shape`, which text omits if they are as in the op's result:
 * that part of x. NULL for any other field. */
const void *TH_impliedBy(const THField *field, const THTensor *x);

/* Whether a field is the empty `shape` that ops on images have only for the sake of their adjoints.
 */
bool TH_isUnusedShape(const THField *field, const THCall *c);

/* Whether a field is that, or has the value that the call's result implies. */
bool TH_isImplied(const THField *field, const THCall *c);
