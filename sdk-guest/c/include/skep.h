// Write an agent for the skep gateway in C.
//
//     #include <skep.h>
//
//     static skep_outcome shout(const skep_task *task) {
//         return skep_reply("%s!", task->text);
//     }
//
//     SKEP_AGENT("Shouts back", .on_message = shout);
//
// Whatever the SDK returns lasts until the turn ends, and is never passed to free(). It keeps no
// pointer that is passed to it. Strings are UTF-8, and so is JSON, which is passed as text.
#ifndef SKEP_H
#define SKEP_H

#include "skep/agent.h"
#include "skep/host.h"
#include "skep/json.h"
#include "skep/memory.h"
#include "skep/part.h"

#endif
