-- When a key expires, in milliseconds since 1970. Null for one that is kept for good.
ALTER TABLE state ADD COLUMN expires INTEGER;
CREATE INDEX state_by_expiry ON state (agent, expires) WHERE expires IS NOT NULL;
