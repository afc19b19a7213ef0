#include <libdeflate.h>
#include <stdlib.h>
#include <unistd.h>
#include <zip.h>

#include "THZip.h"

struct THZip {
  THFile *file;
  int64_t size, position; /* of the file, as libzip sees it; Lua reads it too, in between */
  zip_t *archive;
  zip_error_t error;
  zip_file_t *member; /* the one that is being read */
  int64_t index, offset, memberSize;
};

const char *THZip_declarations(void) {
  return
#include "declarations.inc"
      ;
}

THZip *THZip_new(THFile *file) {
  THZip *zip = calloc(1, sizeof *zip);
  if (!zip) return NULL;
  zip->file = file;
  zip_error_init(&zip->error);
  return zip;
}

static void closeMember(THZip *zip) {
  if (zip->member) zip_fclose(zip->member);
  zip->member = NULL;
}

void THZip_free(THZip *zip) {
  closeMember(zip);
  if (zip->archive) zip_discard(zip->archive);
  zip_error_fini(&zip->error);
  free(zip);
}

const char *THZip_error(THZip *zip) { return zip_error_strerror(&zip->error); }

static bool fail(THZip *zip, int code) {
  zip_error_set(&zip->error, code, 0);
  return false;
}

static bool failInArchive(THZip *zip) {
  return fail(zip, zip_error_code_zip(zip_get_error(zip->archive)));
}

/* ---- The file, as a source of libzip's ---- */

static bool reachPosition(THZip *zip) {
  return zip->file->position == zip->position || TH_seekFile(zip->file, zip->position) ||
         fail(zip, ZIP_ER_SEEK);
}

static zip_int64_t readFile(THZip *zip, void *data, zip_uint64_t wanted) {
  if (!reachPosition(zip)) return -1;
  int count = TH_readBytes(zip->file, data, wanted < 1 << 30 ? (int)wanted : 1 << 30, -1);
  zip->position += count;
  return count;
}

static zip_int64_t writeFile(THZip *zip, const void *data, int64_t count) {
  if (!reachPosition(zip)) return -1;
  if (!TH_writeBytes(zip->file, data, count)) return fail(zip, ZIP_ER_WRITE), -1;
  zip->position += count;
  if (zip->size < zip->position) zip->size = zip->position;
  return count;
}

static zip_int64_t serve(void *context, void *data, zip_uint64_t length, zip_source_cmd_t command) {
  THZip *zip = context;
  switch (command) {
    case ZIP_SOURCE_SUPPORTS: return ZIP_SOURCE_SUPPORTS_WRITABLE;
    case ZIP_SOURCE_READ: return readFile(zip, data, length);
    case ZIP_SOURCE_WRITE: return writeFile(zip, data, (int64_t)length);
    case ZIP_SOURCE_TELL:
    case ZIP_SOURCE_TELL_WRITE: return zip->position;
    case ZIP_SOURCE_ERROR: return zip_error_to_data(&zip->error, data, length);
    case ZIP_SOURCE_SEEK:
    case ZIP_SOURCE_SEEK_WRITE: {
      zip_int64_t position =
          zip_source_seek_compute_offset(zip->position, zip->size, data, length, &zip->error);
      if (position < 0) return fail(zip, ZIP_ER_INCONS), -1;
      zip->position = position;
      return 0;
    }
    case ZIP_SOURCE_STAT: {
      zip_stat_t *facts = data;
      zip_stat_init(facts);
      facts->size = zip->size;
      facts->valid = ZIP_STAT_SIZE;
      return sizeof *facts;
    }
    default: return 0; /* Opening, committing and closing are for the file's owner. */
  }
}

static bool openArchive(THZip *zip, int flags) {
  zip_source_t *source = zip_source_function_create(serve, zip, &zip->error);
  zip->archive = source ? zip_open_from_source(source, flags, &zip->error) : NULL;
  if (!zip->archive) zip_source_free(source);
  return zip->archive != NULL;
}

/* ---- Reading ---- */

double THZip_open(THZip *zip, int64_t size) {
  zip->size = size;
  return openArchive(zip, ZIP_RDONLY) ? (double)zip_get_num_entries(zip->archive, 0) : -1;
}

