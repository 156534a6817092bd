// What MCP clients read by its URI.
#include <ctype.h>
#include <stdlib.h>
#include <string.h>

#include "internal.h"

bool skep_is_template_(const skep_resource *resource) {
    return strchr(resource->uri, '{') != NULL;
}

const char *skep_check_uri_(const char *uri) {
    if (strcspn(uri, ":") >= strcspn(uri, "{"))
        return skep_format("the URI `%s` must start with a scheme, as in `notes://today`", uri);
    for (const char *at = strpbrk(uri, "{}"); at; at = strpbrk(at + 1, "{}")) {
        bool opens = *at == '{';
        const char *name = at + (at[1] == '+' ? 2 : 1);
        for (at = name; isalnum((unsigned char)*at) || *at == '_';) at++;
        if (!opens || at == name || *at != '}') {
            return skep_format("the variables of `%s` must be written `{name}`, or `{+name}` for one that "
                               "may hold `/`",
                               uri);
        }
    }
    return NULL;
}

static const char *decode(const char *text, size_t size) {
    char *decoded = skep_alloc(size + 1, 1), *out = decoded;
    for (size_t i = 0; i < size; i++) {
        bool is_escape = text[i] == '%' && i + 2 < size && isxdigit((unsigned char)text[i + 1]) &&
                         isxdigit((unsigned char)text[i + 2]);
        if (!is_escape) {
            *out++ = text[i];
            continue;
        }
        long byte = strtol((char[]){text[i + 1], text[i + 2], 0}, NULL, 16);
        // A NUL would cut the value short, so it becomes a byte that is replaced below.
        *out++ = (char)(byte ? byte : 0xFF);
        i += 2;
    }
    skep_bytes valid = skep_as_utf8_(skep_bytes_of(decoded));
    return skep_copy_(valid.data, valid.size);
}

// The variables as a JSON object, or NULL if the URI doesn't fit. Each takes as much as it can.
static const char *variables(const char *pattern, const char *uri) {
    size_t literal = strcspn(pattern, "{");
    if (strncmp(pattern, uri, literal) != 0) return NULL;
    pattern += literal;
    uri += literal;
    if (!*pattern) return *uri ? NULL : "{}";

    bool is_path = pattern[1] == '+';
    const char *name = pattern + (is_path ? 2 : 1);
    size_t name_size = strcspn(name, "}");
    for (size_t size = strcspn(uri, is_path ? "" : "/?#"); size > 0; size--) {
        const char *later = variables(name + name_size + 1, uri + size);
        if (later)
            return skep_json_with_(later, skep_copy_(name, name_size), skep_json_quote(decode(uri, size)));
    }
    return NULL;
}

static skep_outcome run(const skep_resource *resource, const skep_task *task) {
    skep_outcome outcome = resource->run(task);
    if (outcome.kind != SKEP_COMPLETED) return outcome;
    skep_part *parts = skep_alloc(outcome.parts.count, sizeof *parts);
    for (size_t i = 0; i < outcome.parts.count; i++) {
        parts[i] = outcome.parts.items[i];
        if (!parts[i].media_type) parts[i].media_type = resource->media_type;
    }
    outcome.parts.items = parts;
    return outcome;
}

skep_outcome skep_read_resource_(skep_resources resources, skep_task task) {
    const char *uri = skep_json_string(skep_json_get(skep_parts_data(task.request), "uri"));
    if (!uri) uri = "";
    const skep_resource *found = NULL;
    const char **known = skep_alloc(resources.count, sizeof *known);
    for (size_t i = 0; i < resources.count; i++) {
        const skep_resource *resource = &resources.items[i];
        known[i] = resource->uri;
        // A fixed URI comes before any template.
        if (found && skep_is_template_(resource)) continue;
        const char *args = variables(resource->uri, uri);
        if (!args) continue;
        found = resource;
        task.args = args;
    }
    if (found) return run(found, &task);
    return skep_reject("there is no resource `%s`; this agent's resources are: %s", uri,
                       skep_join((skep_strings){known, resources.count}, ", "));
}
