// The `llm` interface.
#include "convert.h"

const skep_error *skep_llm_chat(const char *model, const char *request, bool relay, const char **message) {
    wit_string_t name = skep_lower_string_(model), body = skep_lower_string_(request), reply;
    wit_host_error_t error;
    bool ok = skep_agent_llm_chat(&name, &body, relay, &reply, &error);
    *message = ok ? skep_lift_string_(reply) : NULL;
    return ok ? NULL : skep_lift_error_(&error);
}

const skep_error *skep_llm_prompt(const char *model, const char *prompt, bool relay, const char **text) {
    const char *request =
        skep_format("{\"messages\":[{\"role\":\"user\",\"content\":%s}]}", skep_json_quote(prompt));
    const char *message;
    const skep_error *error = skep_llm_chat(model, request, relay, &message);
    *text = skep_json_string(skep_json_get(message, "content"));
    if (!*text || !**text) *text = skep_json_string(skep_json_get(message, "refusal"));
    if (!error && !*text) *text = "";
    return error;
}
