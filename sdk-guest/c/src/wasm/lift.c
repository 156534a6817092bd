// Converts what the gateway sent into the SDK's types.
#include <stdlib.h>

#include "convert.h"

// For both `option<string>` and `option<json>`, which are distinct types in C.
#define LIFT_OPTION(option) ((option).is_some ? skep_lift_string_((option).val) : NULL)

const char *skep_lift_string_(wit_string_t string) {
    // cabi_realloc has left a NUL after it.
    return string.len ? (const char *)string.ptr : "";
}

skep_bytes skep_lift_bytes_(wit_list_u8_t bytes) {
    return (skep_bytes){bytes.len ? (const char *)bytes.ptr : "", bytes.len};
}

skep_strings skep_lift_strings_(wit_list_string_t list) {
    const char **items = skep_alloc(list.len, sizeof *items);
    for (size_t i = 0; i < list.len; i++) items[i] = skep_lift_string_(list.ptr[i]);
    return (skep_strings){items, list.len};
}

static skep_part string_part(skep_part_kind kind, wit_string_t string) {
    return (skep_part){.kind = kind, .content = {skep_lift_string_(string), string.len}};
}

static skep_part lift_content(const wit_content_t *content) {
    switch (content->tag) {
        case WIT_CONTENT_TEXT: return string_part(SKEP_PART_TEXT, content->val.text);
        case WIT_CONTENT_DATA: return string_part(SKEP_PART_DATA, content->val.data);
        case WIT_CONTENT_URL: return string_part(SKEP_PART_URL, content->val.url);
        case WIT_CONTENT_BYTES:
            return (skep_part){.kind = SKEP_PART_BYTES, .content = skep_lift_bytes_(content->val.bytes)};
        default: abort();
    }
}

skep_parts skep_lift_parts_(wit_list_part_t list) {
    skep_part *items = skep_alloc(list.len, sizeof *items);
    for (size_t i = 0; i < list.len; i++) {
        const wit_part_t *part = &list.ptr[i];
        items[i] = lift_content(&part->content);
        items[i].media_type = LIFT_OPTION(part->media_type);
        items[i].name = LIFT_OPTION(part->name);
        items[i].extra = LIFT_OPTION(part->extra);
    }
    return (skep_parts){items, list.len};
}

static skep_messages lift_messages(wit_list_message_t list) {
    skep_message *items = skep_alloc(list.len, sizeof *items);
    for (size_t i = 0; i < list.len; i++) {
        const wit_message_t *message = &list.ptr[i];
        items[i] = (skep_message){
            .role = message->role == WIT_ROLE_USER ? SKEP_ROLE_USER : SKEP_ROLE_AGENT,
            .parts = skep_lift_parts_(message->parts),
            .extra = LIFT_OPTION(message->extra),
        };
    }
    return (skep_messages){items, list.len};
}

skep_task skep_lift_task_(const wit_task_t *task) {
    return (skep_task){
        .id = skep_lift_string_(task->id),
        .context_id = skep_lift_string_(task->context_id),
        .method = skep_lift_string_(task->method),
        .skill = LIFT_OPTION(task->skill),
        .parts = skep_lift_parts_(task->parts),
        .history = lift_messages(task->history),
        .extra = LIFT_OPTION(task->extra),
    };
}

static skep_skill lift_skill(const wit_skill_t *skill) {
    return (skep_skill){
        .id = skep_lift_string_(skill->id),
        .name = skep_lift_string_(skill->name),
        .description = skep_lift_string_(skill->description),
        .tags = skep_lift_strings_(skill->tags),
        .examples = skep_lift_strings_(skill->examples),
        .input_schema = LIFT_OPTION(skill->input_schema),
        .output_schema = LIFT_OPTION(skill->output_schema),
        .extra = LIFT_OPTION(skill->extra),
    };
}

skep_agent skep_lift_card_(const wit_agent_card_t *card) {
    skep_skill *skills = skep_alloc(card->skills.len, sizeof *skills);
    for (size_t i = 0; i < card->skills.len; i++) skills[i] = lift_skill(&card->skills.ptr[i]);
    return (skep_agent){
        .description = skep_lift_string_(card->description),
        .version = skep_lift_string_(card->version),
        .skills = {skills, card->skills.len},
        .extra = LIFT_OPTION(card->extra),
    };
}

static const skep_error *new_error(skep_error_kind kind, const char *label, wit_string_t text) {
    skep_error *error = skep_alloc(1, sizeof *error);
    *error = (skep_error){kind, skep_format("%s: %s", label, skep_lift_string_(text))};
    return error;
}

const skep_error *skep_lift_error_(const wit_host_error_t *error) {
    switch (error->tag) {
        case WIT_HOST_ERROR_DENIED: return new_error(SKEP_ERROR_DENIED, "denied", error->val.denied);
        case WIT_HOST_ERROR_NOT_FOUND:
            return new_error(SKEP_ERROR_NOT_FOUND, "not-found", error->val.not_found);
        case WIT_HOST_ERROR_OVER_LIMIT:
            return new_error(SKEP_ERROR_OVER_LIMIT, "over-limit", error->val.over_limit);
        default: return new_error(SKEP_ERROR_FAILED, "failed", error->val.failed);
    }
}
