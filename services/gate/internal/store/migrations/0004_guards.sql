-- The history items, such as clearances, that an approval grants once its write has landed.
CREATE TABLE promised (
  approval TEXT NOT NULL REFERENCES approvals ON DELETE CASCADE,
  caller   TEXT NOT NULL,
  kind     TEXT NOT NULL,
  subject  TEXT NOT NULL,
  lasting  BIGINT NOT NULL,
  PRIMARY KEY (approval, kind, subject)
);
