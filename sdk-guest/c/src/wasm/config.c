// The `config` interface.
#include "convert.h"

const char *skep_config_get(const char *key) {
    wit_string_t name = skep_lower_string_(key), value;
    return skep_agent_config_get(&name, &value) ? skep_lift_string_(value) : NULL;
}