bool THZip_describe(THZip *zip, int64_t index, THZipMember *member) {
  zip_stat_t facts;
  if (zip_stat_index(zip->archive, index, ZIP_FL_ENC_RAW, &facts) != 0) return failInArchive(zip);
  *member = (THZipMember){.name = facts.name,
                          .size = (double)facts.size,
                          .packedSize = (double)facts.comp_size,
                          .checksum = facts.crc,
                          .method = facts.comp_method,
                          .isEncrypted = facts.encryption_method != ZIP_EM_NONE};
  return true;
}

static bool openMember(THZip *zip, int64_t index) {
  THZipMember member;
  closeMember(zip);
  if (!THZip_describe(zip, index, &member)) return false;
  zip->member = zip_fopen_index(zip->archive, index, 0);
  zip->index = index, zip->offset = 0, zip->memberSize = (int64_t)member.size;
  return zip->member || failInArchive(zip);
}

/* Asks the open member for `count` bytes, of which it must have `expected`. */
static bool take(THZip *zip, void *data, int64_t count, int64_t expected) {
  zip_int64_t taken = zip_fread(zip->member, data, count);
  if (taken == expected) return zip->offset += taken, true;
  fail(zip, taken >= 0 ? ZIP_ER_INCONS : zip_error_code_zip(zip_file_get_error(zip->member)));
  closeMember(zip);
  return false;
}

/* libzip does not tell, but it shows where it reads the first byte from. */
double THZip_locate(THZip *zip, int64_t index) {
  return openMember(zip, index) && take(zip, &(char){0}, 1, 1) ? (double)(zip->position - 1) : -1;
}

bool THZip_read(THZip *zip, int64_t index, int64_t offset, void *data, int64_t count) {
  if (offset == 0 && !openMember(zip, index)) return false;
  if (!zip->member || zip->index != index || zip->offset != offset) return fail(zip, ZIP_ER_INVAL);
  return take(zip, data, count, count) &&
         (zip->offset < zip->memberSize || take(zip, &(char){0}, 1, 0));
}

/* Several times as fast as zlib's, which takes about as long as reading the bytes does. */
uint32_t THZip_checksum(uint32_t checksum, const void *data, size_t count) {
  return libdeflate_crc32(checksum, data, count);
}

double THZip_memory(void) {
  return (double)sysconf(_SC_PHYS_PAGES) * (double)sysconf(_SC_PAGESIZE);
}

/* ---- Writing ---- */

bool THZip_create(THZip *zip) { return openArchive(zip, ZIP_TRUNCATE); }

/* zlib's usual effort, and the first day of 1980, so that the same members make the same file. */
enum { EFFORT = 6, FIRST_DAY = 1 << 5 | 1 };

bool THZip_add(THZip *zip, const char *name, const void *head, size_t headSize, const void *body,
               size_t bodySize, bool deflates) {
  zip_buffer_fragment_t parts[] = {{(zip_uint8_t *)head, headSize},
                                   {(zip_uint8_t *)body, bodySize}};
  zip_source_t *source = zip_source_buffer_fragment(zip->archive, parts, bodySize > 0 ? 2 : 1, 0);
  zip_int64_t index = source ? zip_file_add(zip->archive, name, source, ZIP_FL_ENC_UTF_8) : -1;
  if (index < 0) return zip_source_free(source), failInArchive(zip);
  int method = deflates ? ZIP_CM_DEFLATE : ZIP_CM_STORE;
  return (zip_set_file_compression(zip->archive, index, method, deflates ? EFFORT : 0) == 0 &&
          zip_file_set_dostime(zip->archive, index, 0, FIRST_DAY, 0) == 0) ||
         failInArchive(zip);
}

bool THZip_finish(THZip *zip) {
  static const char EMPTY[22] = "PK\5\6"; /* libzip writes nothing for an archive of no members */
  if (zip_get_num_entries(zip->archive, 0) == 0) return writeFile(zip, EMPTY, sizeof EMPTY) >= 0;
  if (zip_close(zip->archive) != 0) return failInArchive(zip);
  zip->archive = NULL;
  return true;
}
