-- The time in each state, by UTC day, so that an audit need not read every span.
CREATE TABLE day_totals (
  bed TEXT, model TEXT, state TEXT, can_alert INTEGER, baseline TEXT, silent INTEGER,
  simulated INTEGER, day INTEGER, seconds REAL,
  PRIMARY KEY (bed, model, state, can_alert, baseline, silent, simulated, day)
) WITHOUT ROWID;

INSERT INTO day_totals
  SELECT bed, model, state, can_alert, baseline, silent, simulated,
    CAST(start / 86400 AS INTEGER), sum("end" - start)
  FROM spans GROUP BY 1, 2, 3, 4, 5, 6, 7, 8;

CREATE TRIGGER span_begun AFTER INSERT ON spans BEGIN
  INSERT INTO day_totals VALUES (
    new.bed, new.model, new.state, new.can_alert, new.baseline, new.silent, new.simulated,
    CAST(new.start / 86400 AS INTEGER), new."end" - new.start
  ) ON CONFLICT (bed, model, state, can_alert, baseline, silent, simulated, day)
    DO UPDATE SET seconds = seconds + excluded.seconds;
END;

-- A span that is stored again has only grown.
CREATE TRIGGER span_grown AFTER UPDATE OF "end" ON spans BEGIN
  UPDATE day_totals SET seconds = seconds + new."end" - old."end"
  WHERE (bed, model, state, can_alert, baseline, silent, simulated, day) = (
    old.bed, old.model, old.state, old.can_alert, old.baseline, old.silent, old.simulated,
    CAST(old.start / 86400 AS INTEGER)
  );
END;

CREATE TRIGGER span_expired AFTER DELETE ON spans BEGIN
  UPDATE day_totals SET seconds = seconds - (old."end" - old.start)
  WHERE (bed, model, state, can_alert, baseline, silent, simulated, day) = (
    old.bed, old.model, old.state, old.can_alert, old.baseline, old.silent, old.simulated,
    CAST(old.start / 86400 AS INTEGER)
  );
END;

CREATE TRIGGER total_emptied AFTER UPDATE ON day_totals WHEN new.seconds < 0.001 BEGIN
  DELETE FROM day_totals
  WHERE (bed, model, state, can_alert, baseline, silent, simulated, day) = (
    new.bed, new.model, new.state, new.can_alert, new.baseline, new.silent, new.simulated, new.day
  );
END;
