// What the generated bindings leave to their user. They allocate with malloc() and free each result,
// in weak functions. Those of the same names here use the turn's memory instead.
#include <stdalign.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>

#include "../internal.h"

#define EXPORT(name) __attribute__((export_name(name)))

// Gives the gateway room for what it passes in. A spare byte makes each string a C string.
EXPORT("cabi_realloc") void *cabi_realloc(void *old, size_t old_size, size_t alignment, size_t size) {
    void *room = skep_alloc(size + (alignment == 1), 1);
    return old_size ? memcpy(room, old, old_size < size ? old_size : size) : room;
}

// The WASI adapter asks for a page of stack and a page of state, which must outlive the turn.
EXPORT("cabi_realloc_adapter")
void *skep_realloc_adapter_(void *old, size_t old_size, size_t alignment, size_t size) {
    enum { PAGE = 64 * 1024, PAGES = 2, ALIGNMENT = 16 };
    static alignas(ALIGNMENT) char pages[PAGES][PAGE];
    static size_t taken;
    if (!old_size && size <= PAGE && alignment <= ALIGNMENT && taken < PAGES) return pages[taken++];
    return realloc(old, size);
}

// The gateway calls these two once it has read the result.

EXPORT("cabi_post_skep:agent/handler@0.1.0#card")
void __wasm_export_exports_skep_agent_handler_card_post_return(uint8_t *result) {
    (void)result;
    skep_reset_();
}

EXPORT("cabi_post_skep:agent/handler@0.1.0#handle-task")
void __wasm_export_exports_skep_agent_handler_handle_task_post_return(uint8_t *result) {
    (void)result;
    skep_reset_();
}

// The bindings refer to this to pull in an object file of type information. `skep build` adds that
// information after linking instead.
void __component_type_object_force_link_wit(void) {
}
