use kafka_protocol::messages::fetch_response::AbortedTransaction;

use super::*;
use crate::api::view::TopicViewSpec;
use crate::kafka::batch::Compression;
use crate::view::definition::Definition;

const FR: &str = r#"{"c":"FR","email":"secret"}"#;
const US: &str = r#"{"c":"US","email":"secret"}"#;

fn batch(header: Header, values: &[&str]) -> Vec<u8> {
    let (mut payload, mut packed, mut out) = (Vec::new(), Vec::new(), Vec::new());
    for (delta, value) in values.iter().enumerate() {
        let mut body = Vec::new();
        batch::put_body(&mut body, Some(&[0; 4]), Some(value.as_bytes()), Headers::NONE);
        batch::put_record(&mut payload, delta as i32, delta as i64, &body);
    }
    header.compression().unwrap().compress(&payload, false, &mut packed).unwrap();
    let last_offset_delta = header.last_offset_delta.max(values.len() as i32 - 1);
    Header { count: values.len() as i32, last_offset_delta, ..header }.put_batch(&packed, &mut out);
    out
}

fn at(base_offset: i64) -> Header {
    Header { base_offset, base_timestamp: 1000, max_timestamp: 2000, leader_epoch: 0, ..Header::default() }
}

fn stretch(offset: i64, batches: &[Vec<u8>]) -> Stretch {
    let aborted = AbortedTransactions::new(None);
    Stretch { partition: 0, offset, records: batches.concat().into(), aborted, limit: usize::MAX }
}

async fn run(action: ErrorAction, stretch: Stretch) -> Filtered {
    let mut spec = TopicViewSpec::default();
    spec.transformation.statement = "SELECT c FROM t WHERE c = 'FR'".into();
    spec.on_error.action = action;
    let view = Definition { name: "v".into(), generation: 1, topic: "v".into(), spec, masking_key: Ok(None) };
    let filtered = filter(&Transform::compile(&view, None).unwrap(), stretch).await;
    assert!(!filtered.records.windows(6).any(|bytes| bytes == b"secret"));
    filtered
}

/// Each batch as its leader epoch and its records' `offset@timestamp`, or as a marker's offset.
fn outline(filtered: &Filtered) -> Vec<String> {
    let describe = |batch: Batch| {
        if batch.header.has(Header::CONTROL) {
            return format!("marker {}", batch.header.base_offset);
        }
        let mut decompressor = Decompressor::default();
        let records = batch.records(&mut decompressor).unwrap().map(Result::unwrap);
        let records: Vec<_> = records.map(|record| format!("{}@{}", record.offset, record.timestamp)).collect();
        format!("epoch {}: {}", batch.header.leader_epoch, records.join(" "))
    };
    batch::split(filtered.records.clone()).map(Result::unwrap).map(describe).collect()
}

#[tokio::test]
async fn kept_records_keep_their_offsets_and_a_marker_covers_the_rest() {
    for compression in Compression::ALL {
        let header = |offset| Header { attributes: compression as i16, ..at(offset) };
        let batches = [batch(header(0), &[US, FR]), batch(header(2), &[US]), batch(header(3), &[FR, US, US])];
        let filtered = run(ErrorAction::FailFetch, stretch(0, &batches)).await;
        assert_eq!(outline(&filtered), ["epoch 0: 1@1001 3@1000", "marker 5"]);
    }
}

#[tokio::test]
async fn batches_stay_apart_across_leader_epochs_and_broker_timestamps() {
    let appended = |offset, max_timestamp| Header { attributes: Header::LOG_APPEND_TIME, max_timestamp, ..at(offset) };
    let headers = [at(0), Header { leader_epoch: 1, ..at(1) }, appended(2, 5), appended(3, 6), at(1 << 40)];
    let filtered = run(ErrorAction::FailFetch, stretch(0, &headers.map(|header| batch(header, &[FR])))).await;
    let expected =
        ["epoch 0: 0@1000", "epoch 1: 1@1000", "epoch 0: 2@5", "epoch 0: 3@6", "epoch 0: 1099511627776@1000"];
    assert_eq!(outline(&filtered), expected);
}

#[tokio::test]
async fn batch_cut_short_by_the_broker_is_left_out() {
    let mut cut = batch(at(1), &[FR, FR]);
    cut.pop();
    let filtered = run(ErrorAction::FailFetch, stretch(0, &[batch(at(0), &[FR]), cut])).await;
    assert_eq!((outline(&filtered), filtered.next_offset), (vec!["epoch 0: 0@1000".into()], 1));
}

#[tokio::test]
async fn batch_emptied_by_the_cleaner_is_passed() {
    let emptied = batch(Header { last_offset_delta: 9, ..at(0) }, &[]);
    assert_eq!(outline(&run(ErrorAction::FailFetch, stretch(0, &[emptied])).await), ["marker 9"]);
}

#[tokio::test]
async fn aborted_records_are_neither_shown_nor_evaluated() {
    let of = |producer_id, offset| Header { attributes: Header::TRANSACTIONAL, producer_id, ..at(offset) };
    let abort = Header { attributes: Header::TRANSACTIONAL | Header::CONTROL, ..of(1, 3) };
    let batches = [batch(of(1, 0), &[FR, "bad"]), batch(of(2, 2), &[FR]), batch(abort, &[""]), batch(of(1, 4), &[FR])];
    let aborted = AbortedTransactions::new(Some(&[AbortedTransaction::default().with_producer_id(1.into())]));
    let filtered = run(ErrorAction::FailFetch, Stretch { aborted, ..stretch(0, &batches) }).await;
    assert_eq!(outline(&filtered), ["epoch 0: 2@1000 4@1000"]);
}

#[tokio::test]
async fn bad_record_ends_the_stretch_unless_it_is_dropped_or_behind_the_consumer() {
    let batches = [batch(at(0), &[FR, US, "secret", FR])];
    let failed = run(ErrorAction::FailFetch, stretch(0, &batches)).await;
    assert_eq!(outline(&failed), ["epoch 0: 0@1000", "marker 1"]);
    assert_eq!((failed.counts.obstacle, failed.counts.last_error.unwrap().offset), (Some(Obstacle::BadRecord), 2));
    assert_eq!(outline(&run(ErrorAction::FailFetch, stretch(3, &batches)).await), ["epoch 0: 3@1003"]);
    let dropped = run(ErrorAction::Drop, stretch(0, &batches)).await;
    assert_eq!((outline(&dropped), dropped.counts.dropped), (vec!["epoch 0: 0@1000 3@1003".into()], 1));
}

#[tokio::test]
async fn damaged_batch_is_never_dropped() {
    let mut damaged = batch(at(0), &[FR]);
    damaged[70] ^= 1;
    let filtered = run(ErrorAction::Drop, stretch(0, &[damaged, batch(at(1), &[FR])])).await;
    assert_eq!((filtered.records.len(), filtered.counts.obstacle), (0, Some(Obstacle::BadRecord)));
}

#[tokio::test]
async fn full_output_skips_no_record() {
    let filtered =
        run(ErrorAction::FailFetch, Stretch { limit: 1, ..stretch(0, &[batch(at(0), &[US, FR, FR])]) }).await;
    assert_eq!((outline(&filtered), filtered.next_offset), (vec!["epoch 0: 1@1001".into()], 2));
}
