// The `handler` interface, which the gateway calls.
#define _DEFAULT_SOURCE // for getentropy, srandom and srand48

#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#include "convert.h"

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

void exports_skep_agent_handler_card(wit_agent_card_t *card) {
    const char *problem = skep_check_agent_(&SKEP_AGENT_definition);
    if (problem) {
        fprintf(stderr, "%s\n", problem);
        abort();
    }
    *card = skep_lower_card_(&SKEP_AGENT_definition);
}

// Returns false, with `failure` set, if the task has failed.
static bool lower_outcome(skep_outcome outcome, wit_outcome_t *lowered, wit_string_t *failure) {
    switch (outcome.kind) {
        case SKEP_COMPLETED:
            lowered->tag = WIT_OUTCOME_COMPLETED;
            lowered->val.completed = skep_lower_parts_(outcome.parts);
            return true;
        case SKEP_ASKED:
            lowered->tag = WIT_OUTCOME_INPUT_REQUIRED;
            lowered->val.input_required = skep_lower_parts_(outcome.parts);
            return true;
        case SKEP_REJECTED:
            lowered->tag = WIT_OUTCOME_REJECTED;
            lowered->val.rejected = skep_lower_string_(skep_parts_text(outcome.parts));
            return true;
        default: *failure = skep_lower_string_(skep_parts_text(outcome.parts)); return false;
    }
}

bool exports_skep_agent_handler_handle_task(wit_task_t *task, wit_outcome_t *lowered, wit_string_t *failure) {
    prepare_instance();
    skep_outcome outcome = skep_dispatch_(&SKEP_AGENT_definition, skep_lift_task_(task));
    bool ok = lower_outcome(outcome, lowered, failure);
    // No exit() will do this for the files and the line that the agent left unfinished.
    fflush(NULL);
    return ok;
}
