// What the gateway does for an agent. Clocks, sleep and granted files come from the C library.
#ifndef SKEP_HOST_H
#define SKEP_HOST_H

#include <stdint.h>

#include "agent.h"

typedef enum {
    SKEP_ERROR_DENIED,
    SKEP_ERROR_NOT_FOUND,
    SKEP_ERROR_OVER_LIMIT,
    SKEP_ERROR_FAILED
} skep_error_kind;

// A call that can go wrong returns NULL or an error. After an error its last argument is zeroed.
typedef struct {
    skep_error_kind kind;
    const char *message; // starts with the kind, as in `denied: ...`
} skep_error;

#define SKEP_CHECK_ __attribute__((warn_unused_result))

// Reports on the running task. Watchers see each call as it is made.

typedef enum { SKEP_LOG_DEBUG, SKEP_LOG_INFO, SKEP_LOG_WARN, SKEP_LOG_ERROR } skep_log_level;

// Says how the work is going. Not part of the result.
void skep_status(const char *format, ...) SKEP_PRINTF_(1);
// These append to the result.
void skep_chunk(const char *format, ...) SKEP_PRINTF_(1);
void skep_chunk_part(skep_part part);
// Adds a named output beside the result.
void skep_artifact(const char *name, skep_parts parts);
// Says more about how the turn ends, as an object such as `{"metadata": {...}}`.
void skep_detail(const char *json);
// Writes to the gateway's log, as stdout and stderr do.
void skep_log(skep_log_level level, const char *format, ...) SKEP_PRINTF_(2);

// Waits that may take days. The task holds no instance meanwhile.

// Asks the caller, and gives the answer.
SKEP_CHECK_ const skep_error *skep_task_ask(const char *question, const char **answer);
SKEP_CHECK_ const skep_error *skep_task_ask_parts(skep_parts question, skep_parts *answer);
SKEP_CHECK_ const skep_error *skep_task_sleep(uint64_t milliseconds);

// A value from `[config]` in the agent's settings, or NULL.
const char *skep_config_get(const char *key);

// The agent's own key-value store. It outlives tasks, reloads and restarts.

// If the key is absent, `value->data` is NULL.
SKEP_CHECK_ const skep_error *skep_state_get(const char *key, skep_bytes *value);
SKEP_CHECK_ const skep_error *skep_state_set(const char *key, skep_bytes value);
SKEP_CHECK_ const skep_error *skep_state_delete(const char *key);
SKEP_CHECK_ const skep_error *skep_state_keys(const char *prefix, skep_strings *keys);
// Sets `key` only if it still holds `expected`, or is absent and `expected.data` is NULL.
SKEP_CHECK_ const skep_error *skep_state_swap(const char *key, skep_bytes expected, skep_bytes value,
                                              bool *swapped);
// The same two, and the key is gone after that time, unless it is set again before.
SKEP_CHECK_ const skep_error *skep_state_set_for(const char *key, skep_bytes value, uint64_t milliseconds);
SKEP_CHECK_ const skep_error *skep_state_swap_for(const char *key, skep_bytes expected, skep_bytes value,
                                                  uint64_t milliseconds, bool *swapped);

// Other agents and the event bus, as granted by `allow.agents` and `allow.publish`.

typedef struct {
    const char *name;
    skep_agent card; // with schemas, but no `params` and no functions
} skep_peer;

typedef struct {
    const skep_peer *items;
    size_t count;
} skep_peers;

skep_peers skep_mesh_peers(void);
// Starts a child task; `skill` may be NULL. Children run side by side, and end with this turn.
SKEP_CHECK_ const skep_error *skep_mesh_start(const char *agent, const char *skill, skep_parts parts,
                                              const char **task_id);
// A child that asks for input counts as failed.
SKEP_CHECK_ const skep_error *skep_mesh_wait(const char *task_id, skep_parts *result);
// Passes the child's questions to this task's caller, and the answers back.
SKEP_CHECK_ const skep_error *skep_mesh_wait_relaying(const char *task_id, skep_parts *result);
// Starts a child and waits for it.
SKEP_CHECK_ const skep_error *skep_mesh_call(const char *agent, const char *skill, skep_parts parts,
                                             skep_parts *result);
SKEP_CHECK_ const skep_error *skep_mesh_publish(const char *topic, skep_part data);

// HTTP, to the origins in `allow.http`. Any status is a success, and redirects are not followed.

typedef struct {
    const char *name;
    const char *value;
} skep_header;

typedef struct {
    const skep_header *items;
    size_t count;
} skep_headers;

// Initialises a skep_headers: `.headers = SKEP_HEADERS({"Accept", "application/json"})`.
#define SKEP_HEADERS(...) SKEP_LIST_(skep_header, __VA_ARGS__)

typedef struct {
    const char *method; // GET by default
    const char *url;
    skep_headers headers;
    skep_bytes body;
} skep_request;

typedef struct {
    int status;
    skep_headers headers;
    skep_bytes body;
} skep_response;

SKEP_CHECK_ const skep_error *skep_http_fetch(const skep_request *request, skep_response *response);
SKEP_CHECK_ const skep_error *skep_http_get(const char *url, skep_response *response);
// The first header with this name, in any letter case, or NULL.
const char *skep_http_header(const skep_response *response, const char *name);

// The models in `allow.llm`. With `relay`, the reply's text is appended to the result as it arrives.

// Sends one message, and gives the reply's text.
SKEP_CHECK_ const skep_error *skep_llm_prompt(const char *model, const char *prompt, bool relay,
                                              const char **text);
// Sends a chat-completions body without `model` or `stream`, and gives the reply's message as JSON.
SKEP_CHECK_ const skep_error *skep_llm_chat(const char *model, const char *request, bool relay,
                                            const char **message);

// Requests and model calls that run side by side, while the agent goes on. They end with the turn.

typedef struct {
    uint32_t id_;
    uint32_t timeout_ms; // if you set it, each wait fails after this long, and the call goes on
} skep_call;

SKEP_CHECK_ const skep_error *skep_http_start(const skep_request *request, skep_call *call);
// Gives the whole response.
SKEP_CHECK_ const skep_error *skep_http_wait(const skep_call *call, skep_response *response);
// Or else first the status and headers, and then the body as it arrives, until `chunk->data` is NULL.
SKEP_CHECK_ const skep_error *skep_http_head(const skep_call *call, skep_response *response);
SKEP_CHECK_ const skep_error *skep_http_chunk(const skep_call *call, skep_bytes *chunk);
// Like skep_llm_chat, in two steps.
SKEP_CHECK_ const skep_error *skep_llm_start(const char *model, const char *request, skep_call *call);
SKEP_CHECK_ const skep_error *skep_llm_wait(const skep_call *call, const char **message);
// A request that has been sent may still have its effect.
void skep_cancel(const skep_call *call);

#endif
