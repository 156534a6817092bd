// The conformance agent in C. Each language has one, and one suite drives them all.
#define _DEFAULT_SOURCE // for nanosleep

#include <errno.h>
#include <skep.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

// Takes the first word off `rest`.
static const char *word(const char **rest) {
    size_t length = strcspn(*rest, " ");
    const char *first = skep_format("%.*s", (int)length, *rest);
    *rest += length + ((*rest)[length] == ' ');
    return first;
}

static skep_outcome text_or_error(const char *text, const skep_error *error) {
    return skep_reply("%s", error ? error->message : text);
}

static skep_outcome file_error(void) {
    return skep_reply("failed: %s", strerror(errno));
}

#define COMMAND(name) static skep_outcome on_##name(const skep_task *task, const char *rest)

COMMAND(echo) {
    return skep_reply("%s", rest);
}

COMMAND(fail) {
    return skep_fail("%s", rest);
}

COMMAND(reject) {
    return skep_reject("%s", rest);
}

COMMAND(throw) {
    fprintf(stderr, "%s\n", rest);
    abort(); // conformance-throw
}

COMMAND(stream) {
    skep_status("streaming");
    for (int i = 0; i < atoi(rest); i++) skep_chunk("%d", i);
    return skep_done();
}

COMMAND(ask) {
    return skep_ask("Which city?");
}

COMMAND(pauses) {
    const char *answer = "", *child;
    skep_parts result = {0};
    const skep_error *error = skep_task_ask("Sure?", &answer);
    if (!error) error = skep_task_sleep(10);
    if (!error) error = skep_mesh_start(rest, NULL, SKEP_PARTS(skep_text_part("ask")), &child);
    if (!error) error = skep_mesh_wait_relaying(child, &result);
    return error ? text_or_error("", error) : skep_reply("%s, %s", answer, skep_parts_text(result));
}

COMMAND(artifact) {
    skep_artifact(rest, SKEP_PARTS(skep_text_part("content")));
    return skep_reply("done");
}

COMMAND(parts) {
    skep_part *others = skep_alloc(task->parts.count, sizeof *others);
    size_t count = 0;
    for (size_t i = 0; i < task->parts.count; i++) {
        bool is_command = count == i && task->parts.items[i].kind == SKEP_PART_TEXT;
        if (!is_command) others[count++] = task->parts.items[i];
    }
    return skep_reply_parts((skep_parts){others, count});
}

COMMAND(whoami) {
    return skep_reply("%s %s %s %s", task->id, task->context_id, task->method, skep_caller(task));
}

COMMAND(config) {
    const char *value = skep_config_get(rest);
    return skep_reply("%s", value ? value : "unset");
}

COMMAND(log) {
    skep_log(SKEP_LOG_WARN, "%s", rest);
    return skep_reply("done");
}

COMMAND(random) {
    return skep_reply("%d", rand());
}

COMMAND(now) {
    return skep_reply("%lld", (long long)time(NULL));
}

COMMAND(sleep) {
    long milliseconds = atol(rest);
    nanosleep(&(struct timespec){milliseconds / 1000, milliseconds % 1000 * 1000000}, NULL);
    return skep_reply("done");
}

COMMAND(count) {
    static int count;
    return skep_reply("%d", ++count);
}

COMMAND(set) {
    const char *key = word(&rest);
    return text_or_error("done", skep_state_set(key, skep_bytes_of(rest)));
}

COMMAND(delete) {
    return text_or_error("done", skep_state_delete(rest));
}

COMMAND(get) {
    skep_bytes value;
    const skep_error *error = skep_state_get(rest, &value);
    return text_or_error(value.data ? value.data : "unset", error);
}

COMMAND(keys) {
    skep_strings keys;
    const skep_error *error = skep_state_keys(rest, &keys);
    return text_or_error(skep_join(keys, ","), error);
}

COMMAND(swap) {
    const char *key = word(&rest), *expected = word(&rest);
    if (strcmp(expected, "-") == 0) expected = NULL;
    bool swapped;
    const skep_error *error = skep_state_swap(key, skep_bytes_of(expected), skep_bytes_of(rest), &swapped);
    return text_or_error(swapped ? "true" : "false", error);
}

