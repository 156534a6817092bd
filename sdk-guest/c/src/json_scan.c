#include "json_scan.h"

#include <stdlib.h>
#include <string.h>

// Deeper JSON counts as broken, so that it can't overflow the stack.
enum { MAX_DEPTH = 256 };

// The letters of the short escapes, and what they stand for.
static const char ESCAPES[] = "\"\\/bfnrt", ESCAPED[] = "\"\\/\b\f\n\r\t";

// Each skip function returns the end of what it skipped, or NULL if that isn't there.

static const char *skip_space(const char *at) {
    while (*at == ' ' || *at == '\n' || *at == '\r' || *at == '\t') at++;
    return at;
}

static const char *skip_digits(const char *at) {
    const char *start = at;
    while (*at >= '0' && *at <= '9') at++;
    return at == start ? NULL : at;
}

static const char *skip_number(const char *at) {
    if (*at == '-') at++;
    at = *at == '0' ? at + 1 : skip_digits(at);
    if (at && *at == '.') at = skip_digits(at + 1);
    if (at && (*at == 'e' || *at == 'E')) at = skip_digits(at + (at[1] == '+' || at[1] == '-' ? 2 : 1));
    return at;
}

// The UTF-16 unit of a \uXXXX escape, or -1.
static long unit_at(const char *at) {
    if (at[0] != '\\' || at[1] != 'u') return -1;
    char digits[5] = {0};
    for (int i = 0; i < 4; i++) {
        digits[i] = at[2 + i];
        if (!digits[i] || !strchr("0123456789abcdefABCDEF", digits[i])) return -1;
    }
    return strtol(digits, NULL, 16);
}

static const char *skip_string(const char *at) {
    if (*at != '"') return NULL;
    for (at++; *at != '"'; at++) {
        if ((unsigned char)*at < ' ') return NULL;
        if (*at != '\\') continue;
        if (unit_at(at) < 0 && !(at[1] && strchr(ESCAPES, at[1]))) return NULL;
        at++;
    }
    return at + 1;
}

static const char *skip_word(const char *at, const char *word) {
    return strncmp(at, word, strlen(word)) == 0 ? at + strlen(word) : NULL;
}

static const char *skip_value(const char *at, int depth) {
    switch (*at) {
        case '"': return skip_string(at);
        case 't': return skip_word(at, "true");
        case 'f': return skip_word(at, "false");
        case 'n': return skip_word(at, "null");
        case '[':
        case '{': break;
        default: return skip_number(at);
    }
    if (depth == MAX_DEPTH) return NULL;
    json_walk walk = skep_json_walk_(at);
    walk.depth = depth + 1;
    while (skep_json_next_(&walk)) {}
    return walk.rest;
}

static const char *skip_punctuation(const char *at, char mark) {
    if (!at) return NULL;
    at = skip_space(at);
    return *at == mark ? skip_space(at + 1) : NULL;
}

const char *skep_json_start_(const char *json) {
    if (!json) return NULL;
    const char *start = skip_space(json), *end = skip_value(start, 0);
    return end && !*skip_space(end) ? start : NULL;
}

json_walk skep_json_walk_(const char *opener) {
    return (json_walk){.rest = opener + 1, .closer = *opener == '[' ? ']' : '}'};
}

bool skep_json_next_(json_walk *walk) {
    const char *at = skip_space(walk->rest);
    if (*at == walk->closer) {
        walk->rest = at + 1;
        return false;
    }
    if (walk->count++) at = skip_punctuation(at, ',');
    if (at && walk->closer == '}') {
        walk->key = at;
        at = skip_punctuation(skip_string(at), ':');
    }
    walk->rest = at ? skip_value(at, walk->depth) : NULL;
    if (!walk->rest) return false;
    walk->value = (skep_bytes){at, (size_t)(walk->rest - at)};
    return true;
}

static char *put_character(char *out, long code) {
    // A NUL would cut the string short, and half a surrogate pair is no character.
    if (code == 0 || (code >= 0xD800 && code <= 0xDFFF)) code = 0xFFFD;
    static const int leads[] = {0x00, 0xC0, 0xE0, 0xF0};
    int following = code < 0x80 ? 0 : code < 0x800 ? 1 : code < 0x10000 ? 2 : 3;
    *out++ = (char)(leads[following] | code >> 6 * following);
    while (following--) *out++ = (char)(0x80 | (code >> 6 * following & 0x3F));
    return out;
}

const char *skep_json_unquote_(const char *quote) {
    // No escape is shorter than what it stands for.
    char *text = skep_alloc((size_t)(skip_string(quote) - quote), 1), *out = text;
    for (const char *at = quote + 1; *at != '"';) {
        if (*at != '\\') {
            *out++ = *at++;
        } else if (at[1] != 'u') {
            *out++ = ESCAPED[strchr(ESCAPES, at[1]) - ESCAPES];
            at += 2;
        } else {
            long code = unit_at(at), low = unit_at(at + 6);
            bool is_pair = code >= 0xD800 && code < 0xDC00 && low >= 0xDC00 && low <= 0xDFFF;
            out = put_character(out, is_pair ? 0x10000 + ((code - 0xD800) << 10) + (low - 0xDC00) : code);
            at += is_pair ? 12 : 6;
        }
    }
    return text;
}
