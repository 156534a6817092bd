// The `calls` interface.
#include <string.h>

#include "convert.h"

const skep_error *skep_http_start(const skep_request *request, skep_call *call) {
    skep_agent_http_request_t lowered = skep_lower_request_(request);
    wit_host_error_t error;
    *call = (skep_call){0};
    return skep_agent_calls_send(&lowered, &call->id_, &error) ? NULL : skep_lift_error_(&error);
}

const skep_error *skep_llm_start(const char *model, const char *request, skep_call *call) {
    wit_string_t name = skep_lower_string_(model), body = skep_lower_string_(request);
    wit_host_error_t error;
    *call = (skep_call){0};
    return skep_agent_calls_chat(&name, &body, &call->id_, &error) ? NULL : skep_lift_error_(&error);
}

// Gives the call's next event, which must be of the `wanted` kind or else the end.
static const skep_error *next_event(const skep_call *call, uint8_t wanted, skep_agent_calls_event_t *event) {
    static const skep_error late = {SKEP_ERROR_FAILED, "failed: nothing came within the call's timeout"};
    static const skep_error other = {SKEP_ERROR_FAILED, "failed: the call was read out of order"};
    uint32_t id = call->id_;
    uint64_t nanoseconds = (uint64_t)call->timeout_ms * 1000000;
    skep_agent_calls_tuple2_call_event_t found;
    if (!skep_agent_calls_next(&(skep_agent_calls_list_call_t){&id, 1}, nanoseconds ? &nanoseconds : NULL,
                               &found)) {
        return &late;
    }
    *event = found.f1;
    if (event->tag == SKEP_AGENT_CALLS_EVENT_FAILED) return skep_lift_error_(&event->val.failed);
    bool is_end_of_body = wanted == SKEP_AGENT_CALLS_EVENT_CHUNK && event->tag == SKEP_AGENT_CALLS_EVENT_END;
    return event->tag == wanted || is_end_of_body ? NULL : &other;
}

const skep_error *skep_http_head(const skep_call *call, skep_response *response) {
    skep_agent_calls_event_t event;
    const skep_error *error = next_event(call, SKEP_AGENT_CALLS_EVENT_HEAD, &event);
    *response = (skep_response){0};
    if (error) return error;
    *response = (skep_response){event.val.head.status, skep_lift_headers_(event.val.head.headers), {"", 0}};
    return NULL;
}

const skep_error *skep_http_chunk(const skep_call *call, skep_bytes *chunk) {
    skep_agent_calls_event_t event;
    const skep_error *error = next_event(call, SKEP_AGENT_CALLS_EVENT_CHUNK, &event);
    bool has_chunk = !error && event.tag == SKEP_AGENT_CALLS_EVENT_CHUNK;
    *chunk = has_chunk ? skep_lift_bytes_(event.val.chunk) : (skep_bytes){0};
    return error;
}

const skep_error *skep_http_wait(const skep_call *call, skep_response *response) {
    const skep_error *error = skep_http_head(call, response);
    char *body = NULL;
    size_t room = 0;
    skep_bytes chunk;
    while (!error) {
        error = skep_http_chunk(call, &chunk);
        if (!chunk.data) break;
        size_t size = response->body.size + chunk.size;
        if (size >= room) {
            room = 2 * size + 1;
            body = memcpy(skep_alloc(room, 1), response->body.data, response->body.size);
        }
        memcpy(body + response->body.size, chunk.data, chunk.size);
        response->body = (skep_bytes){body, size};
    }
    if (error) *response = (skep_response){0};
    return error;
}

const skep_error *skep_llm_wait(const skep_call *call, const char **message) {
    skep_agent_calls_event_t event;
    const skep_error *error = next_event(call, SKEP_AGENT_CALLS_EVENT_REPLY, &event);
    *message = error ? NULL : skep_lift_string_(event.val.reply);
    return error;
}

void skep_cancel(const skep_call *call) {
    skep_agent_calls_cancel(call->id_);
}
