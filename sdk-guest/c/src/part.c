// Making and reading parts.
#include <string.h>

#include "internal.h"

skep_part skep_text_part(const char *text) {
    return (skep_part){.kind = SKEP_PART_TEXT, .content = skep_bytes_of(text)};
}

skep_part skep_data_part(const char *json) {
    return (skep_part){.kind = SKEP_PART_DATA, .content = skep_bytes_of(json ? json : "null")};
}

skep_part skep_bytes_part(const void *data, size_t size) {
    return (skep_part){.kind = SKEP_PART_BYTES, .content = {data, size}};
}

skep_part skep_url_part(const char *url) {
    return (skep_part){.kind = SKEP_PART_URL, .content = skep_bytes_of(url)};
}

const char *skep_parts_text(skep_parts parts) {
    size_t size = 0;
    for (size_t i = 0; i < parts.count; i++) {
        if (parts.items[i].kind == SKEP_PART_TEXT) size += parts.items[i].content.size;
    }
    char *text = skep_alloc(size + 1, 1), *end = text;
    for (size_t i = 0; i < parts.count; i++) {
        skep_bytes content = parts.items[i].content;
        if (parts.items[i].kind != SKEP_PART_TEXT || !content.size) continue;
        memcpy(end, content.data, content.size);
        end += content.size;
    }
    return text;
}

const char *skep_parts_data(skep_parts parts) {
    for (size_t i = 0; i < parts.count; i++) {
        skep_bytes content = parts.items[i].content;
        if (parts.items[i].kind == SKEP_PART_DATA) return skep_copy_(content.data, content.size);
    }
    return NULL;
}
