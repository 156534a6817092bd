// The `pause` interface.
#include "convert.h"

const skep_error *skep_task_ask_parts(skep_parts question, skep_parts *answer) {
    skep_agent_pause_list_part_t asked = {skep_lower_parts_(question).ptr, question.count}, parts;
    wit_host_error_t error;
    bool ok = skep_agent_pause_ask(&asked, &parts, &error);
    *answer = ok ? skep_lift_parts_((wit_list_part_t){parts.ptr, parts.len}) : (skep_parts){0};
    return ok ? NULL : skep_lift_error_(&error);
}

const skep_error *skep_task_ask(const char *question, const char **answer) {
    skep_part part = skep_text_part(question);
    skep_parts parts;
    const skep_error *error = skep_task_ask_parts((skep_parts){&part, 1}, &parts);
    *answer = error ? NULL : skep_parts_text(parts);
    return error;
}

const skep_error *skep_task_sleep(uint64_t milliseconds) {
    wit_host_error_t error;
    return skep_agent_pause_sleep(milliseconds, &error) ? NULL : skep_lift_error_(&error);
}
