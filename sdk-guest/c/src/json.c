// Values out of JSON text, and text into JSON.
#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "json_scan.h"

static bool is_number(const char *start) {
    return start && (*start == '-' || (*start >= '0' && *start <= '9'));
}

// JSON Schema counts `2.0` as an integer, and clients built on protobuf send every number so.
static bool read_integer(const char *start, long long *integer) {
    char *end;
    errno = 0;
    *integer = strtoll(start, &end, 10);
    if (*end != '.' && *end != 'e' && *end != 'E') return errno == 0;
    const double exact_below = 0x1p53;
    double number = strtod(start, NULL);
    if (number <= -exact_below || number >= exact_below) return false;
    *integer = (long long)number;
    return (double)*integer == number;
}

skep_type skep_json_type(const char *json) {
    const char *start = skep_json_start_(json);
    if (!start) return SKEP_INVALID;
    long long integer;
    switch (*start) {
        case 'n': return SKEP_NULL;
        case 't':
        case 'f': return SKEP_BOOLEAN;
        case '"': return SKEP_STRING;
        case '[': return SKEP_ARRAY;
        case '{': return SKEP_OBJECT;
        default: return read_integer(start, &integer) ? SKEP_INTEGER : SKEP_NUMBER;
    }
}

// The start of `json` if it is valid and starts with `first`, or else NULL.
static const char *starting_with(const char *json, char first) {
    const char *start = skep_json_start_(json);
    return start && *start == first ? start : NULL;
}

const char *skep_json_get(const char *json, const char *key) {
    const char *start = starting_with(json, '{');
    if (!start) return NULL;
    // Of two fields with one name the last counts, as it does for the gateway.
    skep_bytes found = {0};
    skep_checkpoint mark = skep_mark();
    for (json_walk walk = skep_json_walk_(start); skep_json_next_(&walk); skep_release(mark)) {
        if (strcmp(skep_json_unquote_(walk.key), key) == 0) found = walk.value;
    }
    return found.data ? skep_copy_(found.data, found.size) : NULL;
}

// An object's keys, or an array's items.
static skep_strings entries(const char *start) {
    if (!start) return (skep_strings){0};
    json_walk all = skep_json_walk_(start);
    while (skep_json_next_(&all)) {}
    const char **items = skep_alloc(all.count, sizeof *items);
    for (json_walk walk = skep_json_walk_(start); skep_json_next_(&walk);) {
        items[walk.count - 1] =
            walk.key ? skep_json_unquote_(walk.key) : skep_copy_(walk.value.data, walk.value.size);
    }
    return (skep_strings){items, all.count};
}

skep_strings skep_json_keys(const char *json) {
    return entries(starting_with(json, '{'));
}

skep_strings skep_json_items(const char *json) {
    return entries(starting_with(json, '['));
}

const char *skep_json_string(const char *json) {
    const char *start = starting_with(json, '"');
    return start ? skep_json_unquote_(start) : NULL;
}

long long skep_json_integer(const char *json) {
    const char *start = skep_json_start_(json);
    long long integer;
    return is_number(start) && read_integer(start, &integer) ? integer : 0;
}

double skep_json_number(const char *json) {
    const char *start = skep_json_start_(json);
    return is_number(start) ? strtod(start, NULL) : 0;
}

bool skep_json_boolean(const char *json) {
    return starting_with(json, 't') != NULL;
}

const char *skep_json_quote(const char *text) {
    if (!text) return "null";
    enum { LONG_ESCAPE = 6 };
    size_t size = sizeof "\"\"";
    for (const char *at = text; *at; at++) {
        size += (unsigned char)*at < ' ' ? LONG_ESCAPE : *at == '"' || *at == '\\' ? 2 : 1;
    }
    char *json = skep_alloc(size, 1), *out = json;
    *out++ = '"';
    for (const char *at = text; *at; at++) {
        if ((unsigned char)*at < ' ') {
            out += snprintf(out, LONG_ESCAPE + 1, "\\u%04x", (unsigned)*at);
            continue;
        }
        if (*at == '"' || *at == '\\') *out++ = '\\';
        *out++ = *at;
    }
    *out = '"';
    return json;
}

const char *skep_json_with_(const char *object, const char *key, const char *value) {
    size_t count = 0;
    const char **fields = skep_alloc(skep_json_keys(object).count + 1, sizeof *fields);
    const char *start = starting_with(object, '{');
    for (json_walk walk = skep_json_walk_(start ? start : "{}"); skep_json_next_(&walk);) {
        if (strcmp(skep_json_unquote_(walk.key), key) == 0) continue;
        fields[count++] = skep_copy_(walk.key, (size_t)(walk.value.data - walk.key) + walk.value.size);
    }
    if (value) fields[count++] = skep_format("%s:%s", skep_json_quote(key), value);
    return skep_format("{%s}", skep_join((skep_strings){fields, count}, ","));
}
