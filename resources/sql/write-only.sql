\set branches 1 * :scale
\set tellers 10 * :scale
\set accounts 100000 * :scale
\set aid random(1, :accounts)
\set bid random(1, :branches)
\set tid random(1, :tellers)
\set delta random(-5000, 5000)
BEGIN;
UPDATE pgbench_accounts SET abalance = abalance + :delta WHERE aid = :aid;
INSERT INTO pgbench_history (tid, bid, aid, delta, mtime) VALUES (:tid, :bid, :aid, :delta, now());
END;
