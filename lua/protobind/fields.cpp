// Reads the fields of a message.
#include <google/protobuf/descriptor.h>
#include <google/protobuf/reflection.h>
#include <google/protobuf/unknown_field_set.h>

#include "THProto.h"

using Field = google::protobuf::FieldDescriptor;

static const Field *fieldOf(const THProtoMessage *message, int field) {
  return message->GetDescriptor()->field(field);
}

int THProto_unknownField(const THProtoMessage *message) {
  const auto &unknown = message->GetReflection()->GetUnknownFields(*message);
  for (int i = 0; i < unknown.field_count(); i++) {
    int number = unknown.field(i).number();
    if (!message->GetDescriptor()->IsReservedNumber(number)) return number;
  }
  return 0;
}

bool THProto_describe(const THProtoMessage *message, int field, THProtoField *description) {
  if (field >= message->GetDescriptor()->field_count()) return false;
  const Field *f = fieldOf(message, field);
  auto *factory = message->GetReflection()->GetMessageFactory();
  *description = {f->name().data(), std::string_view(f->cpp_type_name()).data(), f->is_repeated(),
                  f->is_packed(),
                  f->message_type() ? factory->GetPrototype(f->message_type()) : nullptr};
  return true;
}

int THProto_count(const THProtoMessage *message, int field) {
  const Field *f = fieldOf(message, field);
  const auto *reflection = message->GetReflection();
  return f->is_repeated() ? reflection->FieldSize(*message, f) : reflection->HasField(*message, f);
}

#define VALUE(Type, f)                                                                  \
  ((f)->is_repeated() ? message->GetReflection()->GetRepeated##Type(*message, f, index) \
                      : message->GetReflection()->Get##Type(*message, f))

double THProto_number(const THProtoMessage *message, int field, int index) {
  const Field *f = fieldOf(message, field);
  switch (f->cpp_type()) {
    case Field::CPPTYPE_INT32: return VALUE(Int32, f);
    case Field::CPPTYPE_INT64: return VALUE(Int64, f);
    case Field::CPPTYPE_UINT32: return VALUE(UInt32, f);
    case Field::CPPTYPE_UINT64: return VALUE(UInt64, f);
    case Field::CPPTYPE_FLOAT: return VALUE(Float, f);
    case Field::CPPTYPE_DOUBLE: return VALUE(Double, f);
    default: return VALUE(Bool, f);
  }
}

const char *THProto_string(const THProtoMessage *message, int field, int index, size_t *length) {
  const Field *f = fieldOf(message, field);
  const auto *reflection = message->GetReflection();
  thread_local std::string scratch;
  std::string_view text;
  if (f->enum_type()) {
    text = VALUE(Enum, f)->name();
  } else if (f->is_repeated()) {
    text = reflection->GetRepeatedStringReference(*message, f, index, &scratch);
  } else {
    text = reflection->GetStringReference(*message, f, &scratch);
  }
  *length = text.size();
  return text.data();
}

const THProtoMessage *THProto_child(const THProtoMessage *message, int field, int index) {
  const Field *f = fieldOf(message, field);
  return &VALUE(Message, f);
}

template <typename T>
static void copy(const THProtoMessage *message, const Field *f, void *array) {
  auto values = message->GetReflection()->GetRepeatedFieldRef<T>(*message, f);
  for (int i = 0, count = values.size(); i < count; i++) static_cast<T *>(array)[i] = values.Get(i);
}

void THProto_copy(const THProtoMessage *message, int field, void *array) {
  const Field *f = fieldOf(message, field);
  switch (f->cpp_type()) {
    case Field::CPPTYPE_INT32: return copy<int32_t>(message, f, array);
    case Field::CPPTYPE_INT64: return copy<int64_t>(message, f, array);
    case Field::CPPTYPE_FLOAT: return copy<float>(message, f, array);
    default: return copy<double>(message, f, array);
  }
}
