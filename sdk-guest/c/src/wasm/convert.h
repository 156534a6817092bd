// Conversions between the SDK's types and those that wit-bindgen generates from wit/agent.wit.
//
// To lower is to convert for the gateway, and to lift is to convert what it sent. Both sides live in
// the turn's memory, so nothing here is freed.
#ifndef SKEP_CONVERT_H
#define SKEP_CONVERT_H

#include "../internal.h"
#include "generated/wit.h"

// The gateway traps on a string that isn't UTF-8, so these repair it. NULL becomes "".
wit_string_t skep_lower_string_(const char *text);
wit_list_u8_t skep_lower_bytes_(skep_bytes bytes);
wit_part_t skep_lower_part_(skep_part part);
wit_list_part_t skep_lower_parts_(skep_parts parts);
skep_agent_http_request_t skep_lower_request_(const skep_request *request);
wit_agent_card_t skep_lower_card_(const skep_agent *agent);

const char *skep_lift_string_(wit_string_t string);
skep_bytes skep_lift_bytes_(wit_list_u8_t bytes);
skep_strings skep_lift_strings_(wit_list_string_t list);
skep_parts skep_lift_parts_(wit_list_part_t list);
skep_headers skep_lift_headers_(wit_list_tuple2_string_string_t list);
skep_task skep_lift_task_(const wit_task_t *task);
skep_agent skep_lift_card_(const wit_agent_card_t *card);
const skep_error *skep_lift_error_(const wit_host_error_t *error);

#endif
