// Schemas, and the parsing of messages.
#include <fcntl.h>
#include <google/protobuf/compiler/importer.h>
#include <google/protobuf/dynamic_message.h>
#include <google/protobuf/io/tokenizer.h>
#include <google/protobuf/io/zero_copy_stream_impl.h>
#include <google/protobuf/text_format.h>
#include <sys/stat.h>

#include <climits>
#include <cstring>

#include "guarded.h"

namespace protobuf = google::protobuf;

// Release 22 renamed the method that takes errors, and changed how text is passed.
#if GOOGLE_PROTOBUF_VERSION >= 4022000
using Text = absl::string_view;
#else
using Text = const std::string &;
#define RecordError AddError
#endif

namespace {

constexpr int MOST_DEPTH = 100; // the binary parser's own limit

// Keeps the first error, which libprotobuf would otherwise print.
struct FirstError : protobuf::io::ErrorCollector, protobuf::compiler::MultiFileErrorCollector {
  std::string message;

  void RecordError(int line, int, Text problem) override {
    if (!message.empty()) return;
    if (line >= 0) message = "line " + std::to_string(line + 1) + ": ";
    message += std::string(problem);
  }
  void RecordError(Text, int line, int column, Text problem) override {
    RecordError(line, column, problem);
  }
};

struct OneFile : protobuf::compiler::SourceTree {
  static constexpr char NAME[] = "schema.proto";
  std::string text;

  protobuf::io::ZeroCopyInputStream *Open(Text name) override {
    return name == NAME ? new protobuf::io::ArrayInputStream(text.data(), text.size()) : nullptr;
  }
};

} // namespace

struct THProtoSchema {
  OneFile source;
  FirstError error;
  protobuf::compiler::Importer importer{&source, &error};
  protobuf::DynamicMessageFactory factory;
};

const char *THProto_declarations(void) {
  return
#include "declarations.inc"
      ;
}

const char *THProto_error(void) { return lastError; }

THProtoSchema *THProto_newSchema(const char *text, size_t length) {
  return guarded([&] {
    auto schema = std::make_unique<THProtoSchema>();
    schema->source.text.assign(text, length);
    if (!schema->importer.Import(OneFile::NAME)) throw std::runtime_error(schema->error.message);
    return schema.release();
  });
}

void THProto_freeSchema(THProtoSchema *schema) { delete schema; }

THProtoMessage *THProto_newMessage(THProtoSchema *schema, const char *type) {
  return guarded([&] {
    const protobuf::Descriptor *descriptor = schema->importer.pool()->FindMessageTypeByName(type);
    if (!descriptor) throw std::runtime_error(std::string("the schema has no message ") + type);
    return schema->factory.GetPrototype(descriptor)->New();
  });
}

void THProto_freeMessage(THProtoMessage *message) { delete message; }

bool THProto_parseText(THProtoMessage *message, const char *text, int length) {
  return guarded([&] {
    FirstError error;
    protobuf::TextFormat::Parser parser;
    parser.RecordErrorsTo(&error);
    parser.SetRecursionLimit(MOST_DEPTH);
    protobuf::io::ArrayInputStream input(text, length);
    if (!parser.Parse(&input, message)) throw std::runtime_error(error.message);
    return true;
  });
}

bool THProto_parseFile(THProtoMessage *message, const char *path) {
  return guarded([&] {
    int descriptor = open(path, O_RDONLY | O_CLOEXEC);
    if (descriptor < 0) throw std::runtime_error(strerror(errno));
    protobuf::io::FileInputStream input(descriptor, 1 << 16);
    input.SetCloseOnDelete(true);
    struct stat status;
    if (fstat(descriptor, &status) == 0 && status.st_size >= INT_MAX)
      throw std::runtime_error("it is larger than protobuf's limit of 2 GiB");
    bool parsed = message->ParsePartialFromZeroCopyStream(&input);
    if (input.GetErrno()) throw std::runtime_error(strerror(input.GetErrno()));
    if (!parsed || !message->IsInitialized())
      throw std::runtime_error("it is damaged, cut short or in another format");
    return true;
  });
}
