-- What a commit in flight does to its files, so that recovery can tell a revert.
ALTER TABLE writes ADD COLUMN effect TEXT NOT NULL DEFAULT '';

-- A repository's key is now its address, and was "forge name:owner/name". Only a gate's
-- config says which address a name meant, so each gate converts the keys of its own
-- forges when it opens the store. This table lists the conversions that are done, each
-- with the time of the last taint that it converted.
CREATE TABLE converted_forges (
  name       TEXT NOT NULL,
  address    TEXT NOT NULL,
  last_taint BIGINT NOT NULL,
  PRIMARY KEY (name, address)
);
