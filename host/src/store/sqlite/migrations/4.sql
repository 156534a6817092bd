-- Most tasks have neither, and need no entry.
CREATE INDEX tasks_by_context ON tasks (context_id) WHERE context_id IS NOT NULL;
CREATE INDEX tasks_by_parent ON tasks (parent_id) WHERE parent_id IS NOT NULL;
