// Converts the SDK's types for the gateway.
#include <stdio.h>
#include <stdlib.h>

#include "convert.h"

wit_list_u8_t skep_lower_bytes_(skep_bytes bytes) {
    return (wit_list_u8_t){(uint8_t *)bytes.data, bytes.size};
}

static wit_string_t lower_text(skep_bytes text) {
    skep_bytes valid = skep_as_utf8_(text);
    return (wit_string_t){(uint8_t *)valid.data, valid.size};
}

wit_string_t skep_lower_string_(const char *text) {
    return lower_text(skep_bytes_of(text));
}

static wit_option_string_t lower_optional_string(const char *text) {
    return (wit_option_string_t){text != NULL, skep_lower_string_(text)};
}

static wit_option_json_t lower_optional_json(const char *json) {
    return (wit_option_json_t){json != NULL, skep_lower_string_(json)};
}

static wit_list_string_t lower_strings(skep_strings strings) {
    wit_string_t *items = skep_alloc(strings.count, sizeof *items);
    for (size_t i = 0; i < strings.count; i++) items[i] = skep_lower_string_(strings.items[i]);
    return (wit_list_string_t){items, strings.count};
}

static wit_content_t lower_content(skep_part_kind kind, skep_bytes content) {
    switch (kind) {
        case SKEP_PART_TEXT: return (wit_content_t){WIT_CONTENT_TEXT, {.text = lower_text(content)}};
        case SKEP_PART_DATA: return (wit_content_t){WIT_CONTENT_DATA, {.data = lower_text(content)}};
        case SKEP_PART_URL: return (wit_content_t){WIT_CONTENT_URL, {.url = lower_text(content)}};
        case SKEP_PART_BYTES:
            return (wit_content_t){WIT_CONTENT_BYTES, {.bytes = skep_lower_bytes_(content)}};
    }
    fprintf(stderr, "a part's `.kind` is %d, which is no skep_part_kind\n", (int)kind);
    abort();
}

wit_part_t skep_lower_part_(skep_part part) {
    return (wit_part_t){
        .content = lower_content(part.kind, part.content),
        .media_type = lower_optional_string(part.media_type),
        .name = lower_optional_string(part.name),
        .extra = lower_optional_json(part.extra),
    };
}

wit_list_part_t skep_lower_parts_(skep_parts parts) {
    wit_part_t *items = skep_alloc(parts.count, sizeof *items);
    for (size_t i = 0; i < parts.count; i++) items[i] = skep_lower_part_(parts.items[i]);
    return (wit_list_part_t){items, parts.count};
}

static wit_skill_t lower_skill(const skep_skill *skill) {
    return (wit_skill_t){
        .id = skep_lower_string_(skill->id),
        .name = skep_lower_string_(skill->name ? skill->name : skill->id),
        .description = skep_lower_string_(skill->description),
        .tags = lower_strings(skill->tags),
        .examples = lower_strings(skill->examples),
        .input_schema = lower_optional_json(skep_input_schema_(skill)),
        .output_schema = lower_optional_json(skill->output_schema),
        .extra = lower_optional_json(skep_skill_extra_(skill)),
    };
}

wit_agent_card_t skep_lower_card_(const skep_agent *agent) {
    wit_skill_t *skills = skep_alloc(agent->skills.count, sizeof *skills);
    for (size_t i = 0; i < agent->skills.count; i++) skills[i] = lower_skill(&agent->skills.items[i]);
    return (wit_agent_card_t){
        .description = skep_lower_string_(agent->description),
        .version = skep_lower_string_(agent->version ? agent->version : "0.1.0"),
        .skills = {skills, agent->skills.count},
        .extra = lower_optional_json(skep_card_extra_(agent)),
    };
}
