// The `state` interface.
#include "abi.h"

IMPORT("state", "get") void skep_import_get_(SLICE, abi_result *);
IMPORT("state", "set") void skep_import_set_(SLICE, SLICE, abi_result *);
IMPORT("state", "delete") void skep_import_delete_(SLICE, abi_result *);
IMPORT("state", "keys") void skep_import_keys_(SLICE, abi_result *);
IMPORT("state", "swap") void skep_import_swap_(SLICE, OPTION, SLICE, abi_result *);

const skep_error *skep_state_get(const char *key, skep_bytes *value) {
    abi_slice name = skep_lower_string_(key);
    abi_result result;
    skep_import_get_(FLAT_SLICE(name), &result);
    *value =
        !result.is_error && result.option.is_some ? skep_lift_bytes_(result.option.value) : (skep_bytes){0};
    return skep_lift_error_(&result);
}

const skep_error *skep_state_set(const char *key, skep_bytes value) {
    abi_slice name = skep_lower_string_(key);
    abi_result result;
    skep_import_set_(FLAT_SLICE(name), value.data, value.size, &result);
    return skep_lift_error_(&result);
}

const skep_error *skep_state_delete(const char *key) {
    abi_slice name = skep_lower_string_(key);
    abi_result result;
    skep_import_delete_(FLAT_SLICE(name), &result);
    return skep_lift_error_(&result);
}

const skep_error *skep_state_keys(const char *prefix, skep_strings *keys) {
    abi_slice start = skep_lower_string_(prefix);
    abi_result result;
    skep_import_keys_(FLAT_SLICE(start), &result);
    *keys = result.is_error ? (skep_strings){0} : skep_lift_strings_(result.slice);
    return skep_lift_error_(&result);
}

const skep_error *skep_state_swap(const char *key, skep_bytes expected, skep_bytes value, bool *swapped) {
    abi_slice name = skep_lower_string_(key);
    abi_option old = {expected.data != NULL, skep_lower_bytes_(expected)};
    abi_result result;
    skep_import_swap_(FLAT_SLICE(name), FLAT_OPTION(old), value.data, value.size, &result);
    *swapped = !result.is_error && result.boolean;
    return skep_lift_error_(&result);
}
