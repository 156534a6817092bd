#include <skep.h>

static skep_outcome greet(const skep_task *task) {
    return skep_reply("Hello, %s!", skep_arg_string(task, "name"));
}

static const skep_skill skills[] = {
    {"greet", "Greets someone.", SKEP_PARAMS({"name", SKEP_STRING, "Who to greet."}), greet},
};

SKEP_AGENT("Greets people", .skills = SKEP_SKILLS(skills));
