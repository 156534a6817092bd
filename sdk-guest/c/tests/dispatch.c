#include "test.h"

static skep_outcome show_args(const skep_task *task) {
    return skep_reply("%s", task->args);
}

static skep_outcome book(const skep_task *task) {
    if (!task->answer) return skep_ask("When?");
    return skep_reply("%s on %s", skep_arg_string(task, "city"), task->answer);
}

static skep_outcome handle(const skep_task *task) {
    return skep_reply("handled %s", task->text);
}

static const skep_skill skills[] = {
    {"add", "", SKEP_PARAMS({"a", SKEP_INTEGER, "The \"first\"."}, {"b", SKEP_NUMBER, .optional = true}),
     show_args},
    {"greet", "", SKEP_PARAMS({"name", SKEP_STRING}), show_args},
    {"square", "", SKEP_PARAMS({"n", SKEP_NUMBER}), show_args},
    {"book", "", SKEP_PARAMS({"city"}), book},
    {"ping", .run = show_args},
};
static const skep_agent all = {.skills = SKEP_SKILLS(skills)};

#define LISTED "; this agent's skills are: add(a, b), greet(name), square(n), book(city), ping()"

static const char *run(skep_agent agent, skep_task task) {
    static const char *const kinds[] = {"", "asked: ", "rejected: ", "failed: "};
    skep_outcome outcome = skep_dispatch_(&agent, task);
    return skep_format("%s%s", kinds[outcome.kind], skep_parts_text(outcome.parts));
}

static const char *with_text(skep_agent agent, const char *skill, const char *text) {
    return run(agent, (skep_task){.skill = skill, .parts = SKEP_PARTS(skep_text_part(text))});
}

static const char *with_data(const char *skill, const char *json) {
    return run(all,
               (skep_task){.skill = skill, .parts = SKEP_PARTS(skep_text_part("x"), skep_data_part(json))});
}

TEST(the_handler_gets_whatever_names_none_of_the_skills) {
    skep_agent agent = {.skills = SKEP_SKILLS(skills), .on_message = handle};
    EXPECT_TEXT(with_text(agent, NULL, "hi"), "handled hi");
    EXPECT_TEXT(with_text(agent, "other", "hi"), "handled hi");
    EXPECT_TEXT(with_text(agent, "ping", "hi"), "{}");
}

TEST(without_a_handler_the_only_skill_runs_or_the_skills_are_listed) {
    EXPECT_TEXT(with_text((skep_agent){.skills = {&skills[1], 1}}, NULL, "Ada"), "{\"name\":\"Ada\"}");
    EXPECT_TEXT(with_text(all, NULL, "hi"), "rejected: name a skill" LISTED);
    EXPECT_TEXT(with_text(all, "other", "hi"), "rejected: there is no skill `other`" LISTED);
}

TEST(text_fills_a_sole_parameter_as_its_type_wants) {
    EXPECT_TEXT(with_text(all, "greet", "42"), "{\"name\":\"42\"}");
    EXPECT_TEXT(with_text(all, "square", "42"), "{\"n\":42}");
    EXPECT_TEXT(with_text(all, "greet", "{\"name\":\"Ada\"}"), "{\"name\":\"Ada\"}");
    EXPECT_TEXT(with_text(all, "greet", "{}"), "{\"name\":\"{}\"}");
    EXPECT_TEXT(with_text(all, "greet", ""), "rejected: the argument `name` is missing");
    EXPECT_TEXT(with_text(all, "square", "1,\"x\":2"),
                "rejected: the argument `n` is invalid: expected number, got string");
}

TEST(data_comes_before_text) {
    EXPECT_TEXT(with_data("square", "3"), "{\"n\":3}");
    EXPECT_TEXT(with_data("greet", "{\"name\":\"Ada\"}"), "{\"name\":\"Ada\"}");
    EXPECT_TEXT(with_data("greet", "{}"), "rejected: the argument `name` is missing");
}

TEST(several_parameters_take_an_object) {
    EXPECT_TEXT(with_text(all, "add", "{\"a\":2.0,\"b\":null}"), "{\"a\":2.0,\"b\":null}");
    EXPECT_TEXT(with_text(all, "add", " "), "rejected: the argument `a` is missing");
    EXPECT_TEXT(with_data("add", "{\"a\":1.5}"),
                "rejected: the argument `a` is invalid: expected integer, got number");
    EXPECT_TEXT(with_text(all, "add", "1 2"), "rejected: `add` takes a JSON object of arguments" LISTED);
}

TEST(after_an_answer_a_skill_has_its_first_arguments) {
    EXPECT_TEXT(with_text(all, "book", "Oslo"), "asked: When?");
    skep_message history[] = {
        {SKEP_ROLE_USER, SKEP_PARTS(skep_text_part("Oslo"))},
        {SKEP_ROLE_AGENT, SKEP_PARTS(skep_text_part("When?"))},
    };
    skep_task task = {
        .skill = "book", .parts = SKEP_PARTS(skep_text_part("Monday")), .history = {history, 2}};
    EXPECT_TEXT(run(all, task), "Oslo on Monday");
}

TEST(the_schema_comes_from_the_parameters) {
    EXPECT_TEXT(skep_input_schema_(&skills[0]),
                "{\"type\":\"object\",\"properties\":{"
                "\"a\":{\"type\":\"integer\",\"description\":\"The \\\"first\\\".\"},"
                "\"b\":{\"type\":\"number\"}},\"required\":[\"a\"]}");
    EXPECT_TEXT(skep_json_get(skep_input_schema_(&skills[3]), "properties"), "{\"city\":{}}");
    EXPECT_TEXT(skep_input_schema_(&skills[4]), "{\"type\":\"object\",\"properties\":{}}");
}

TEST(an_unfinished_definition_says_what_it_lacks) {
    EXPECT_TEXT(skep_check_agent_(&all), NULL);
    EXPECT_TEXT(skep_check_agent_(&(skep_agent){"Idle"}),
                "SKEP_AGENT needs `.skills` or `.on_message`, or else `.resources` or `.prompts`");
    EXPECT_TEXT(skep_check_agent_(&(skep_agent){.skills = {&(skep_skill){"idle"}, 1}}),
                "skill number 1 needs both `.id` and `.run`");
}
