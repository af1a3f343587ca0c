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
