// The `llm` interface.
#include "abi.h"

IMPORT("llm", "chat") void skep_import_chat_(SLICE, SLICE, bool, abi_result *);

const skep_error *skep_llm_chat(const char *model, const char *request, bool relay, const char **message) {
    abi_slice name = skep_lower_string_(model), body = skep_lower_string_(request);
    abi_result result;
    skep_import_chat_(FLAT_SLICE(name), FLAT_SLICE(body), relay, &result);
    *message = result.is_error ? NULL : skep_lift_string_(result.slice);
    return skep_lift_error_(&result);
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
