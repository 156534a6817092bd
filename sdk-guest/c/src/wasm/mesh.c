// The `mesh` interface.
#include "abi.h"

typedef struct {
    abi_slice name;
    abi_card card;
} abi_peer;

IMPORT("mesh", "peers") void skep_import_peers_(abi_slice *);
IMPORT("mesh", "start") void skep_import_start_(SLICE, OPTION, SLICE, abi_result *);
IMPORT("mesh", "wait") void skep_import_wait_(SLICE, abi_result *);
IMPORT("mesh", "publish") void skep_import_publish_(SLICE, PART, abi_result *);

skep_peers skep_mesh_peers(void) {
    abi_slice list;
    skep_import_peers_(&list);
    const abi_peer *from = list.items;
    skep_peer *peers = skep_alloc(list.count, sizeof *peers);
    for (size_t i = 0; i < list.count; i++) {
        peers[i] = (skep_peer){skep_lift_string_(from[i].name), skep_lift_card_(&from[i].card)};
    }
    return (skep_peers){peers, list.count};
}

const skep_error *skep_mesh_start(const char *agent, const char *skill, skep_parts parts,
                                  const char **task_id) {
    abi_slice name = skep_lower_string_(agent), message = skep_lower_parts_(parts);
    abi_option skill_id = skep_lower_option_(skill);
    abi_result result;
    skep_import_start_(FLAT_SLICE(name), FLAT_OPTION(skill_id), FLAT_SLICE(message), &result);
    *task_id = result.is_error ? NULL : skep_lift_string_(result.slice);
    return skep_lift_error_(&result);
}

const skep_error *skep_mesh_wait(const char *task_id, skep_parts *result) {
    abi_slice id = skep_lower_string_(task_id);
    abi_result waited;
    skep_import_wait_(FLAT_SLICE(id), &waited);
    *result = waited.is_error ? (skep_parts){0} : skep_lift_parts_(waited.slice);
    return skep_lift_error_(&waited);
}

const skep_error *skep_mesh_call(const char *agent, const char *skill, skep_parts parts, skep_parts *result) {
    const char *task_id;
    const skep_error *error = skep_mesh_start(agent, skill, parts, &task_id);
    *result = (skep_parts){0};
    return error ? error : skep_mesh_wait(task_id, result);
}

const skep_error *skep_mesh_publish(const char *topic, skep_part data) {
    abi_slice name = skep_lower_string_(topic);
    abi_part part = skep_lower_part_(data);
    abi_result result;
    skep_import_publish_(FLAT_SLICE(name), FLAT_PART(part), &result);
    return skep_lift_error_(&result);
}
