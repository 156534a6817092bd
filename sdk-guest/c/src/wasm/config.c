// The `config` interface.
#include "abi.h"

IMPORT("config", "get") void skep_import_config_(SLICE, abi_option *);

const char *skep_config_get(const char *key) {
    abi_slice name = skep_lower_string_(key);
    abi_option value;
    skep_import_config_(FLAT_SLICE(name), &value);
    return skep_lift_option_(value);
}
