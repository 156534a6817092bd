-- The name that the caller asked for, if a route sent the task to another agent.
ALTER TABLE tasks ADD routed_from TEXT;
CREATE INDEX tasks_by_route ON tasks (routed_from) WHERE routed_from IS NOT NULL;

-- On whose behalf an event was published, as JSON.
ALTER TABLE events ADD publisher TEXT;
