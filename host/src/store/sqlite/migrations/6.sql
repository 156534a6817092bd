-- What each change added to a large task, as JSON. `tasks.work` is then only its head.
CREATE TABLE entries (
    task INTEGER NOT NULL,
    number INTEGER NOT NULL,
    body TEXT NOT NULL,
    PRIMARY KEY (task, number)
) STRICT;

-- How far each subscriber has come in the events.
CREATE TABLE offsets (subscriber TEXT PRIMARY KEY, position INTEGER, progress TEXT) STRICT;

CREATE TABLE webhooks (
    task INTEGER NOT NULL,
    id TEXT NOT NULL,
    hook TEXT NOT NULL,
    -- Names the state of the task that it was last sent. Null once it has been sent the end.
    delivered INTEGER,
    PRIMARY KEY (task, id)
) STRICT;
CREATE INDEX pending_webhooks ON webhooks (task) WHERE delivered IS NOT NULL;

-- The tasks whose response has yet to be published.
CREATE TABLE outbox (task INTEGER PRIMARY KEY) STRICT;

-- Earlier versions kept the last three among the agents' state, under keys that begin with a task's id.
INSERT INTO offsets (subscriber, position)
SELECT key, CAST(CAST(value AS TEXT) AS INTEGER) FROM state WHERE agent = '#places';
UPDATE offsets SET progress = (
    SELECT CAST(value AS TEXT) FROM state WHERE agent = '#progress' AND key = subscriber
);

-- A task's `seq` is the first 16 hex digits of its id.
CREATE TEMP TABLE task_keys AS
WITH RECURSIVE digits (agent, key, rest, seq) AS (
    SELECT agent, key, upper(substr(replace(key, '-', ''), 1, 16)), 0
    FROM state WHERE agent IN ('#webhooks', '#replies that are owed')
    UNION ALL
    SELECT agent, key, substr(rest, 2), (seq << 4) | (instr('0123456789ABCDEF', substr(rest, 1, 1)) - 1)
    FROM digits WHERE rest != ''
)
SELECT agent, key, seq FROM digits WHERE rest = '' AND EXISTS (SELECT 1 FROM tasks WHERE tasks.seq = digits.seq);

INSERT INTO webhooks
SELECT seq, CAST(substr(CAST(key AS BLOB), 38) AS TEXT), CAST(value AS TEXT), (
    SELECT CAST(CAST(due.value AS TEXT) AS INTEGER) FROM state AS due
    WHERE due.agent = '#webhooks that are due' AND due.key = task_keys.key
)
FROM task_keys JOIN state USING (agent, key) WHERE agent = '#webhooks';
INSERT INTO outbox SELECT seq FROM task_keys WHERE agent = '#replies that are owed';
DROP TABLE task_keys;

DELETE FROM state
WHERE agent IN ('#places', '#progress', '#webhooks', '#webhooks that are due', '#replies that are owed');
DELETE FROM state_sizes
WHERE agent IN ('#places', '#progress', '#webhooks', '#webhooks that are due', '#replies that are owed');
