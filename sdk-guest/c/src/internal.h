// What the SDK's files share. A name that ends in `_` is no part of the API.
#ifndef SKEP_INTERNAL_H
#define SKEP_INTERNAL_H

#include <stdarg.h>

#include "skep.h"

// U+FFFD, which stands for whatever can't be text.
#define REPLACEMENT "\xEF\xBF\xBD"

// Sets `text` to the formatted arguments, in a function whose last named parameter is `format`.
#define FORMAT_INTO(text) \
    do { \
        va_list arguments; \
        va_start(arguments, format); \
        (text) = skep_vformat_(format, arguments); \
        va_end(arguments); \
    } while (0)

// Releases all of the turn's memory.
void skep_reset_(void);

char *skep_vformat_(const char *format, va_list arguments) __attribute__((format(printf, 1, 0)));

// A copy with a NUL after it.
char *skep_copy_(const char *data, size_t size);

// `text` itself if it is UTF-8, or else a copy with the bad bytes replaced.
skep_bytes skep_as_utf8_(skep_bytes text);

// `object` with one field set, or removed if `value` is NULL. What is no object counts as `{}`.
const char *skep_json_with_(const char *object, const char *key, const char *value);

// What the card has in `extra`, or NULL.
const char *skep_card_extra_(const skep_agent *agent);
const char *skep_skill_extra_(const skep_skill *skill);

bool skep_is_template_(const skep_resource *resource);

// What is wrong with a resource's URI, or NULL.
const char *skep_check_uri_(const char *uri);

// These answer `resources/read` and `prompts/get`.
skep_outcome skep_read_resource_(skep_resources resources, skep_task task);
skep_outcome skep_get_prompt_(skep_prompts prompts, skep_task task);

const char *skep_input_schema_(const skep_skill *skill);

// The parts as a JSON object of arguments, or NULL if they are no way to call this skill.
const char *skep_read_args_(skep_params params, skep_parts parts);

// What is wrong with the arguments, or NULL.
const char *skep_check_args_(skep_params params, const char *args);

// What is wrong with the agent's definition, or NULL.
const char *skep_check_agent_(const skep_agent *agent);

// Fills in the fields of `task` that follow from the others, and runs the function that it is for.
skep_outcome skep_dispatch_(const skep_agent *agent, skep_task task);

#endif
