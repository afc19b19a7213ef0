/* The orientation in EXIF data, through libexif, which leaves out whatever it cannot parse. */
#include <libexif/exif-data.h>
#include <stdlib.h>

#include "image/extras/extras.h"

static int orientationIn(ExifData *tags) {
  const ExifEntry *entry = exif_content_get_entry(tags->ifd[EXIF_IFD_0], EXIF_TAG_ORIENTATION);
  if (!entry || !entry->data || entry->components < 1) return 0;
  ExifByteOrder order = exif_data_get_byte_order(tags);
  /* The standard asks for a short, but some phones write a long. */
  switch (entry->format) {
    case EXIF_FORMAT_SHORT:
    case EXIF_FORMAT_SSHORT: return exif_get_short(entry->data, order);
    case EXIF_FORMAT_LONG:
    case EXIF_FORMAT_SLONG: return exif_get_slong(entry->data, order);
    default: return 0;
  }
}

int THExtra_exifOrientation(const uint8_t *exif, int64_t size) {
  /* libexif wants the prefix, and looks no further than a JPEG's segment could reach. */
  enum { PREFIX = 6, REACH = 1 << 16 };
  if (THCodec_hasExifPrefix(exif, size)) exif += PREFIX, size -= PREFIX;
  size = TH_min(size, REACH);
  uint8_t *prefixed = malloc(PREFIX + size);
  ExifData *tags = exif_data_new();
  int orientation = 0;
  if (prefixed && tags) {
    memcpy(prefixed, "Exif\0", PREFIX);
    memcpy(prefixed + PREFIX, exif, size);
    exif_data_unset_option(tags, EXIF_DATA_OPTION_FOLLOW_SPECIFICATION); /* by adding tags */
    exif_data_load_data(tags, prefixed, PREFIX + size);
    orientation = orientationIn(tags);
  } else {
    THExtra_failForMemory();
  }
  exif_data_unref(tags);
  free(prefixed);
  return orientation;
}
