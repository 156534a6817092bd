// Finds where JSON values start and end, and checks them on the way.
#ifndef SKEP_JSON_SCAN_H
#define SKEP_JSON_SCAN_H

#include "internal.h"

// A walk over the entries of an array or an object.
typedef struct {
    const char *rest; // NULL once the walk has met broken JSON
    char closer;
    int depth;
    size_t count;    // of the entries so far
    const char *key; // the entry's opening quote, in an object
    skep_bytes value;
} json_walk;

// The first character of the one value in `json`, or NULL if `json` is anything else.
const char *skep_json_start_(const char *json);

// `opener` points to a `[` or a `{`.
json_walk skep_json_walk_(const char *opener);

// Moves to the next entry. At the end, `rest` is just past the closing bracket.
bool skep_json_next_(json_walk *walk);

// The text of the valid JSON string that starts at `quote`.
const char *skep_json_unquote_(const char *quote);

#endif
