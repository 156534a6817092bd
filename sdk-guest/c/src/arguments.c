// A skill's parameters: their schema, and the arguments that a request gives them.
#include <string.h>

#include "internal.h"

static const char *const TYPE_NAMES[] = {
    [SKEP_NULL] = "null",     [SKEP_BOOLEAN] = "boolean", [SKEP_INTEGER] = "integer",
    [SKEP_NUMBER] = "number", [SKEP_STRING] = "string",   [SKEP_ARRAY] = "array",
    [SKEP_OBJECT] = "object",
};

static const char *property(const skep_param *param) {
    const char *keywords[2];
    size_t count = 0;
    if (param->type != SKEP_ANY) keywords[count++] = skep_format("\"type\":\"%s\"", TYPE_NAMES[param->type]);
    if (param->description)
        keywords[count++] = skep_format("\"description\":%s", skep_json_quote(param->description));
    return skep_format("%s:{%s}", skep_json_quote(param->name),
                       skep_join((skep_strings){keywords, count}, ","));
}

const char *skep_input_schema_(const skep_skill *skill) {
    if (skill->input_schema) return skill->input_schema;
    size_t count = skill->params.count, required_count = 0;
    const char **properties = skep_alloc(count, sizeof *properties);
    const char **required = skep_alloc(count, sizeof *required);
    for (size_t i = 0; i < count; i++) {
        const skep_param *param = &skill->params.items[i];
        properties[i] = property(param);
        if (!param->optional) required[required_count++] = skep_json_quote(param->name);
    }
    const char *names = skep_join((skep_strings){required, required_count}, ",");
    return skep_format("{\"type\":\"object\",\"properties\":{%s}%s}",
                       skep_join((skep_strings){properties, count}, ","),
                       required_count ? skep_format(",\"required\":[%s]", names) : "");
}

static const char *sole_argument(const skep_param *param, skep_parts parts) {
    const char *value = skep_parts_data(parts);
    if (skep_json_type(value) == SKEP_OBJECT) return value;
    if (!value) {
        const char *text = skep_parts_text(parts);
        if (!*text) return "{}";
        if (skep_json_get(text, param->name)) return text;
        // Only the parameter's type can tell whether `42` is a number.
        bool takes_text = param->type == SKEP_STRING || param->type == SKEP_ANY;
        value = takes_text || skep_json_type(text) == SKEP_INVALID ? skep_json_quote(text) : text;
    }
    return skep_format("{%s:%s}", skep_json_quote(param->name), value);
}

const char *skep_read_args_(skep_params params, skep_parts parts) {
    if (params.count == 1) return sole_argument(params.items, parts);
    const char *args = skep_parts_data(parts);
    if (!args) args = skep_parts_text(parts);
    if (skep_json_type(args) == SKEP_OBJECT) return args;
    bool is_blank = !args[strspn(args, " \t\r\n")];
    return is_blank || params.count == 0 ? "{}" : NULL;
}

const char *skep_check_args_(skep_params params, const char *args) {
    for (size_t i = 0; i < params.count; i++) {
        const skep_param *param = &params.items[i];
        skep_type type = skep_json_type(skep_json_get(args, param->name));
        if (param->optional && (type == SKEP_INVALID || type == SKEP_NULL)) continue;
        if (type == SKEP_INVALID) return skep_format("the argument `%s` is missing", param->name);
        bool fits = param->type == SKEP_ANY || param->type == type ||
                    (param->type == SKEP_NUMBER && type == SKEP_INTEGER);
        if (!fits) {
            return skep_format("the argument `%s` is invalid: expected %s, got %s", param->name,
                               TYPE_NAMES[param->type], TYPE_NAMES[type]);
        }
    }
    return NULL;
}

const char *skep_arg_json(const skep_task *task, const char *name) {
    return skep_json_get(task->args, name);
}

const char *skep_arg_string(const skep_task *task, const char *name) {
    return skep_json_string(skep_arg_json(task, name));
}

long long skep_arg_integer(const skep_task *task, const char *name) {
    return skep_json_integer(skep_arg_json(task, name));
}

double skep_arg_number(const skep_task *task, const char *name) {
    return skep_json_number(skep_arg_json(task, name));
}

bool skep_arg_boolean(const skep_task *task, const char *name) {
    return skep_json_boolean(skep_arg_json(task, name));
}
