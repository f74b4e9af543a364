-- The tables of a pipeline that has loaded one record and rejected one, in stored format 1. Never edit this file.
CREATE TABLE causey_offsets (
    table_name text NOT NULL, topic text NOT NULL, partition integer NOT NULL, format_version integer NOT NULL,
    topic_id uuid NOT NULL, group_id text NOT NULL, next_offset bigint NOT NULL, epoch bigint NOT NULL DEFAULT 0,
    adoptable boolean NOT NULL DEFAULT true, rows_loaded bigint NOT NULL DEFAULT 0, rejects bigint NOT NULL DEFAULT 0,
    tombstones bigint NOT NULL DEFAULT 0, last_reject text, last_reject_at timestamptz,
    PRIMARY KEY (table_name, topic, partition));
INSERT INTO causey_offsets VALUES (
    'orders', 'oss.orders', 0, 1, '3f2c1b7e-55aa-4c1d-9e60-0d8f6a1b2c3d', 'causey.default.orders', 2, 1, false, 1, 1, 0,
    'partition 0 offset 1: the value is empty', '2027-01-02 18:00:00+00');

CREATE TABLE orders_rejects (
    kafka_topic text NOT NULL, kafka_partition integer NOT NULL, kafka_offset bigint NOT NULL,
    kafka_timestamp timestamptz, key bytea, value bytea, headers json, field text, reason text NOT NULL, detail text,
    rejected_at timestamptz NOT NULL DEFAULT now());
INSERT INTO orders_rejects VALUES (
    'oss.orders', 0, 1, '2027-01-02 18:00:00+00', NULL, '', NULL, NULL, 'the value is empty', NULL,
    '2027-01-02 18:00:00+00');
