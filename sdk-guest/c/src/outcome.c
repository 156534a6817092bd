// The ways to end a turn. An outcome owns its parts, since the handler's stack is about to go.
#include <string.h>

#include "internal.h"

static skep_outcome with_part(skep_outcome_kind kind, skep_part part) {
    skep_part *kept = skep_alloc(1, sizeof *kept);
    *kept = part;
    return (skep_outcome){kind, {kept, 1}};
}

static const char *copy_if_set(const char *text) {
    return text ? skep_copy_(text, strlen(text)) : NULL;
}

static skep_outcome with_copies(skep_outcome_kind kind, skep_parts parts) {
    skep_part *copies = skep_alloc(parts.count, sizeof *copies);
    for (size_t i = 0; i < parts.count; i++) {
        const skep_part *part = &parts.items[i];
        copies[i] = (skep_part){
            .kind = part->kind,
            .content = {skep_copy_(part->content.data, part->content.size), part->content.size},
            .media_type = copy_if_set(part->media_type),
            .name = copy_if_set(part->name),
            .extra = copy_if_set(part->extra),
        };
    }
    return (skep_outcome){kind, {copies, parts.count}};
}

skep_outcome skep_reply(const char *format, ...) {
    const char *text;
    FORMAT_INTO(text);
    return with_part(SKEP_COMPLETED, skep_text_part(text));
}

skep_outcome skep_reply_json(const char *format, ...) {
    const char *json;
    FORMAT_INTO(json);
    return with_part(SKEP_COMPLETED, skep_data_part(json));
}

skep_outcome skep_reply_parts(skep_parts parts) {
    return with_copies(SKEP_COMPLETED, parts);
}

skep_outcome skep_done(void) {
    return (skep_outcome){.kind = SKEP_COMPLETED};
}

skep_outcome skep_ask(const char *format, ...) {
    const char *question;
    FORMAT_INTO(question);
    return with_part(SKEP_ASKED, skep_text_part(question));
}

skep_outcome skep_ask_parts(skep_parts parts) {
    return with_copies(SKEP_ASKED, parts);
}

skep_outcome skep_reject(const char *format, ...) {
    const char *reason;
    FORMAT_INTO(reason);
    return with_part(SKEP_REJECTED, skep_text_part(reason));
}

skep_outcome skep_fail(const char *format, ...) {
    const char *reason;
    FORMAT_INTO(reason);
    return with_part(SKEP_FAILED, skep_text_part(reason));
}
