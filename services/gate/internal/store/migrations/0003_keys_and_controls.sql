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

-- The history items, such as clearances, that an approval grants once its write has landed.
CREATE TABLE promised (
  approval TEXT NOT NULL REFERENCES approvals ON DELETE CASCADE,
  caller   TEXT NOT NULL,
  kind     TEXT NOT NULL,
  subject  TEXT NOT NULL,
  lasting  BIGINT NOT NULL,
  PRIMARY KEY (approval, kind, subject)
);

-- The keys of the private repositories that a handoff's authors had read, one to a line.
ALTER TABLE handoffs ADD COLUMN instruction_taints TEXT NOT NULL DEFAULT '';
ALTER TABLE handoffs ADD COLUMN result_taints TEXT NOT NULL DEFAULT '';

-- A hold's request, which may have a pack with secrets that nobody was shown, is kept only while the hold is open.
CREATE TABLE held_requests (
  id      TEXT PRIMARY KEY REFERENCES approvals ON DELETE CASCADE,
  request BYTEA NOT NULL
);
INSERT INTO held_requests SELECT id, request FROM held WHERE id IN (SELECT id FROM approvals WHERE state IN ('pending', 'approved'));
UPDATE held SET request = '';
ALTER TABLE held DROP COLUMN request;

-- Each person's pause is a row of its own, so that lifting one leaves the others. agent is the
-- name of an agent or a token. Older pauses have no caller id, so only an administrator lifts them.
CREATE TABLE pauses_by_person (
  agent        TEXT NOT NULL,
  paused_by    TEXT NOT NULL,
  at           BIGINT NOT NULL,
  paused_by_id TEXT NOT NULL DEFAULT '',
  PRIMARY KEY (agent, paused_by_id)
);
INSERT INTO pauses_by_person (agent, paused_by, at) SELECT agent, paused_by, at FROM pauses;
DROP TABLE pauses;
ALTER TABLE pauses_by_person RENAME TO pauses;

-- The agents that have run with a gate in their own process, and so have no stored token.
CREATE TABLE local_agents (agent TEXT PRIMARY KEY);
INSERT INTO local_agents SELECT DISTINCT substr(caller, 7) FROM records WHERE caller LIKE 'local:%';

-- Who granted the clearance in a row of marks, and to whom.
CREATE TABLE clearances (
  caller  TEXT NOT NULL,
  kind    TEXT NOT NULL,
  subject TEXT NOT NULL,
  granted BYTEA NOT NULL,
  PRIMARY KEY (caller, kind, subject),
  FOREIGN KEY (caller, kind, subject) REFERENCES marks ON DELETE CASCADE
);

-- For a finished write without a request_id, whose caller had its answer: what it wrote to, and what it
-- made. The caller's next write to either frees its key.
ALTER TABLE writes ADD COLUMN target TEXT NOT NULL DEFAULT '';
ALTER TABLE writes ADD COLUMN product TEXT NOT NULL DEFAULT '';
CREATE INDEX writes_by_target ON writes (caller, target) WHERE target <> '';
CREATE INDEX writes_by_product ON writes (caller, product) WHERE product <> '';

-- The caller id of a handoff's source. Older handoffs count against nobody.
ALTER TABLE handoffs ADD COLUMN caller TEXT NOT NULL DEFAULT '';
CREATE INDEX handoffs_unreleased ON handoffs (caller, saved_at) WHERE state = 'saved';

-- The hold that must land before this one can.
ALTER TABLE approvals ADD COLUMN behind TEXT NOT NULL DEFAULT '';
CREATE INDEX approvals_behind ON approvals (behind) WHERE behind <> '';
CREATE INDEX approvals_by_branch ON approvals (caller, branch, expires_at);

-- Whether marks has the commits that the caller wrote to a branch. Of older branches only `sole` tells.
ALTER TABLE owned ADD COLUMN commits_known BOOLEAN NOT NULL DEFAULT FALSE;

-- The commits of pull requests that callers have fetched, and that no branch had then.
CREATE TABLE pull_commits (
  repo_url TEXT NOT NULL,
  id       TEXT NOT NULL,
  pull     BIGINT NOT NULL,
  at       BIGINT NOT NULL,
  PRIMARY KEY (repo_url, id, pull)
);
