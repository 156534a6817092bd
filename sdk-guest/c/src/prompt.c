// Messages that an MCP client fills in and gives to its model.
#include <string.h>

#include "internal.h"

skep_part skep_assistant_part(skep_part part) {
    part.extra = skep_json_with_(part.extra, "role", "\"assistant\"");
    return part;
}

// A prompt's arguments are text, whatever they stand for.
static const char *read_args(skep_params params, const char *given) {
    const char *args = "{}";
    for (size_t i = 0; i < params.count; i++) {
        const skep_param *param = &params.items[i];
        const char *value = skep_json_get(given, param->name), *text = skep_json_string(value);
        // A client's form sends a field that was left blank.
        if (text && !*text && param->optional) continue;
        bool takes_text = param->type == SKEP_STRING || param->type == SKEP_ANY;
        args = skep_json_with_(args, param->name,
                               takes_text || skep_json_type(text) == SKEP_INVALID ? value : text);
    }
    return args;
}

skep_outcome skep_get_prompt_(skep_prompts prompts, skep_task task) {
    const char *params = skep_parts_data(task.request),
               *name = skep_json_string(skep_json_get(params, "name"));
    if (!name) name = "";
    const char **known = skep_alloc(prompts.count, sizeof *known);
    for (size_t i = 0; i < prompts.count; i++) {
        const skep_prompt *prompt = &prompts.items[i];
        known[i] = prompt->name;
        if (strcmp(prompt->name, name) != 0) continue;
        task.args = read_args(prompt->params, skep_json_get(params, "arguments"));
        const char *problem = skep_check_args_(prompt->params, task.args);
        return problem ? skep_reject("%s", problem) : prompt->run(&task);
    }
    return skep_reject("there is no prompt `%s`; this agent's prompts are: %s", name,
                       skep_join((skep_strings){known, prompts.count}, ", "));
}
