// Memory that lasts for one turn, and the strings and lists that live in it.
#ifndef SKEP_MEMORY_H
#define SKEP_MEMORY_H

#include <stddef.h>

#define SKEP_PRINTF_(position) __attribute__((format(printf, position, (position) + 1)))
#define SKEP_LIST_(type, ...) \
    { (type const[]){__VA_ARGS__}, sizeof((type const[]){__VA_ARGS__}) / sizeof(type) }

// Bytes from the SDK are followed by a NUL that `size` doesn't count, so text can be used as it is.
typedef struct {
    const char *data;
    size_t size;
} skep_bytes;

typedef struct {
    const char *const *items;
    size_t count;
} skep_strings;

// Initialises a skep_strings: `.tags = SKEP_STRINGS("maths", "demo")`.
#define SKEP_STRINGS(...) SKEP_LIST_(const char *, __VA_ARGS__)

// Zeroed room for `count` items. It never returns NULL, and is much cheaper than a first malloc().
void *skep_alloc(size_t count, size_t size) __attribute__((returns_nonnull));

// Like sprintf, into the turn's memory.
char *skep_format(const char *format, ...) SKEP_PRINTF_(1);

char *skep_join(skep_strings strings, const char *separator);

// The bytes of a string, without its NUL. NULL gives bytes whose `data` is NULL.
skep_bytes skep_bytes_of(const char *text);

// A long loop can give memory back early: skep_release() ends the life of all that the SDK has
// returned since the mark was taken, later marks included.
typedef struct {
    void *block_;
    size_t used_;
} skep_checkpoint;

skep_checkpoint skep_mark(void);
void skep_release(skep_checkpoint mark);

#endif
