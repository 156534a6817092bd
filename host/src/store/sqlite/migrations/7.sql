-- The last change that each task made to its agent's state, so that a replay doesn't make it again.
CREATE TABLE receipts (task INTEGER PRIMARY KEY, effect TEXT NOT NULL) STRICT;
