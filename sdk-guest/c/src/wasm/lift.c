// Converts what the gateway sent into the SDK's types.
#include "abi.h"

const char *skep_lift_string_(abi_slice string) {
    // cabi_realloc has left a NUL after it.
    return string.count ? string.items : "";
}

const char *skep_lift_option_(abi_option option) {
    return option.is_some ? skep_lift_string_(option.value) : NULL;
}

skep_bytes skep_lift_bytes_(abi_slice bytes) {
    return (skep_bytes){skep_lift_string_(bytes), bytes.count};
}

skep_strings skep_lift_strings_(abi_slice list) {
    const abi_slice *from = list.items;
    const char **items = skep_alloc(list.count, sizeof *items);
    for (size_t i = 0; i < list.count; i++) items[i] = skep_lift_string_(from[i]);
    return (skep_strings){items, list.count};
}

skep_parts skep_lift_parts_(abi_slice list) {
    const abi_part *from = list.items;
    skep_part *items = skep_alloc(list.count, sizeof *items);
    for (size_t i = 0; i < list.count; i++) {
        items[i] = (skep_part){
            .kind = from[i].content.tag,
            .content = skep_lift_bytes_(from[i].content.value),
            .media_type = skep_lift_option_(from[i].media_type),
            .name = skep_lift_option_(from[i].name),
            .extra = skep_lift_option_(from[i].extra),
        };
    }
    return (skep_parts){items, list.count};
}

skep_messages skep_lift_messages_(abi_slice list) {
    const abi_message *from = list.items;
    skep_message *items = skep_alloc(list.count, sizeof *items);
    for (size_t i = 0; i < list.count; i++) {
        items[i] =
            (skep_message){from[i].role, skep_lift_parts_(from[i].parts), skep_lift_option_(from[i].extra)};
    }
    return (skep_messages){items, list.count};
}

static skep_skill lift_skill(const abi_skill *skill) {
    return (skep_skill){
        .id = skep_lift_string_(skill->id),
        .name = skep_lift_string_(skill->name),
        .description = skep_lift_string_(skill->description),
        .tags = skep_lift_strings_(skill->tags),
        .examples = skep_lift_strings_(skill->examples),
        .input_schema = skep_lift_option_(skill->input_schema),
        .output_schema = skep_lift_option_(skill->output_schema),
        .extra = skep_lift_option_(skill->extra),
    };
}

skep_agent skep_lift_card_(const abi_card *card) {
    const abi_skill *from = card->skills.items;
    skep_skill *skills = skep_alloc(card->skills.count, sizeof *skills);
    for (size_t i = 0; i < card->skills.count; i++) skills[i] = lift_skill(&from[i]);
    return (skep_agent){
        .description = skep_lift_string_(card->description),
        .version = skep_lift_string_(card->version),
        .skills = {skills, card->skills.count},
        .extra = skep_lift_option_(card->extra),
    };
}

const skep_error *skep_lift_error_(const abi_result *result) {
    static const char *const KINDS[] = {"denied", "not-found", "over-limit", "failed"};
    if (!result->is_error) return NULL;
    skep_error *error = skep_alloc(1, sizeof *error);
    error->kind = result->variant.tag;
    error->message = skep_format("%s: %s", KINDS[error->kind], skep_lift_string_(result->variant.value));
    return error;
}
