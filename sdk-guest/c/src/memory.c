// The turn's memory: a stack of blocks, each filled from its start.
#include <stdalign.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "internal.h"

enum { ALIGNMENT = alignof(max_align_t), BLOCK_SIZE = 128 * 1024 };

typedef struct block {
    struct block *previous;
    size_t size;
    alignas(ALIGNMENT) char bytes[];
} block;

// Growing an instance's memory costs the gateway more than the rest of a small task, so the first
// block is static. While it is in use, `top` is NULL.
static alignas(ALIGNMENT) char first[BLOCK_SIZE];
static block *top;
static size_t used;

static _Noreturn void out_of_memory(void) {
    fputs("out of memory; `limits.memory` in the agent's settings allows more\n", stderr);
    abort();
}

static void add_block(size_t at_least) {
    size_t size = at_least > BLOCK_SIZE ? at_least : BLOCK_SIZE;
    block *fresh = malloc(sizeof(block) + size);
    if (!fresh) out_of_memory();
    fresh->previous = top;
    fresh->size = size;
    top = fresh;
    used = 0;
}

void *skep_alloc(size_t count, size_t size) {
    size_t total;
    if (__builtin_mul_overflow(count, size, &total) || total > SIZE_MAX / 2) out_of_memory();
    total = (total + ALIGNMENT - 1) / ALIGNMENT * ALIGNMENT;
    if (total > (top ? top->size : sizeof first) - used) add_block(total);
    char *room = (top ? top->bytes : first) + used;
    used += total;
    return memset(room, 0, total);
}

skep_checkpoint skep_mark(void) {
    return (skep_checkpoint){top, used};
}

void skep_release(skep_checkpoint mark) {
    while (top && top != mark.block_) {
        block *previous = top->previous;
        free(top);
        top = previous;
    }
    used = mark.used_;
}

void skep_reset_(void) {
    skep_release((skep_checkpoint){0});
}
