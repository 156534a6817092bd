// Which function gets a task.
#include <string.h>

#include "internal.h"

const char *skep_caller(const skep_task *task) {
    return skep_json_string(skep_json_get(task->extra, "caller"));
}

static const char *check_params(skep_params params, const char *owner) {
    for (size_t i = 0; i < params.count; i++) {
        const skep_param *param = &params.items[i];
        if (!param->name || param->type < SKEP_ANY || param->type > SKEP_OBJECT)
            return skep_format("parameter number %zu of `%s` needs a name and a type", i + 1, owner);
    }
    return NULL;
}

static const char *check_extra(const char *extra, const char *owner) {
    if (!extra || skep_json_type(extra) == SKEP_OBJECT) return NULL;
    return skep_format("the `.extra` of `%s` must be a JSON object", owner);
}

const char *skep_check_agent_(const skep_agent *agent) {
    if (!agent->skills.count && !agent->on_message && !agent->resources.count && !agent->prompts.count)
        return "SKEP_AGENT needs `.skills` or `.on_message`, or else `.resources` or `.prompts`";
    const char *problem = check_extra(agent->extra, "SKEP_AGENT");
    for (size_t i = 0; !problem && i < agent->skills.count; i++) {
        const skep_skill *skill = &agent->skills.items[i];
        if (!skill->id || !skill->run)
            return skep_format("skill number %zu needs both `.id` and `.run`", i + 1);
        problem = check_params(skill->params, skill->id);
        if (!problem) problem = check_extra(skill->extra, skill->id);
    }
    for (size_t i = 0; !problem && i < agent->resources.count; i++) {
        const skep_resource *resource = &agent->resources.items[i];
        if (!resource->uri || !resource->name || !resource->run)
            return skep_format("resource number %zu needs `.uri`, `.name` and `.run`", i + 1);
        problem = skep_check_uri_(resource->uri);
    }
    for (size_t i = 0; !problem && i < agent->prompts.count; i++) {
        const skep_prompt *prompt = &agent->prompts.items[i];
        if (!prompt->name || !prompt->run)
            return skep_format("prompt number %zu needs both `.name` and `.run`", i + 1);
        problem = check_params(prompt->params, prompt->name);
    }
    return problem;
}

static const char *signature(const skep_skill *skill) {
    const char **names = skep_alloc(skill->params.count, sizeof *names);
    for (size_t i = 0; i < skill->params.count; i++) names[i] = skill->params.items[i].name;
    return skep_format("%s(%s)", skill->id, skep_join((skep_strings){names, skill->params.count}, ", "));
}

static skep_outcome reject_with_skills(skep_skills skills, const char *problem) {
    const char **signatures = skep_alloc(skills.count, sizeof *signatures);
    for (size_t i = 0; i < skills.count; i++) signatures[i] = signature(&skills.items[i]);
    const char *list = skep_join((skep_strings){signatures, skills.count}, ", ");
    return skep_reject("%s; this agent's skills are: %s", problem, list);
}

static const skep_skill *find_skill(skep_skills skills, const char *id) {
    for (size_t i = 0; id && i < skills.count; i++) {
        if (strcmp(skills.items[i].id, id) == 0) return &skills.items[i];
    }
    return NULL;
}

static skep_parts first_request(const skep_task *task) {
    for (size_t i = 0; i < task->history.count; i++) {
        if (task->history.items[i].role == SKEP_ROLE_USER) return task->history.items[i].parts;
    }
    return task->parts;
}

skep_outcome skep_dispatch_(const skep_agent *agent, skep_task task) {
    task.text = skep_parts_text(task.parts);
    task.answer = task.history.count ? task.text : NULL;
    task.request = first_request(&task);

    if (agent->resources.count && strcmp(task.method, "resources/read") == 0)
        return skep_read_resource_(agent->resources, task);
    if (agent->prompts.count && strcmp(task.method, "prompts/get") == 0)
        return skep_get_prompt_(agent->prompts, task);

    skep_skills skills = agent->skills;
    const skep_skill *skill = find_skill(skills, task.skill);
    if (!skill) {
        if (agent->on_message) return agent->on_message(&task);
        if (!skills.count) return skep_reject("this agent has only resources or prompts; use an MCP client");
        if (task.skill) return reject_with_skills(skills, skep_format("there is no skill `%s`", task.skill));
        if (skills.count != 1) return reject_with_skills(skills, "name a skill");
        skill = skills.items;
    }
    task.args = skep_read_args_(skill->params, task.request);
    if (!task.args)
        return reject_with_skills(skills, skep_format("`%s` takes a JSON object of arguments", skill->id));
    const char *problem = skep_check_args_(skill->params, task.args);
    return problem ? skep_reject("%s", problem) : skill->run(&task);
}
