/* libprotobuf's parsers and reflection, for the FFI. Nothing here prints, aborts or throws. */
#ifndef TH_PROTO_H
#define TH_PROTO_H

#ifdef TH_FFI
typedef struct THProtoMessage THProtoMessage;
#else
#include <google/protobuf/message.h>
using THProtoMessage = google::protobuf::Message;
#pragma GCC visibility push(default)
extern "C" {
#endif

typedef struct THProtoSchema THProtoSchema;

/* The text of this header, for ffi.cdef. */
const char *THProto_declarations(void);

/* Why this thread's last call gave NULL or false. */
const char *THProto_error(void);

/* Compiles the text of a .proto file, which may import nothing. */
THProtoSchema *THProto_newSchema(const char *text, size_t length);
void THProto_freeSchema(THProtoSchema *schema);

/* An empty message of the type with this full name. It must be freed before its schema. */
THProtoMessage *THProto_newMessage(THProtoSchema *schema, const char *type);
void THProto_freeMessage(THProtoMessage *message);

/* After a failure, the message holds what was read until then. */
bool THProto_parseText(THProtoMessage *message, const char *text, int length);
bool THProto_parseFile(THProtoMessage *message, const char *path);

/* The number of a field that was read, but is neither declared nor reserved; or 0. */
int THProto_unknownField(const THProtoMessage *message);

typedef struct {
  const char *name;
  const char *type; /* as libprotobuf names C++ types: "int32", "float", "enum", "message"... */
  bool repeated, packed;
  const THProtoMessage *blank; /* of a message field: an empty one, which the schema owns */
} THProtoField;

/* Fields count from 0, in the order of their declarations. False if there is no such field. */
bool THProto_describe(const THProtoMessage *message, int field, THProtoField *description);

/* How many values a field has. */
int THProto_count(const THProtoMessage *message, int field);

/* One value. The index matters only to a repeated field; any other has a default. A bool is a
 * number, and an enum is the string of its name. */
double THProto_number(const THProtoMessage *message, int field, int index);
const char *THProto_string(const THProtoMessage *message, int field, int index, size_t *length);
const THProtoMessage *THProto_child(const THProtoMessage *message, int field, int index);

/* Copies a repeated field of floats, doubles or signed integers to an array of its own type. */
void THProto_copy(const THProtoMessage *message, int field, void *array);

/* These set a field, or add a value to a repeated one. A child belongs to its message. */
bool THProto_putNumber(THProtoMessage *message, int field, double number);
bool THProto_putString(THProtoMessage *message, int field, const char *text, size_t length);
THProtoMessage *THProto_putChild(THProtoMessage *message, int field);

/* The second writes as many bytes as the first has just given, which must be below 2 GiB. */
size_t THProto_encodedSize(const THProtoMessage *message);
void THProto_encode(const THProtoMessage *message, uint8_t *bytes);

#ifndef TH_FFI
}
#pragma GCC visibility pop
#endif
#endif
