#include <string.h>

#include "test.h"

static skep_outcome show_args(const skep_task *task) {
    return skep_reply("%s", task->args);
}

static skep_outcome show_method(const skep_task *task) {
    return skep_reply("%s", task->method);
}

static const skep_resource resources[] = {
    {"app://users/{id}", "user", "One user.", show_args, .media_type = "text/plain"},
    {"app://users/me", "self", .run = show_args, .title = "You"},
    {"app://files/{+folder}/{name}.txt", "file", .run = show_args},
};
static const skep_prompt prompts[] = {
    {"review", "Reviews code.",
     SKEP_PARAMS({"code", SKEP_STRING, "The source."}, {"depth", SKEP_INTEGER, .optional = true}), show_args},
};
static const skep_agent agent = {.resources = SKEP_RESOURCES(resources),
                                 .prompts = SKEP_PROMPTS(prompts),
                                 .extra = " {\"defaultInputModes\":[\"text/plain\"], \"prompts\": 1}"};

// JSON reads better here with ' for ".
static const char *json(const char *text) {
    char *copy = skep_format("%s", text);
    for (char *at = copy; (at = strchr(at, '\''));) *at = '"';
    return copy;
}

static skep_outcome request(const skep_agent *to, const char *method, const char *params) {
    return skep_dispatch_(to,
                          (skep_task){.method = method, .parts = SKEP_PARTS(skep_data_part(json(params)))});
}

static const char *text_of(skep_outcome outcome) {
    return skep_format("%s%s", outcome.kind == SKEP_REJECTED ? "rejected: " : "",
                       skep_parts_text(outcome.parts));
}

static skep_outcome read_uri(const char *uri) {
    return request(&agent, "resources/read", skep_format("{'uri':'%s'}", uri));
}

static const char *review(const char *arguments) {
    return text_of(
        request(&agent, "prompts/get", skep_format("{'name':'review','arguments':%s}", arguments)));
}

TEST(the_card_lists_resources_and_prompts_as_mcp_does) {
    EXPECT_TEXT(skep_check_agent_(&agent), NULL);
    EXPECT_TEXT(skep_card_extra_(&agent),
                json("{'defaultInputModes':['text/plain'],"
                     "'resources':[{'name':'self','title':'You','uri':'app://users/me'}],"
                     "'resourceTemplates':[{'name':'user','description':'One user.',"
                     "'uriTemplate':'app://users/{id}','mimeType':'text/plain'},"
                     "{'name':'file','uriTemplate':'app://files/{+folder}/{name}.txt'}],"
                     "'prompts':[{'name':'review','description':'Reviews code.','arguments':["
                     "{'name':'code','description':'The source.','required':true},"
                     "{'name':'depth','required':false}]}]}"));
}

TEST(hints_and_roles_join_what_extra_has) {
    skep_skill skill = {.hints = SKEP_READ_ONLY | SKEP_CLOSED_WORLD,
                        .extra = json("{'annotations':{'title':'T'}}")};
    EXPECT_TEXT(skep_skill_extra_(&skill),
                json("{'annotations':{'title':'T','readOnlyHint':true,'openWorldHint':false}}"));
    EXPECT_TEXT(skep_assistant_part(skep_text_part("Hi")).extra, json("{'role':'assistant'}"));
    EXPECT_TEXT(skep_assistant_part((skep_part){.extra = json("{'a':1}")}).extra,
                json("{'a':1,'role':'assistant'}"));
}

TEST(a_fixed_uri_beats_a_template_whose_variables_are_decoded) {
    EXPECT_TEXT(text_of(read_uri("app://users/me")), "{}");
    EXPECT_TEXT(text_of(read_uri("app://users/7")), json("{'id':'7'}"));
    EXPECT_TEXT(read_uri("app://users/7").parts.items->media_type, "text/plain");
    EXPECT_TEXT(text_of(read_uri("app://files/a/é/b%20%C3%A9%.txt.txt")),
                json("{'name':'b é%.txt','folder':'a/é'}"));
    EXPECT_TEXT(text_of(read_uri("app://users/a%00%22%4")), "{\"id\":\"a" REPLACEMENT "\\\"%4\"}");
}

TEST(an_unknown_uri_or_prompt_is_rejected_with_the_list) {
    const char *uris[] = {"app://users/", "app://users/7/posts", "app://users/7?x", "app://files/a/bxtxt",
                          ""};
    for (size_t i = 0; i < COUNT(uris); i++) {
        EXPECT_TEXT(text_of(read_uri(uris[i])),
                    skep_format("rejected: there is no resource `%s`; this agent's resources are: "
                                "app://users/{id}, app://users/me, app://files/{+folder}/{name}.txt",
                                uris[i]));
    }
    EXPECT_TEXT(text_of(request(&agent, "prompts/get", "{'name':'x'}")),
                "rejected: there is no prompt `x`; this agent's prompts are: review");
    EXPECT(strstr(text_of(request(&agent, "message/send", "1")), "use an MCP client"));
}

TEST(a_prompt_reads_its_arguments_from_text) {
    EXPECT_TEXT(review("{'code':'42','depth':'2'}"), json("{'code':'42','depth':2}"));
    EXPECT_TEXT(review("{'code':'','depth':''}"), json("{'code':''}"));
    EXPECT_TEXT(review("null"), "rejected: the argument `code` is missing");
    EXPECT_TEXT(review("{'code':'','depth':'x'}"),
                "rejected: the argument `depth` is invalid: expected integer, got string");
}

TEST(an_agent_without_resources_leaves_them_to_its_handler) {
    skep_agent by_hand = {.on_message = show_method};
    EXPECT_TEXT(text_of(request(&by_hand, "resources/read", "{}")), "resources/read");
    EXPECT_TEXT(skep_card_extra_(&by_hand), NULL);
}

static bool is_told(const char *uri, const char *extra, const char *expected) {
    skep_resource resource = {uri, "name", .run = show_args};
    const char *problem = skep_check_agent_(&(skep_agent){.resources = {&resource, 1}, .extra = extra});
    return problem && strstr(problem, expected);
}

TEST(a_definition_that_cannot_work_is_told_why) {
    EXPECT(is_told(NULL, NULL, "resource number 1 needs"));
    EXPECT(is_told("users/{id}", NULL, "must start with a scheme"));
    EXPECT(is_told("a://x", "{broken", "must be a JSON object"));
    const char *uris[] = {"a://{id", "a://{id}}", "a://{}", "a://{", "a://{+", "a://x{?id}"};
    for (size_t i = 0; i < COUNT(uris); i++) EXPECT(is_told(uris[i], NULL, "must be written"));
}
