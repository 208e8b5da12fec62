-- Times are Unix seconds by the ward's clock. A released step is never edited: add the next.
CREATE TABLE identity (client_id TEXT NOT NULL);
INSERT INTO identity VALUES ('dolor-ward-' || lower(hex(randomblob(6))));

CREATE TABLE users (
  name TEXT PRIMARY KEY COLLATE NOCASE, role TEXT NOT NULL, password_hash TEXT NOT NULL
);
CREATE TABLE sessions (digest TEXT PRIMARY KEY, name TEXT NOT NULL COLLATE NOCASE, ends REAL NOT NULL);

CREATE TABLE beds (bed TEXT PRIMARY KEY, stay TEXT, stay_since REAL, removed INTEGER);

-- Kept in order of bed and time, so that a shift is one short read however long the history.
CREATE TABLE spans (
  bed TEXT, start REAL, "end" REAL, stay TEXT, state TEXT, reason TEXT, can_alert INTEGER,
  baseline TEXT, profile TEXT, validated INTEGER, model TEXT, simulated INTEGER,
  mean_score REAL, peak_score REAL, heart_rate_bpm REAL,
  PRIMARY KEY (bed, start)
) WITHOUT ROWID;

CREATE TABLE alerts (
  bed TEXT, id TEXT, stay TEXT, kind TEXT, raised REAL, sequence INTEGER, priority TEXT, why TEXT,
  waiting INTEGER, waiting_since REAL, active INTEGER, paused INTEGER, forgotten INTEGER,
  answered REAL, answered_by TEXT, cleared REAL,
  PRIMARY KEY (bed, id)
);
CREATE INDEX alerts_by_time ON alerts (bed, raised);
CREATE INDEX open_alerts ON alerts (bed) WHERE waiting OR active;

CREATE TABLE alert_events (
  bed TEXT, id TEXT, sequence INTEGER, event TEXT, time REAL, stay TEXT, kind TEXT, priority TEXT,
  reason TEXT, "by" TEXT,
  PRIMARY KEY (bed, id, sequence, event)
);
CREATE INDEX alert_events_by_time ON alert_events (bed, time);

CREATE TABLE entries (
  bed TEXT, "key" TEXT, time REAL, stay TEXT, kind TEXT, "by" TEXT, note TEXT, alert TEXT,
  scale TEXT, total INTEGER, "trigger" INTEGER,
  PRIMARY KEY (bed, "key")
);
CREATE INDEX entries_by_time ON entries (bed, time);
