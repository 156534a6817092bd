// The `mesh` interface.
#include "convert.h"

skep_peers skep_mesh_peers(void) {
    skep_agent_mesh_list_peer_t list;
    skep_agent_mesh_peers(&list);
    skep_peer *peers = skep_alloc(list.len, sizeof *peers);
    for (size_t i = 0; i < list.len; i++) {
        peers[i] = (skep_peer){skep_lift_string_(list.ptr[i].name), skep_lift_card_(&list.ptr[i].card)};
    }
    return (skep_peers){peers, list.len};
}

const skep_error *skep_mesh_start(const char *agent, const char *skill, skep_parts parts,
                                  const char **task_id) {
    wit_string_t name = skep_lower_string_(agent), skill_id = skep_lower_string_(skill), id;
    skep_agent_mesh_list_part_t message = {skep_lower_parts_(parts).ptr, parts.count};
    wit_host_error_t error;
    bool ok = skep_agent_mesh_start(&name, skill ? &skill_id : NULL, &message, &id, &error);
    *task_id = ok ? skep_lift_string_(id) : NULL;
    return ok ? NULL : skep_lift_error_(&error);
}

const skep_error *skep_mesh_wait(const char *task_id, skep_parts *result) {
    wit_string_t id = skep_lower_string_(task_id);
    skep_agent_mesh_list_part_t parts;
    wit_host_error_t error;
    bool ok = skep_agent_mesh_wait(&id, &parts, &error);
    *result = ok ? skep_lift_parts_((wit_list_part_t){parts.ptr, parts.len}) : (skep_parts){0};
    return ok ? NULL : skep_lift_error_(&error);
}

const skep_error *skep_mesh_wait_relaying(const char *task_id, skep_parts *result) {
    wit_string_t id = skep_lower_string_(task_id);
    wit_host_error_t error;
    *result = (skep_parts){0};
    for (;;) {
        skep_agent_mesh_reply_t reply;
        if (!skep_agent_mesh_next(&id, &reply, &error)) return skep_lift_error_(&error);
        // Both cases hold a list of parts.
        skep_parts parts = skep_lift_parts_((wit_list_part_t){reply.val.asked.ptr, reply.val.asked.len});
        if (reply.tag == SKEP_AGENT_MESH_REPLY_COMPLETED) {
            *result = parts;
            return NULL;
        }
        const skep_error *unanswered = skep_task_ask_parts(parts, &parts);
        if (unanswered) return unanswered;
        skep_agent_mesh_list_part_t answer = {skep_lower_parts_(parts).ptr, parts.count};
        if (!skep_agent_mesh_answer(&id, &answer, &error)) return skep_lift_error_(&error);
    }
}

const skep_error *skep_mesh_call(const char *agent, const char *skill, skep_parts parts, skep_parts *result) {
    const char *task_id;
    const skep_error *error = skep_mesh_start(agent, skill, parts, &task_id);
    *result = (skep_parts){0};
    return error ? error : skep_mesh_wait(task_id, result);
}

const skep_error *skep_mesh_publish(const char *topic, skep_part data) {
    wit_string_t name = skep_lower_string_(topic);
    wit_part_t part = skep_lower_part_(data);
    wit_host_error_t error;
    return skep_agent_mesh_publish(&name, &part, &error) ? NULL : skep_lift_error_(&error);
}
