// An agent, the tasks that it gets, and how it answers.
#ifndef SKEP_AGENT_H
#define SKEP_AGENT_H

#include "json.h"
#include "part.h"

typedef enum { SKEP_ROLE_USER, SKEP_ROLE_AGENT } skep_role;

typedef struct {
    skep_role role;
    skep_parts parts;
    const char *extra; // a JSON object, or NULL
} skep_message;

typedef struct {
    const skep_message *items;
    size_t count;
} skep_messages;

// One turn of work.
typedef struct {
    const char *id;
    const char *context_id; // shared by the tasks of one conversation
    const char *method;     // such as `message/send` or `tools/call`
    const char *skill;      // the one that the caller named, or NULL
    skep_parts parts;       // this turn's message
    const char *text;       // its text parts, joined
    const char *answer;     // the same after a question, and NULL on the first turn
    skep_parts request;     // the message that started the task
    skep_messages history;  // the earlier turns, oldest first
    const char *args;       // a JSON object: a skill's checked arguments. NULL in `on_message`
    const char *extra;      // a JSON object with `caller`, `metadata` and more, or NULL
} skep_task;

// Who sent the task, such as `key:ci` or `anonymous`. NULL if the gateway doesn't say.
const char *skep_caller(const skep_task *task);

// A skill's arguments. One that was left out gives NULL, 0 or false.
const char *skep_arg_string(const skep_task *task, const char *name);
long long skep_arg_integer(const skep_task *task, const char *name);
double skep_arg_number(const skep_task *task, const char *name);
bool skep_arg_boolean(const skep_task *task, const char *name);
const char *skep_arg_json(const skep_task *task, const char *name);

typedef enum { SKEP_COMPLETED, SKEP_ASKED, SKEP_REJECTED, SKEP_FAILED } skep_outcome_kind;

// How a turn ends. The functions below make one.
typedef struct {
    skep_outcome_kind kind;
    skep_parts parts; // the result, the question or the reason
} skep_outcome;

// These complete the task. Their parts follow whatever skep_chunk() has sent.
skep_outcome skep_reply(const char *format, ...) SKEP_PRINTF_(1);
skep_outcome skep_reply_json(const char *format, ...) SKEP_PRINTF_(1);
skep_outcome skep_reply_parts(skep_parts parts);
skep_outcome skep_done(void);

// These ask the caller a question. The function runs again from the top, with `task->answer` set.
skep_outcome skep_ask(const char *format, ...) SKEP_PRINTF_(1);
skep_outcome skep_ask_parts(skep_parts parts);

skep_outcome skep_reject(const char *format, ...) SKEP_PRINTF_(1);
skep_outcome skep_fail(const char *format, ...) SKEP_PRINTF_(1);

typedef skep_outcome skep_handler(const skep_task *task);

// The structs below may gain fields, always at the end. Any field that is left out has a default.

typedef struct {
    const char *name;
    skep_type type;
    const char *description;
    bool optional;
} skep_param;

typedef struct {
    const skep_param *items;
    size_t count;
} skep_params;

// One thing that an agent can do. It needs `id` and `run`.
typedef struct {
    const char *id;
    const char *description;
    skep_params params; // checked before `run` is called
    skep_handler *run;
    const char *name; // for people; the id by default
    skep_strings tags;
    skep_strings examples;
    const char *input_schema; // a JSON Schema; made from `params` by default
    const char *output_schema;
    const char *extra; // a JSON object of further A2A fields, and MCP `annotations`
} skep_skill;

typedef struct {
    const skep_skill *items;
    size_t count;
} skep_skills;

// A task goes to the skill that it names, else to `on_message`. Without `on_message`, a task that
// names no skill goes to the only one, and any other is rejected with the list of skills.
typedef struct {
    const char *description;
    skep_skills skills;
    skep_handler *on_message;
    const char *version; // 0.1.0 by default
    const char *extra;   // a JSON object of further A2A card fields
} skep_agent;

// Initialises a skep_params: `.params = SKEP_PARAMS({"a", SKEP_NUMBER}, {"b", SKEP_NUMBER})`.
#define SKEP_PARAMS(...) SKEP_LIST_(skep_param, __VA_ARGS__)

// Initialises a skep_skills from an array: `.skills = SKEP_SKILLS(skills)`.
#define SKEP_SKILLS(array) \
    { (array), sizeof(array) / sizeof *(array) }

// Defines the agent: its description, then other fields of skep_agent by name. Use it once.
#define SKEP_AGENT(...) const skep_agent SKEP_AGENT_definition = {.description = __VA_ARGS__}
extern const skep_agent SKEP_AGENT_definition;

#endif
