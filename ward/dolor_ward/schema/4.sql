-- What waits to be sent. History is named here and read when its turn comes, so this holds no
-- patient's data. Ids never repeat, so a row queued again while it is being sent is sent again.
CREATE TABLE outbox (
  id INTEGER PRIMARY KEY AUTOINCREMENT, receiver TEXT NOT NULL, rank INTEGER NOT NULL,
  source TEXT NOT NULL, bed TEXT NOT NULL, "key" NOT NULL, part NOT NULL DEFAULT '', body BLOB,
  refusals INTEGER NOT NULL DEFAULT 0, due REAL NOT NULL DEFAULT 0
);
CREATE INDEX outbox_in_turn ON outbox (receiver, rank, due, id);
CREATE INDEX outbox_by_subject ON outbox (receiver, source, bed, "key", refusals);

CREATE TABLE receivers (receiver TEXT PRIMARY KEY, dropped INTEGER NOT NULL DEFAULT 0);

-- Who has been told of what is still unanswered, so that a restart tells nobody twice.
CREATE TABLE notified (
  call TEXT, receiver TEXT, after_s REAL, PRIMARY KEY (call, receiver, after_s)
) WITHOUT ROWID;

CREATE TABLE bed_nurses (
  bed TEXT, nurse TEXT COLLATE NOCASE, ends REAL NOT NULL, PRIMARY KEY (bed, nurse)
) WITHOUT ROWID;
