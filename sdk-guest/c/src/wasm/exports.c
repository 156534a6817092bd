// What the gateway calls.
#define _DEFAULT_SOURCE // for getentropy, srandom and srand48

#include <stdalign.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "abi.h"

#define EXPORT(name) __attribute__((export_name(name)))
#define HANDLER "skep:agent/handler@0.1.0#"

// Gives the gateway room for what it passes in. A spare byte makes each string a C string.
EXPORT("cabi_realloc") void *skep_realloc_(void *old, size_t old_size, size_t alignment, size_t size) {
    void *room = skep_alloc(size + (alignment == 1), 1);
    return old_size ? memcpy(room, old, old_size < size ? old_size : size) : room;
}

// The WASI adapter asks for a page of stack and a page of state, which must outlive the turn.
EXPORT("cabi_realloc_adapter")
void *skep_realloc_adapter_(void *old, size_t old_size, size_t alignment, size_t size) {
    enum { PAGE = 64 * 1024, PAGES = 2, ALIGNMENT = 16 };
    static alignas(ALIGNMENT) char pages[PAGES][PAGE];
    static size_t taken;
    if (!old_size && size <= PAGE && alignment <= ALIGNMENT && taken < PAGES) return pages[taken++];
    return realloc(old, size);
}

// Every instance starts from the same memory, so unseeded, every task would draw the same numbers.
static void seed_random_numbers(void) {
    unsigned seeds[3];
    if (getentropy(seeds, sizeof seeds) != 0) abort();
    srand(seeds[0]);
    srandom(seeds[1]);
    srand48((long)seeds[2]);
}

static void prepare_instance(void) {
    static bool is_prepared;
    if (is_prepared) return;
    is_prepared = true;
    seed_random_numbers();
    // Otherwise a crash would lose the lines that lead up to it.
    setvbuf(stdout, NULL, _IOLBF, 0);
}

EXPORT(HANDLER "card") const abi_card *skep_card_(void) {
    const char *problem = skep_check_agent_(&SKEP_AGENT_definition);
    if (problem) {
        fprintf(stderr, "%s\n", problem);
        abort();
    }
    static abi_card card;
    card = skep_lower_card_(&SKEP_AGENT_definition);
    return &card;
}

static abi_result lower_outcome(skep_outcome outcome) {
    if (outcome.kind == SKEP_COMPLETED || outcome.kind == SKEP_ASKED) {
        return (abi_result){.variant = {(uint8_t)outcome.kind, skep_lower_parts_(outcome.parts)}};
    }
    abi_slice reason = skep_lower_string_(skep_parts_text(outcome.parts));
    if (outcome.kind == SKEP_REJECTED) return (abi_result){.variant = {SKEP_REJECTED, reason}};
    return (abi_result){.is_error = true, .slice = reason};
}

#define SLICE_NAMED(name) void *name##_items, size_t name##_count
#define SLICE_OF(name) ((abi_slice){name##_items, name##_count})

EXPORT(HANDLER "handle-task")
const abi_result *skep_handle_task_(SLICE_NAMED(id), SLICE_NAMED(context_id), SLICE_NAMED(method),
                                    bool has_skill, SLICE_NAMED(skill), SLICE_NAMED(parts),
                                    SLICE_NAMED(history), bool has_extra, SLICE_NAMED(extra)) {
    prepare_instance();
    skep_task task = {
        .id = skep_lift_string_(SLICE_OF(id)),
        .context_id = skep_lift_string_(SLICE_OF(context_id)),
        .method = skep_lift_string_(SLICE_OF(method)),
        .skill = skep_lift_option_((abi_option){has_skill, SLICE_OF(skill)}),
        .parts = skep_lift_parts_(SLICE_OF(parts)),
        .history = skep_lift_messages_(SLICE_OF(history)),
        .extra = skep_lift_option_((abi_option){has_extra, SLICE_OF(extra)}),
    };
    static abi_result result;
    result = lower_outcome(skep_dispatch_(&SKEP_AGENT_definition, task));
    // No exit() will do this for the files and the line that the agent left unfinished.
    fflush(NULL);
    return &result;
}

// The gateway calls these once it has read the result.

EXPORT("cabi_post_" HANDLER "card") void skep_after_card_(const abi_card *card) {
    (void)card;
    skep_reset_();
}

EXPORT("cabi_post_" HANDLER "handle-task") void skep_after_task_(const abi_result *result) {
    (void)result;
    skep_reset_();
}
