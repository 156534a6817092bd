// The `extra` fields of a card and of its skills.
#include "internal.h"

static const char *with_text(const char *object, const char *key, const char *text) {
    return text && *text ? skep_json_with_(object, key, skep_json_quote(text)) : object;
}

static const char *with_list(const char *object, const char *key, skep_strings items) {
    return items.count ? skep_json_with_(object, key, skep_format("[%s]", skep_join(items, ","))) : object;
}

static const char *labels(const char *name, const char *title, const char *description) {
    return with_text(with_text(with_text("{}", "name", name), "title", title), "description", description);
}

static skep_strings describe_resources(skep_resources resources, bool templates) {
    const char **entries = skep_alloc(resources.count, sizeof *entries);
    size_t count = 0;
    for (size_t i = 0; i < resources.count; i++) {
        const skep_resource *resource = &resources.items[i];
        if (skep_is_template_(resource) != templates) continue;
        const char *entry = labels(resource->name, resource->title, resource->description);
        entry = with_text(entry, templates ? "uriTemplate" : "uri", resource->uri);
        entries[count++] = with_text(entry, "mimeType", resource->media_type);
    }
    return (skep_strings){entries, count};
}

static const char *describe_prompt(const skep_prompt *prompt) {
    const char **arguments = skep_alloc(prompt->params.count, sizeof *arguments);
    for (size_t i = 0; i < prompt->params.count; i++) {
        const skep_param *param = &prompt->params.items[i];
        const char *entry = labels(param->name, NULL, param->description);
        arguments[i] = skep_json_with_(entry, "required", param->optional ? "false" : "true");
    }
    const char *entry = labels(prompt->name, prompt->title, prompt->description);
    return with_list(entry, "arguments", (skep_strings){arguments, prompt->params.count});
}

const char *skep_card_extra_(const skep_agent *agent) {
    const char **prompts = skep_alloc(agent->prompts.count, sizeof *prompts);
    for (size_t i = 0; i < agent->prompts.count; i++) prompts[i] = describe_prompt(&agent->prompts.items[i]);
    const char *extra = with_list(agent->extra, "resources", describe_resources(agent->resources, false));
    extra = with_list(extra, "resourceTemplates", describe_resources(agent->resources, true));
    return with_list(extra, "prompts", (skep_strings){prompts, agent->prompts.count});
}

const char *skep_skill_extra_(const skep_skill *skill) {
    static const struct {
        unsigned flag;
        const char *key, *value;
    } hints[] = {
        {SKEP_READ_ONLY, "readOnlyHint", "true"},
        {SKEP_NOT_DESTRUCTIVE, "destructiveHint", "false"},
        {SKEP_IDEMPOTENT, "idempotentHint", "true"},
        {SKEP_CLOSED_WORLD, "openWorldHint", "false"},
    };
    if (!skill->hints) return skill->extra;
    const char *annotations = skep_json_get(skill->extra, "annotations");
    for (size_t i = 0; i < sizeof hints / sizeof *hints; i++) {
        if (skill->hints & hints[i].flag)
            annotations = skep_json_with_(annotations, hints[i].key, hints[i].value);
    }
    return skep_json_with_(skill->extra, "annotations", annotations);
}