COMMAND(peers) {
    skep_peers peers = skep_mesh_peers();
    const char **names = skep_alloc(peers.count, sizeof *names);
    for (size_t i = 0; i < peers.count; i++) names[i] = peers.items[i].name;
    return skep_reply("%s", skep_join((skep_strings){names, peers.count}, ","));
}

COMMAND(call) {
    const char *agent = word(&rest), *children[2];
    skep_parts results[2] = {{0}, {0}};
    const skep_error *error = NULL;
    for (int i = 0; i < 2 && !error; i++)
        error = skep_mesh_start(agent, NULL, SKEP_PARTS(skep_text_part(rest)), &children[i]);
    for (int i = 0; i < 2 && !error; i++) error = skep_mesh_wait(children[i], &results[i]);
    return text_or_error(skep_format("%s+%s", skep_parts_text(results[0]), skep_parts_text(results[1])),
                         error);
}

COMMAND(publish) {
    const char *topic = word(&rest);
    return text_or_error("done", skep_mesh_publish(topic, skep_text_part(rest)));
}

COMMAND(fetch) {
    const char *method = word(&rest), *url = word(&rest);
    skep_request request = {method, url, SKEP_HEADERS({"x-test", "1"}), skep_bytes_of(rest)};
    skep_response response;
    const skep_error *error = skep_http_fetch(&request, &response);
    return text_or_error(error ? NULL : skep_format("%d %s", response.status, response.body.data), error);
}

COMMAND(chat) {
    const char *model = word(&rest), *reply;
    const skep_error *error = skep_llm_prompt(model, rest, false, &reply);
    return text_or_error(reply, error);
}

COMMAND(relay) {
    const char *model = word(&rest), *reply;
    const skep_error *error = skep_llm_prompt(model, rest, true, &reply);
    return error ? text_or_error(NULL, error) : skep_done();
}

COMMAND(read) {
    enum { LONGEST = 64 * 1024 };
    FILE *file = fopen(rest, "r");
    if (!file) return file_error();
    char *text = skep_alloc(LONGEST + 1, 1);
    fread(text, 1, LONGEST, file);
    skep_outcome outcome = ferror(file) ? file_error() : skep_reply("%s", text);
    fclose(file);
    return outcome;
}

COMMAND(write) {
    FILE *file = fopen(word(&rest), "w");
    if (!file) return file_error();
    bool is_written = fputs(rest, file) != EOF;
    return fclose(file) == 0 && is_written ? skep_reply("done") : file_error();
}

COMMAND(together) {
    skep_call calls[10];
    const skep_error *error = NULL;
    for (int n = 0; n < 10 && !error; n++) {
        const char *chat = skep_format("{\"messages\":[{\"role\":\"user\",\"content\":\"together %d\"}]}", n);
        skep_request request = {.url = skep_format("%s/together/%d", rest, n)};
        error = n < 5 ? skep_http_start(&request, &calls[n]) : skep_llm_start("default", chat, &calls[n]);
    }
    for (int n = 0; n < 10 && !error; n++) {
        skep_response response = {0};
        const char *message = NULL;
        error = n < 5 ? skep_http_wait(&calls[n], &response) : skep_llm_wait(&calls[n], &message);
        if (!error)
            skep_chunk("%s",
                       n < 5 ? response.body.data : skep_json_string(skep_json_get(message, "content")));
    }
    return text_or_error("", error);
}

COMMAND(stalls) {
    skep_call call;
    skep_response head;
    skep_bytes chunk = {0}, more;
    const skep_error *error = skep_http_start(&(skep_request){.url = skep_format("%s/drip", rest)}, &call);
    if (!error) error = skep_http_head(&call, &head);
    if (!error) error = skep_http_chunk(&call, &chunk);
    if (error) return text_or_error(NULL, error);
    call.timeout_ms = 10;
    error = skep_http_chunk(&call, &more);
    skep_cancel(&call);
    return skep_reply("%s, %s", chunk.data, error ? "gave up" : "more");
}

COMMAND(expire) {
    bool swapped;
    const skep_error *error = skep_state_set_for("brief", skep_bytes_of("1"), 1);
    if (!error)
        error = skep_state_swap_for("long", skep_bytes_of(NULL), skep_bytes_of("2"), 3600000, &swapped);
    return text_or_error("done", error);
}

