-- The name that the caller asked for, if a route sent the task to another agent.
ALTER TABLE tasks ADD routed_from TEXT;
CREATE INDEX tasks_by_route ON tasks (routed_from) WHERE routed_from IS NOT NULL;

-- On whose behalf an event was published, as JSON.
ALTER TABLE events ADD publisher TEXT;

-- The bytes of the finished tasks, each counted as in `retention.rs`.
ALTER TABLE totals ADD size INTEGER NOT NULL DEFAULT 0;
UPDATE totals SET size = (
    SELECT coalesce(sum(200 + octet_length(work) + coalesce(octet_length(failure), 0)), 0) FROM tasks WHERE state >= 3
);

-- Whose share of the log an event is in: its publisher's id, or nothing for the gateway's own.
ALTER TABLE events ADD owner TEXT NOT NULL DEFAULT '';
CREATE INDEX events_by_owner ON events (owner);
CREATE TABLE event_sizes (owner TEXT PRIMARY KEY, size INTEGER NOT NULL) STRICT, WITHOUT ROWID;
INSERT INTO event_sizes SELECT '', size FROM event_totals WHERE size > 0;

-- The log's first offset ever. An empty log starts at the time in microseconds, above any earlier log.
ALTER TABLE event_totals ADD origin INTEGER NOT NULL DEFAULT 1;
UPDATE event_totals SET origin = CAST(unixepoch('subsec') * 1000 AS INTEGER) * 1000 WHERE next = 1;
UPDATE event_totals SET first = origin, next = origin WHERE next = 1;

-- A question belongs to the agent that has its name now, and not to whoever takes that name later.
UPDATE tasks SET work = '{"route_is_unknown":true,"holder":' || coalesce(
    (
        SELECT '{"remote":{"identity":' || (registration -> '$.identity') || '}}'
        FROM cards WHERE name = tasks.agent AND json_valid(registration)
    ),
    '"local"'
) || ',' || substr(work, 2)
WHERE state != 3 AND state = 2;
