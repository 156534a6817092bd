CREATE TABLE events (
    offset INTEGER PRIMARY KEY,
    topic TEXT NOT NULL,
    time INTEGER NOT NULL,
    depth INTEGER NOT NULL,
    size INTEGER NOT NULL,
    -- How `data` reads: 0 there is none, 1 JSON, 2 text, 3 bytes.
    form INTEGER NOT NULL,
    attributes TEXT NOT NULL,
    data BLOB NOT NULL
) STRICT;

-- One row. Offsets from `first` up to `next` are kept, so they go on growing when none is.
CREATE TABLE event_totals (first INTEGER NOT NULL, next INTEGER NOT NULL, size INTEGER NOT NULL) STRICT;
INSERT INTO event_totals VALUES (1, 1, 0);
