// Fills a message, and encodes it.
#include <google/protobuf/descriptor.h>

#include <cmath>
#include <limits>

#include "guarded.h"

using Field = google::protobuf::FieldDescriptor;

#define PUT(Type, f, value)                                                    \
  ((f)->is_repeated() ? message->GetReflection()->Add##Type(message, f, value) \
                      : message->GetReflection()->Set##Type(message, f, value))

template <typename T>
static T whole(const Field *f, double number) {
  using Limits = std::numeric_limits<T>;
  if (number == std::floor(number) && number >= static_cast<double>(Limits::min()) &&
      number < std::ldexp(1, Limits::digits))
    return static_cast<T>(number);
  throw std::runtime_error(std::string(f->name()) + " cannot be " + std::to_string(number));
}

bool THProto_putNumber(THProtoMessage *message, int field, double number) {
  const Field *f = message->GetDescriptor()->field(field);
  return guarded([&] {
    switch (f->cpp_type()) {
      case Field::CPPTYPE_INT32: PUT(Int32, f, whole<int32_t>(f, number)); break;
      case Field::CPPTYPE_INT64: PUT(Int64, f, whole<int64_t>(f, number)); break;
      case Field::CPPTYPE_UINT32: PUT(UInt32, f, whole<uint32_t>(f, number)); break;
      case Field::CPPTYPE_UINT64: PUT(UInt64, f, whole<uint64_t>(f, number)); break;
      case Field::CPPTYPE_FLOAT: PUT(Float, f, static_cast<float>(number)); break;
      case Field::CPPTYPE_DOUBLE: PUT(Double, f, number); break;
      default: PUT(Bool, f, number != 0);
    }
    return true;
  });
}

bool THProto_putString(THProtoMessage *message, int field, const char *text, size_t length) {
  const Field *f = message->GetDescriptor()->field(field);
  return guarded([&] {
    std::string value(text, length);
    if (!f->enum_type()) return PUT(String, f, std::move(value)), true;
    const auto *named = f->enum_type()->FindValueByName(value);
    if (!named) throw std::runtime_error(std::string(f->name()) + " cannot be " + value);
    return PUT(Enum, f, named), true;
  });
}

THProtoMessage *THProto_putChild(THProtoMessage *message, int field) {
  const Field *f = message->GetDescriptor()->field(field);
  const auto *reflection = message->GetReflection();
  return guarded([&] {
    return f->is_repeated() ? reflection->AddMessage(message, f)
                            : reflection->MutableMessage(message, f);
  });
}

size_t THProto_encodedSize(const THProtoMessage *message) { return message->ByteSizeLong(); }

void THProto_encode(const THProtoMessage *message, uint8_t *bytes) {
  message->SerializeWithCachedSizesToArray(bytes);
}
