// The `output` interface. Each call gives back the memory that it used, since it is often in a loop.
#include "convert.h"

_Static_assert(SKEP_LOG_DEBUG == SKEP_AGENT_OUTPUT_LEVEL_DEBUG &&
                   SKEP_LOG_INFO == SKEP_AGENT_OUTPUT_LEVEL_INFO &&
                   SKEP_LOG_WARN == SKEP_AGENT_OUTPUT_LEVEL_WARN &&
                   SKEP_LOG_ERROR == SKEP_AGENT_OUTPUT_LEVEL_ERROR,
               "skep_log() passes its level on unchanged");

void skep_status(const char *format, ...) {
    skep_checkpoint mark = skep_mark();
    const char *text;
    FORMAT_INTO(text);
    wit_string_t lowered = skep_lower_string_(text);
    skep_agent_output_status(&lowered);
    skep_release(mark);
}

void skep_chunk(const char *format, ...) {
    skep_checkpoint mark = skep_mark();
    const char *text;
    FORMAT_INTO(text);
    skep_chunk_part(skep_text_part(text));
    skep_release(mark);
}

void skep_chunk_part(skep_part part) {
    skep_checkpoint mark = skep_mark();
    wit_part_t lowered = skep_lower_part_(part);
    skep_agent_output_chunk(&lowered);
    skep_release(mark);
}

void skep_artifact(const char *name, skep_parts parts) {
    skep_checkpoint mark = skep_mark();
    wit_string_t lowered_name = skep_lower_string_(name);
    skep_agent_output_list_part_t lowered_parts = {skep_lower_parts_(parts).ptr, parts.count};
    skep_agent_output_artifact(&lowered_name, &lowered_parts);
    skep_release(mark);
}

void skep_detail(const char *json) {
    skep_checkpoint mark = skep_mark();
    wit_string_t lowered = skep_lower_string_(json);
    skep_agent_output_detail(&lowered);
    skep_release(mark);
}

void skep_log(skep_log_level level, const char *format, ...) {
    skep_checkpoint mark = skep_mark();
    const char *text;
    FORMAT_INTO(text);
    wit_string_t lowered = skep_lower_string_(text);
    skep_agent_output_log((uint8_t)level, &lowered);
    skep_release(mark);
}
