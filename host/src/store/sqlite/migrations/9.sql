-- Changes to tasks that are committed, and have yet to reach the tables above. A row is one commit.
CREATE TABLE log (
    number INTEGER PRIMARY KEY,
    new_tasks INTEGER NOT NULL,
    -- A JSON array, whose members `change.rs` defines.
    changes TEXT NOT NULL
) STRICT;

-- The parts of a head or an entry that is too large for one commit. Its own column then holds `[TEXT]`.
CREATE TABLE pieces (
    task INTEGER NOT NULL,
    text INTEGER NOT NULL,
    number INTEGER NOT NULL,
    bytes BLOB NOT NULL,
    PRIMARY KEY (task, text, number)
) STRICT;

-- The texts in `pieces` that no head or entry names yet.
CREATE TABLE loose_texts (text INTEGER PRIMARY KEY, task INTEGER NOT NULL) STRICT;
