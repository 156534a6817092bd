// The `http` interface.
#include <strings.h>

#include "convert.h"

static wit_list_tuple2_string_string_t lower_headers(skep_headers headers) {
    wit_tuple2_string_string_t *items = skep_alloc(headers.count, sizeof *items);
    for (size_t i = 0; i < headers.count; i++) {
        items[i].f0 = skep_lower_string_(headers.items[i].name);
        items[i].f1 = skep_lower_string_(headers.items[i].value);
    }
    return (wit_list_tuple2_string_string_t){items, headers.count};
}

skep_agent_http_request_t skep_lower_request_(const skep_request *request) {
    return (skep_agent_http_request_t){
        .method = skep_lower_string_(request->method ? request->method : "GET"),
        .url = skep_lower_string_(request->url),
        .headers = lower_headers(request->headers),
        .body = skep_lower_bytes_(request->body),
    };
}

skep_headers skep_lift_headers_(wit_list_tuple2_string_string_t list) {
    skep_header *headers = skep_alloc(list.len, sizeof *headers);
    for (size_t i = 0; i < list.len; i++) {
        headers[i].name = skep_lift_string_(list.ptr[i].f0);
        headers[i].value = skep_lift_string_(list.ptr[i].f1);
    }
    return (skep_headers){headers, list.len};
}

static skep_response lift_response(const skep_agent_http_response_t *response) {
    return (skep_response){response->status, skep_lift_headers_(response->headers),
                           skep_lift_bytes_(response->body)};
}

const skep_error *skep_http_fetch(const skep_request *request, skep_response *response) {
    skep_agent_http_request_t lowered = skep_lower_request_(request);
    skep_agent_http_response_t received;
    wit_host_error_t error;
    bool ok = skep_agent_http_fetch(&lowered, &received, &error);
    *response = ok ? lift_response(&received) : (skep_response){0};
    return ok ? NULL : skep_lift_error_(&error);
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
