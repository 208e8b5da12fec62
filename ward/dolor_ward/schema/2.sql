-- Stays with a life cycle, entries that can be struck out, and one time for each event.
CREATE TABLE stays (
  bed TEXT, id TEXT, began REAL, follows TEXT, ended REAL, discharged_by TEXT, admitted REAL,
  profile TEXT, hospital_number TEXT NOT NULL DEFAULT '', recording INTEGER,
  simulated INTEGER NOT NULL DEFAULT 0,
  PRIMARY KEY (bed, id)
);
CREATE TABLE device_stays (bed TEXT, device_stay TEXT, stay TEXT, PRIMARY KEY (bed, device_stay));
CREATE TABLE bed_orders (
  bed TEXT, "key" TEXT, stay TEXT, command TEXT, "by" TEXT, PRIMARY KEY (bed, "key")
);
CREATE TABLE bed_clocks (
  bed TEXT, uptime_id TEXT, uptime_s REAL, time REAL, lag_s REAL,
  PRIMARY KEY (bed, uptime_id, uptime_s)
);
CREATE TABLE running_time (run_s REAL PRIMARY KEY, wall REAL);

ALTER TABLE beds RENAME TO beds_1;
CREATE TABLE beds (bed TEXT PRIMARY KEY, stay TEXT, device_stay TEXT, removed INTEGER);
INSERT INTO beds SELECT bed, stay, CASE WHEN stay_since THEN stay END, removed FROM beds_1;
INSERT INTO stays (bed, id, began) SELECT bed, stay, stay_since FROM beds_1
  WHERE stay_since AND stay != '';
DROP TABLE beds_1;

-- "Validated" used to mean only that the model was meant for the profile.
ALTER TABLE spans RENAME COLUMN validated TO intended;
ALTER TABLE spans ADD COLUMN study TEXT NOT NULL DEFAULT '';
ALTER TABLE spans ADD COLUMN silent INTEGER NOT NULL DEFAULT 0;

ALTER TABLE alerts ADD COLUMN first_answered REAL;
ALTER TABLE alerts ADD COLUMN overdue INTEGER NOT NULL DEFAULT 0;
ALTER TABLE alerts ADD COLUMN marked_false INTEGER NOT NULL DEFAULT 0;
ALTER TABLE alerts ADD COLUMN cause TEXT NOT NULL DEFAULT '';
ALTER TABLE alerts ADD COLUMN model TEXT NOT NULL DEFAULT '';

ALTER TABLE alert_events ADD COLUMN active INTEGER NOT NULL DEFAULT 1;
ALTER TABLE alert_events ADD COLUMN acknowledged INTEGER NOT NULL DEFAULT 0;
ALTER TABLE alert_events ADD COLUMN paused INTEGER NOT NULL DEFAULT 0;
ALTER TABLE alert_events ADD COLUMN profile TEXT NOT NULL DEFAULT '';
ALTER TABLE alert_events ADD COLUMN study TEXT NOT NULL DEFAULT '';
ALTER TABLE alert_events ADD COLUMN simulated INTEGER NOT NULL DEFAULT 0;
ALTER TABLE alert_events ADD COLUMN estimated INTEGER NOT NULL DEFAULT 0;
ALTER TABLE alert_events ADD COLUMN inferred INTEGER NOT NULL DEFAULT 0;
ALTER TABLE alert_events ADD COLUMN unplaced BLOB;
CREATE INDEX unplaced_events ON alert_events (bed) WHERE unplaced IS NOT NULL;

ALTER TABLE entries ADD COLUMN struck REAL;
ALTER TABLE entries ADD COLUMN struck_by TEXT;
ALTER TABLE entries ADD COLUMN struck_why TEXT;

UPDATE alert_events SET active = event != 'cleared', paused = event = 'paused',
  acknowledged = event IN ('acknowledged', 'cleared');
UPDATE alerts SET
  first_answered = answered,
  overdue = waiting AND priority = 'medium',
  cause = CASE kind WHEN 'pain' THEN 'pain' ELSE '' END,
  marked_false = (bed, id) IN (SELECT bed, alert FROM entries WHERE kind = 'false'),
  raised = coalesce(
    (SELECT time FROM alert_events e WHERE (e.bed, e.id, event) = (alerts.bed, alerts.id, 'raised')),
    raised
  );
UPDATE alerts SET (answered, answered_by) = (
    SELECT time, "by" FROM alert_events e
    WHERE (e.bed, e.id, event) = (alerts.bed, alerts.id, 'acknowledged') ORDER BY sequence DESC
  )
  WHERE (bed, id) IN (SELECT bed, id FROM alert_events WHERE event = 'acknowledged');

-- The clock is believed as far as it had come. See retention.py.
INSERT INTO running_time SELECT 0, wall FROM (
  SELECT max(time) AS wall FROM (
    SELECT (SELECT max(start) FROM spans WHERE spans.bed = beds.bed) AS time FROM beds
    UNION ALL SELECT time FROM entries UNION ALL SELECT time FROM alert_events
  )
) WHERE wall IS NOT NULL;
