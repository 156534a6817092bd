// The pieces of a message or of a result.
#ifndef SKEP_PART_H
#define SKEP_PART_H

#include "memory.h"

typedef enum { SKEP_PART_TEXT, SKEP_PART_DATA, SKEP_PART_BYTES, SKEP_PART_URL } skep_part_kind;

typedef struct {
    skep_part_kind kind;
    skep_bytes content;     // the text, the JSON, the bytes or the URL
    const char *media_type; // this and the rest may be NULL
    const char *name;       // a file name
    const char *extra;      // a JSON object: the part's metadata
} skep_part;

typedef struct {
    const skep_part *items;
    size_t count;
} skep_parts;

// A list to pass to a function: `SKEP_PARTS(skep_text_part("hi"))`.
#define SKEP_PARTS(...) ((skep_parts)SKEP_LIST_(skep_part, __VA_ARGS__))

// These point to their argument, and don't copy it.
skep_part skep_text_part(const char *text);
skep_part skep_data_part(const char *json);
skep_part skep_bytes_part(const void *data, size_t size);
skep_part skep_url_part(const char *url);

// `part` as a message of a prompt that is the assistant's, not the user's.
skep_part skep_assistant_part(skep_part part);

// The text parts, joined.
const char *skep_parts_text(skep_parts parts);

// The JSON of the first data part, or NULL.
const char *skep_parts_data(skep_parts parts);

#endif
