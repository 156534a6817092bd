// Strings in the turn's memory.
#include <stdio.h>
#include <string.h>

#include "internal.h"

skep_bytes skep_bytes_of(const char *text) {
    return (skep_bytes){text, text ? strlen(text) : 0};
}

char *skep_copy_(const char *data, size_t size) {
    char *copy = skep_alloc(size + 1, 1);
    return size ? memcpy(copy, data, size) : copy;
}

char *skep_vformat_(const char *format, va_list arguments) {
    va_list again;
    va_copy(again, arguments);
    // Most text is short, and then one pass is enough.
    char start[256];
    int length = vsnprintf(start, sizeof start, format, arguments);
    size_t size = length < 0 ? 0 : (size_t)length;
    char *text = skep_alloc(size + 1, 1);
    if (size < sizeof start) {
        memcpy(text, start, size);
    } else {
        vsnprintf(text, size + 1, format, again);
    }
    va_end(again);
    return text;
}

char *skep_format(const char *format, ...) {
    char *text;
    FORMAT_INTO(text);
    return text;
}

char *skep_join(skep_strings strings, const char *separator) {
    size_t size = 0, gap = strlen(separator);
    for (size_t i = 0; i < strings.count; i++) size += strlen(strings.items[i]) + gap;
    char *joined = skep_alloc(size + 1, 1), *end = joined;
    for (size_t i = 0; i < strings.count; i++) {
        for (const char *from = i ? separator : ""; *from;) *end++ = *from++;
        for (const char *from = strings.items[i]; *from;) *end++ = *from++;
    }
    return joined;
}

// The length of the character at `at`, or 0 if no valid one starts there.
static size_t character_length(skep_bytes text, size_t at) {
    const unsigned char *bytes = (const unsigned char *)text.data + at;
    unsigned lead = bytes[0];
    if (lead < 0x80) return 1;
    size_t length = lead < 0xE0 ? 2 : lead < 0xF0 ? 3 : 4;
    if (lead < 0xC2 || lead > 0xF4 || length > text.size - at) return 0;
    // The second byte's range rules out overlong forms, surrogates and anything past U+10FFFF.
    unsigned lowest = lead == 0xE0 ? 0xA0 : lead == 0xF0 ? 0x90 : 0x80;
    unsigned highest = lead == 0xED ? 0x9F : lead == 0xF4 ? 0x8F : 0xBF;
    if (bytes[1] < lowest || bytes[1] > highest) return 0;
    for (size_t i = 2; i < length; i++) {
        if ((bytes[i] & 0xC0) != 0x80) return 0;
    }
    return length;
}

skep_bytes skep_as_utf8_(skep_bytes text) {
    size_t bad = 0;
    for (size_t at = 0, length; at < text.size; at += length ? length : 1) {
        length = character_length(text, at);
        bad += length == 0;
    }
    if (!bad) return text;

    const size_t mark_length = sizeof REPLACEMENT - 1;
    char *copy = skep_alloc(text.size + bad * (mark_length - 1) + 1, 1);
    size_t size = 0;
    for (size_t at = 0, length; at < text.size; at += length ? length : 1) {
        length = character_length(text, at);
        memcpy(copy + size, length ? text.data + at : REPLACEMENT, length ? length : mark_length);
        size += length ? length : mark_length;
    }
    return (skep_bytes){copy, size};
}
