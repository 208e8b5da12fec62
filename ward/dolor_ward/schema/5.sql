-- The moment of a discharge, on the ward's and the bed's clocks that nothing can set.
ALTER TABLE stays ADD COLUMN ward_uptime_id TEXT;
ALTER TABLE stays ADD COLUMN ward_uptime_s REAL NOT NULL DEFAULT 0;
ALTER TABLE stays ADD COLUMN bed_uptime_id TEXT;
ALTER TABLE stays ADD COLUMN bed_uptime_s REAL NOT NULL DEFAULT 0;
