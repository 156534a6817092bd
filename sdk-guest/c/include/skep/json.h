// Reads JSON text. Every function takes NULL or broken JSON, so calls can be nested:
//
//     const char *city = skep_json_string(skep_json_get(skep_json_get(body, "address"), "city"));
#ifndef SKEP_JSON_H
#define SKEP_JSON_H

#include <stdbool.h>

#include "memory.h"

typedef enum {
    SKEP_INVALID = -1, // no JSON at all
    SKEP_ANY,          // for a parameter: any JSON value
    SKEP_NULL,
    SKEP_BOOLEAN,
    SKEP_INTEGER, // a whole number that fits a long long
    SKEP_NUMBER,
    SKEP_STRING,
    SKEP_ARRAY,
    SKEP_OBJECT,
} skep_type;

skep_type skep_json_type(const char *json);

// The JSON of an object's field, or NULL.
const char *skep_json_get(const char *json, const char *key);

// The names of an object's fields, and the JSON of an array's items. Empty for anything else.
skep_strings skep_json_keys(const char *json);
skep_strings skep_json_items(const char *json);

// A value of another type gives NULL, 0 or false. In a string, \u0000 becomes U+FFFD.
const char *skep_json_string(const char *json);
long long skep_json_integer(const char *json);
double skep_json_number(const char *json);
bool skep_json_boolean(const char *json);

// Text as a JSON string, with its quotes, to use with skep_format(). NULL gives `null`.
const char *skep_json_quote(const char *text);

#endif
