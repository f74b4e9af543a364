//! Migrations to a Kafka Streams target. Those under `live` run the real app; the others stand in for it with plain
//! topics, offsets and group members.

mod copy;
mod cutover;
mod evidence;
mod follow;
mod line;
mod live;
mod plan;
mod resource;
mod resume;
mod retire;
mod rollback;
mod scene;
mod segments;
mod verify;
