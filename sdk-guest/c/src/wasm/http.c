// The `http` interface.
#include <strings.h>

#include "abi.h"

typedef struct {
    abi_slice name, value;
} abi_header;

IMPORT("http", "fetch") void skep_import_fetch_(SLICE, SLICE, SLICE, SLICE, abi_result *);

static abi_slice lower_headers(skep_headers headers) {
    abi_header *items = skep_alloc(headers.count, sizeof *items);
    for (size_t i = 0; i < headers.count; i++) {
        items[i] = (abi_header){skep_lower_string_(headers.items[i].name),
                                skep_lower_string_(headers.items[i].value)};
    }
    return (abi_slice){items, headers.count};
}

static skep_response lift_response(const abi_response *response) {
    const abi_header *from = response->headers.items;
    size_t count = response->headers.count;
    skep_header *headers = skep_alloc(count, sizeof *headers);
    for (size_t i = 0; i < count; i++) {
        headers[i] = (skep_header){skep_lift_string_(from[i].name), skep_lift_string_(from[i].value)};
    }
    return (skep_response){response->status, {headers, count}, skep_lift_bytes_(response->body)};
}

const skep_error *skep_http_fetch(const skep_request *request, skep_response *response) {
    abi_slice method = skep_lower_string_(request->method ? request->method : "GET");
    abi_slice url = skep_lower_string_(request->url);
    abi_slice headers = lower_headers(request->headers), body = skep_lower_bytes_(request->body);
    abi_result result;
    skep_import_fetch_(FLAT_SLICE(method), FLAT_SLICE(url), FLAT_SLICE(headers), FLAT_SLICE(body), &result);
    *response = result.is_error ? (skep_response){0} : lift_response(&result.response);
    return skep_lift_error_(&result);
}

const skep_error *skep_http_get(const char *url, skep_response *response) {
    return skep_http_fetch(&(skep_request){.url = url}, response);
}

const char *skep_http_header(const skep_response *response, const char *name) {
    for (size_t i = 0; i < response->headers.count; i++) {
        const skep_header *header = &response->headers.items[i];
        if (strcasecmp(header->name, name) == 0) return header->value;
    }
    return NULL;
}
