// The `state` interface.
#include "convert.h"

const skep_error *skep_state_get(const char *key, skep_bytes *value) {
    wit_string_t name = skep_lower_string_(key);
    wit_option_list_u8_t stored;
    wit_host_error_t error;
    bool ok = skep_agent_state_get(&name, &stored, &error);
    *value = ok && stored.is_some ? skep_lift_bytes_(stored.val) : (skep_bytes){0};
    return ok ? NULL : skep_lift_error_(&error);
}

const skep_error *skep_state_set(const char *key, skep_bytes value) {
    wit_string_t name = skep_lower_string_(key);
    wit_list_u8_t bytes = skep_lower_bytes_(value);
    wit_host_error_t error;
    return skep_agent_state_set(&name, &bytes, &error) ? NULL : skep_lift_error_(&error);
}

const skep_error *skep_state_delete(const char *key) {
    wit_string_t name = skep_lower_string_(key);
    wit_host_error_t error;
    return skep_agent_state_delete(&name, &error) ? NULL : skep_lift_error_(&error);
}

const skep_error *skep_state_keys(const char *prefix, skep_strings *keys) {
    wit_string_t start = skep_lower_string_(prefix);
    wit_list_string_t found;
    wit_host_error_t error;
    bool ok = skep_agent_state_keys(&start, &found, &error);
    *keys = ok ? skep_lift_strings_(found) : (skep_strings){0};
    return ok ? NULL : skep_lift_error_(&error);
}

const skep_error *skep_state_swap(const char *key, skep_bytes expected, skep_bytes value, bool *swapped) {
    wit_string_t name = skep_lower_string_(key);
    wit_list_u8_t old = skep_lower_bytes_(expected), bytes = skep_lower_bytes_(value);
    wit_host_error_t error;
    *swapped = false;
    bool ok = skep_agent_state_swap(&name, expected.data ? &old : NULL, &bytes, swapped, &error);
    return ok ? NULL : skep_lift_error_(&error);
}

const skep_error *skep_state_set_for(const char *key, skep_bytes value, uint64_t milliseconds) {
    wit_string_t name = skep_lower_string_(key);
    wit_list_u8_t bytes = skep_lower_bytes_(value);
    wit_host_error_t error;
    return skep_agent_state_set_for(&name, &bytes, milliseconds, &error) ? NULL : skep_lift_error_(&error);
}

const skep_error *skep_state_swap_for(const char *key, skep_bytes expected, skep_bytes value,
                                      uint64_t milliseconds, bool *swapped) {
    wit_string_t name = skep_lower_string_(key);
    wit_list_u8_t old = skep_lower_bytes_(expected), bytes = skep_lower_bytes_(value);
    wit_host_error_t error;
    *swapped = false;
    bool ok =
        skep_agent_state_swap_for(&name, expected.data ? &old : NULL, &bytes, milliseconds, swapped, &error);
    return ok ? NULL : skep_lift_error_(&error);
}
