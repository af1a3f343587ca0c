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
