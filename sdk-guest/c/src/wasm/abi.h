// The types of wit/agent.wit, as the component model's canonical ABI lays them out in wasm32.
//
// A released WIT type never changes shape. The order of each public enum is that of its WIT type.
// To lower is to convert for the gateway, and to lift is to convert what it sent.
#ifndef SKEP_ABI_H
#define SKEP_ABI_H

#include <stdint.h>

#include "../internal.h"

// A string or a list.
typedef struct {
    void *items;
    size_t count;
} abi_slice;

typedef struct {
    bool is_some;
    abi_slice value;
} abi_option;

// A variant whose every case holds a string or a list.
typedef struct {
    uint8_t tag;
    abi_slice value;
} abi_variant;

typedef struct {
    abi_variant content;
    abi_option media_type, name, extra;
} abi_part;

typedef struct {
    uint8_t role;
    abi_slice parts;
    abi_option extra;
} abi_message;

typedef struct {
    abi_slice id, name, description, tags, examples;
    abi_option input_schema, output_schema, extra;
} abi_skill;

typedef struct {
    abi_slice description, version, skills;
    abi_option extra;
} abi_card;

typedef struct {
    uint16_t status;
    abi_slice headers, body;
} abi_response;

// Any `result`. Each has its payload at the same offset.
typedef struct {
    bool is_error;
    union {
        bool boolean;
        abi_slice slice;
        abi_option option;
        abi_variant variant;
        abi_response response;
    };
} abi_result;

// A function takes a record field by field. These give the parameters, and then the arguments.
#define SLICE const void *, size_t
#define OPTION bool, SLICE
#define PART uint8_t, SLICE, OPTION, OPTION, OPTION
#define FLAT_SLICE(slice) (slice).items, (slice).count
#define FLAT_OPTION(option) (option).is_some, FLAT_SLICE((option).value)
#define FLAT_PART(part) \
    (part).content.tag, FLAT_SLICE((part).content.value), FLAT_OPTION((part).media_type), \
        FLAT_OPTION((part).name), FLAT_OPTION((part).extra)

#define IMPORT(interface, function) \
    __attribute__((import_module("skep:agent/" interface "@0.1.0"), import_name(function)))

// The gateway traps on a string that isn't UTF-8, so these repair it. NULL is "", or else `none`.
abi_slice skep_lower_string_(const char *text);
abi_option skep_lower_option_(const char *text);
abi_slice skep_lower_bytes_(skep_bytes bytes);
abi_part skep_lower_part_(skep_part part);
abi_slice skep_lower_parts_(skep_parts parts);
abi_card skep_lower_card_(const skep_agent *agent);

const char *skep_lift_string_(abi_slice string);
const char *skep_lift_option_(abi_option option);
skep_bytes skep_lift_bytes_(abi_slice bytes);
skep_strings skep_lift_strings_(abi_slice list);
skep_parts skep_lift_parts_(abi_slice list);
skep_messages skep_lift_messages_(abi_slice list);
skep_agent skep_lift_card_(const abi_card *card);
// The `host-error` of a result, or NULL.
const skep_error *skep_lift_error_(const abi_result *result);

#endif
