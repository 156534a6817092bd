CREATE TABLE state (agent TEXT NOT NULL, key TEXT NOT NULL, value BLOB NOT NULL, PRIMARY KEY (agent, key)) STRICT;

-- What each agent's state counts against its quota.
CREATE TABLE state_sizes (agent TEXT PRIMARY KEY, size INTEGER NOT NULL) STRICT;
