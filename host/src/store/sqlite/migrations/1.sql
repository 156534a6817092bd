CREATE TABLE tasks (
    -- The two halves of the task's id. The first is its time, so new rows go at the end.
    seq INTEGER PRIMARY KEY,
    salt INTEGER NOT NULL,
    revision INTEGER NOT NULL,
    -- 0 submitted, 1 working, 2 input required, 3 completed, 4 failed, 5 rejected, 6 cancelled.
    state INTEGER NOT NULL,
    agent TEXT NOT NULL,
    caller TEXT NOT NULL,
    created_at INTEGER NOT NULL,
    updated_at INTEGER NOT NULL,
    context_id TEXT,
    parent_id TEXT,
    idempotency_key TEXT,
    failure TEXT,
    -- Messages and output, as JSON. It comes last so that a list never reads it.
    work TEXT NOT NULL
) STRICT;

CREATE INDEX tasks_by_agent ON tasks (agent);
CREATE INDEX tasks_by_caller ON tasks (caller);
-- Most tasks complete, and those need no entry here.
CREATE INDEX tasks_by_state ON tasks (state) WHERE state != 3;
CREATE INDEX tasks_by_end ON tasks (updated_at) WHERE state >= 3;
CREATE INDEX tasks_by_key ON tasks (caller, idempotency_key) WHERE idempotency_key IS NOT NULL;

-- One row, so that nothing has to count the tasks.
CREATE TABLE totals (tasks INTEGER NOT NULL, finished INTEGER NOT NULL) STRICT;
INSERT INTO totals VALUES (0, 0);

CREATE TABLE cards (name TEXT PRIMARY KEY, registration TEXT NOT NULL) STRICT;
