#include <skep.h>
#include <string.h>
#include <unistd.h>

static skep_outcome echo(const skep_task *task) {
    if (strcmp(task->text, "sleep") == 0) {
        sleep(500);
    }
    return skep_reply("%s", task->text);
}

SKEP_AGENT("Returns its message, but `sleep` only after a long time", .on_message = echo);
