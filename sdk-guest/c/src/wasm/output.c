// The `output` interface. Each call gives back the memory that it used, since it is often in a loop.
#include "abi.h"

IMPORT("output", "status") void skep_import_status_(SLICE);
IMPORT("output", "chunk") void skep_import_chunk_(PART);
IMPORT("output", "artifact") void skep_import_artifact_(SLICE, SLICE);
IMPORT("output", "detail") void skep_import_detail_(SLICE);
IMPORT("output", "log") void skep_import_log_(uint8_t, SLICE);

void skep_status(const char *format, ...) {
    skep_checkpoint mark = skep_mark();
    const char *text;
    FORMAT_INTO(text);
    abi_slice lowered = skep_lower_string_(text);
    skep_import_status_(FLAT_SLICE(lowered));
    skep_release(mark);
}

void skep_chunk(const char *format, ...) {
    skep_checkpoint mark = skep_mark();
    const char *text;
    FORMAT_INTO(text);
    skep_chunk_part(skep_text_part(text));
    skep_release(mark);
}

void skep_chunk_part(skep_part part) {
    skep_checkpoint mark = skep_mark();
    abi_part lowered = skep_lower_part_(part);
    skep_import_chunk_(FLAT_PART(lowered));
    skep_release(mark);
}

void skep_artifact(const char *name, skep_parts parts) {
    skep_checkpoint mark = skep_mark();
    abi_slice lowered_name = skep_lower_string_(name), lowered_parts = skep_lower_parts_(parts);
    skep_import_artifact_(FLAT_SLICE(lowered_name), FLAT_SLICE(lowered_parts));
    skep_release(mark);
}

void skep_detail(const char *json) {
    skep_checkpoint mark = skep_mark();
    abi_slice lowered = skep_lower_string_(json);
    skep_import_detail_(FLAT_SLICE(lowered));
    skep_release(mark);
}

void skep_log(skep_log_level level, const char *format, ...) {
    skep_checkpoint mark = skep_mark();
    const char *text;
    FORMAT_INTO(text);
    abi_slice lowered = skep_lower_string_(text);
    skep_import_log_((uint8_t)level, FLAT_SLICE(lowered));
    skep_release(mark);
}
