// Converts the SDK's types for the gateway.
#include "abi.h"

abi_slice skep_lower_bytes_(skep_bytes bytes) {
    return (abi_slice){(void *)bytes.data, bytes.size};
}

abi_slice skep_lower_string_(const char *text) {
    return skep_lower_bytes_(skep_as_utf8_(skep_bytes_of(text)));
}

abi_option skep_lower_option_(const char *text) {
    return (abi_option){text != NULL, skep_lower_string_(text)};
}

static abi_slice lower_strings(skep_strings strings) {
    abi_slice *items = skep_alloc(strings.count, sizeof *items);
    for (size_t i = 0; i < strings.count; i++) items[i] = skep_lower_string_(strings.items[i]);
    return (abi_slice){items, strings.count};
}

abi_part skep_lower_part_(skep_part part) {
    skep_bytes content = part.kind == SKEP_PART_BYTES ? part.content : skep_as_utf8_(part.content);
    return (abi_part){
        .content = {(uint8_t)part.kind, skep_lower_bytes_(content)},
        .media_type = skep_lower_option_(part.media_type),
        .name = skep_lower_option_(part.name),
        .extra = skep_lower_option_(part.extra),
    };
}

abi_slice skep_lower_parts_(skep_parts parts) {
    abi_part *items = skep_alloc(parts.count, sizeof *items);
    for (size_t i = 0; i < parts.count; i++) items[i] = skep_lower_part_(parts.items[i]);
    return (abi_slice){items, parts.count};
}

static abi_skill lower_skill(const skep_skill *skill) {
    return (abi_skill){
        .id = skep_lower_string_(skill->id),
        .name = skep_lower_string_(skill->name ? skill->name : skill->id),
        .description = skep_lower_string_(skill->description),
        .tags = lower_strings(skill->tags),
        .examples = lower_strings(skill->examples),
        .input_schema = skep_lower_option_(skep_input_schema_(skill)),
        .output_schema = skep_lower_option_(skill->output_schema),
        .extra = skep_lower_option_(skep_skill_extra_(skill)),
    };
}

abi_card skep_lower_card_(const skep_agent *agent) {
    abi_skill *skills = skep_alloc(agent->skills.count, sizeof *skills);
    for (size_t i = 0; i < agent->skills.count; i++) skills[i] = lower_skill(&agent->skills.items[i]);
    return (abi_card){
        .description = skep_lower_string_(agent->description),
        .version = skep_lower_string_(agent->version ? agent->version : "0.1.0"),
        .skills = {skills, agent->skills.count},
        .extra = skep_lower_option_(skep_card_extra_(agent)),
    };
}
