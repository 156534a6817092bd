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
    const char *args;       // a JSON object: the checked arguments. NULL in `on_message`
    const char *extra;      // a JSON object with `caller`, `metadata` and more, or NULL
} skep_task;

// Who sent the task, such as `key:ci` or `anonymous`. NULL if the gateway doesn't say.
const char *skep_caller(const skep_task *task);

// A skill's or a prompt's arguments, or a URI's variables. One that was left out gives NULL, 0 or false.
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

// MCP's tool annotations, joined with `|`. Clients assume the opposite of each that is left out.
enum { SKEP_READ_ONLY = 1, SKEP_NOT_DESTRUCTIVE = 2, SKEP_IDEMPOTENT = 4, SKEP_CLOSED_WORLD = 8 };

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
    unsigned hints;    // such as SKEP_READ_ONLY
} skep_skill;

typedef struct {
    const skep_skill *items;
    size_t count;
} skep_skills;

// What MCP clients read by its URI. It needs `uri`, `name` and `run`.
//
// A URI with variables is a template, and skep_arg_string() reads each by its name. `{name}` ends
// before any `/`, `?` or `#`, and `{+name}` may hold them.
typedef struct {
    const char *uri;
    const char *name;
    const char *description;
    skep_handler *run;
    const char *media_type;
    const char *title; // for people
} skep_resource;

typedef struct {
    const skep_resource *items;
    size_t count;
} skep_resources;

// Messages that an MCP client fills in and gives to its model. It needs `name` and `run`.
// Each part of the result is one message: the user's, unless skep_assistant_part() made it.
typedef struct {
    const char *name;
    const char *description;
    skep_params params; // checked before `run` is called
    skep_handler *run;
    const char *title; // for people
} skep_prompt;

typedef struct {
    const skep_prompt *items;
    size_t count;
} skep_prompts;

// A task goes to the skill that it names, else to `on_message`. Without `on_message`, a task that
// names no skill goes to the only one, and any other is rejected with the list of skills.
typedef struct {
    const char *description;
    skep_skills skills;
    skep_handler *on_message;
    const char *version; // 0.1.0 by default
    const char *extra;   // a JSON object of further A2A card fields
    skep_resources resources;
    skep_prompts prompts;
} skep_agent;

// Initialises a skep_params: `.params = SKEP_PARAMS({"a", SKEP_NUMBER}, {"b", SKEP_NUMBER})`.
#define SKEP_PARAMS(...) SKEP_LIST_(skep_param, __VA_ARGS__)

// Initialises a skep_skills from an array: `.skills = SKEP_SKILLS(skills)`.
#define SKEP_SKILLS(array) \
    { (array), sizeof(array) / sizeof *(array) }

// The same for `.resources` and `.prompts`.
#define SKEP_RESOURCES(array) SKEP_SKILLS(array)
#define SKEP_PROMPTS(array) SKEP_SKILLS(array)

// Defines the agent: its description, then other fields of skep_agent by name. Use it once.
#define SKEP_AGENT(...) const skep_agent SKEP_AGENT_definition = {.description = __VA_ARGS__}
extern const skep_agent SKEP_AGENT_definition;

#endif