#define ENTRY(name) \
    { #name, on_##name }

static const struct {
    const char *name;
    skep_outcome (*run)(const skep_task *task, const char *rest);
} commands[] = {
    ENTRY(echo),   ENTRY(fail),     ENTRY(reject), ENTRY(throw),  ENTRY(stream), ENTRY(ask),  ENTRY(artifact),
    ENTRY(parts),  ENTRY(whoami),   ENTRY(config), ENTRY(log),    ENTRY(random), ENTRY(now),  ENTRY(sleep),
    ENTRY(count),  ENTRY(set),      ENTRY(delete), ENTRY(get),    ENTRY(keys),   ENTRY(swap), ENTRY(peers),
    ENTRY(call),   ENTRY(publish),  ENTRY(fetch),  ENTRY(chat),   ENTRY(relay),  ENTRY(read), ENTRY(write),
    ENTRY(pauses), ENTRY(together), ENTRY(stalls), ENTRY(expire),
};

static const char *first_text(skep_parts parts) {
    for (size_t i = 0; i < parts.count; i++) {
        if (parts.items[i].kind == SKEP_PART_TEXT) return parts.items[i].content.data;
    }
    return "";
}

static skep_outcome on_message(const skep_task *task) {
    if (task->answer) return skep_reply("%s after %zu", task->answer, task->history.count);
    const char *rest = first_text(task->parts), *name = word(&rest);
    for (size_t i = 0; i < sizeof commands / sizeof *commands; i++) {
        if (strcmp(commands[i].name, name) == 0) return commands[i].run(task, rest);
    }
    return skep_reject("unknown command: %s", name);
}

static skep_outcome add(const skep_task *task) {
    return skep_reply_json("%lld", skep_arg_integer(task, "a") + skep_arg_integer(task, "b"));
}

static skep_outcome greet(const skep_task *task) {
    return skep_reply("Hello, %s!", skep_arg_string(task, "name"));
}

static const char *json_or(const skep_task *task, const char *name, const char *usual) {
    skep_type type = skep_json_type(skep_arg_json(task, name));
    return type == SKEP_INVALID || type == SKEP_NULL ? usual : skep_arg_json(task, name);
}

static skep_outcome shelve(const skep_task *task) {
    return skep_reply_json("{\"title\":%s,\"copies\":%s,\"price\":%s,\"signed\":%s,\"at\":%s}",
                           skep_json_quote(skep_arg_string(task, "title")), json_or(task, "copies", "1"),
                           json_or(task, "price", "0"), json_or(task, "signed", "false"),
                           json_or(task, "at", "[0,0]"));
}

static const skep_skill skills[] = {
    {"shelve", "Gives its arguments back.",
     SKEP_PARAMS({"title", SKEP_STRING}, {"copies", SKEP_INTEGER, .optional = true},
                 {"price", SKEP_NUMBER, .optional = true}, {"signed", SKEP_BOOLEAN, .optional = true},
                 {"at", SKEP_ARRAY, .optional = true}),
     shelve, .output_schema = "{\"type\":\"object\",\"required\":[\"title\"]}"},
    {"add", "Adds two numbers.", SKEP_PARAMS({"a", SKEP_INTEGER}, {"b", SKEP_INTEGER}), add,
     .output_schema = "{\"type\":\"integer\"}", .hints = SKEP_READ_ONLY},
    {"greet", "Greets someone.", SKEP_PARAMS({"name", SKEP_STRING}), greet},
};

static skep_outcome greeting(const skep_task *task) {
    return skep_reply("hello");
}

static skep_outcome user(const skep_task *task) {
    return skep_reply("user %s", skep_arg_string(task, "id"));
}

static const skep_resource resources[] = {
    {"test://greeting", "greeting", "A greeting.", greeting, .media_type = "text/plain"},
    {"test://users/{id}", "user", "One user.", user},
};

static skep_outcome review(const skep_task *task) {
    return skep_reply("Review: %s", skep_arg_string(task, "code"));
}

static const skep_prompt prompts[] = {
    {"review", "Asks for a review.", SKEP_PARAMS({"code", SKEP_STRING}), review},
};

SKEP_AGENT("Conformance agent", .skills = SKEP_SKILLS(skills), .resources = SKEP_RESOURCES(resources),
           .prompts = SKEP_PROMPTS(prompts), .on_message = on_message);
