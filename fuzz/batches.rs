//! Records come back from a batch as they went in. A damaged batch gives as many as it claims, or an error.

use arbitrary::{Result, Unstructured};
use causey::kafka::batch::{
    self, AbortedTransactions, Builder, Compression, Decompressor, Error, HEADER_BYTES, Header, Headers, Record,
};
use kafka_protocol::messages::fetch_response::AbortedTransaction;

use crate::draw;

type Nullable = Option<Vec<u8>>;
/// A timestamp, a key, a value and headers.
type Plain = (i64, Nullable, Nullable, Vec<(Vec<u8>, Nullable)>);

pub fn holds(u: &mut Unstructured) -> Result<()> {
    let compression = *u.choose(&Compression::ALL)?;
    let records = [vec![record(u)?], draw::list(u, 2, record)?].concat();
    let (header, whole) = encode(&records, compression);
    assert_eq!(decode(&whole), Ok(records));
    assert_eq!(decode(&whole[..u.choose_index(whole.len())?]), Ok(Vec::new()), "a cut-off batch is left out");

    // With a checksum that is right, so that the damage reaches the decompressor and the records.
    let mut claimed = header;
    if u.arbitrary()? {
        let (attributes, count, base_offset, base_timestamp, last_offset_delta) = u.arbitrary()?;
        claimed = Header { attributes, count, base_offset, base_timestamp, last_offset_delta, ..header };
    }
    let mut forged = Vec::new();
    claimed.put_batch(&draw::damaged(u, &whole[HEADER_BYTES..])?, &mut forged);
    if let Ok(records) = decode(&forged) {
        assert_eq!(records.len(), claimed.count.max(0) as usize);
    }
    decode(&draw::damaged(u, &whole)?).ok();
    Ok(())
}

fn record(u: &mut Unstructured) -> Result<Plain> {
    let headers = draw::list(u, 2, |u| Ok((draw::bytes(u, 4)?, draw::nullable_bytes(u, 4)?)))?;
    Ok((u.arbitrary()?, draw::nullable_bytes(u, 8)?, draw::nullable_bytes(u, 80)?, headers))
}

fn encode(records: &[Plain], compression: Compression) -> (Header, Vec<u8>) {
    let mut builder = Builder::new(1 << 20);
    for (timestamp, key, value, headers) in records {
        let (mut encoded, mut body) = (Vec::new(), Vec::new());
        batch::put_headers(&mut encoded, headers.iter().map(|(name, value)| (&name[..], value.as_deref())));
        batch::put_body(&mut body, key.as_deref(), value.as_deref(), Headers(&encoded));
        builder.push(*timestamp, &body);
    }
    let (header, mut bytes) = builder.finish(compression).unwrap();
    header.stamp(&mut bytes);
    (header, bytes)
}

fn decode(bytes: &[u8]) -> Result<Vec<Plain>, Error> {
    let (mut all, mut decompressor) = (Vec::new(), Decompressor::default());
    let mut aborted = AbortedTransactions::new(Some(&[AbortedTransaction::default().with_producer_id((-1).into())]));
    for batch in batch::split(bytes.to_vec().into()) {
        let batch = batch?;
        assert!(!(aborted.is_committed_data(&batch) && batch.header.has(Header::CONTROL)));
        for record in batch.records(&mut decompressor)? {
            let Record { timestamp, key, value, headers, .. } = record?;
            let headers = headers.iter().map(|(name, value)| (name.to_vec(), value.map(Vec::from))).collect();
            all.push((timestamp, key.map(Vec::from), value.map(Vec::from), headers));
        }
    }
    Ok(all)
}

#[test]
fn batch_of_four_gibibytes_is_refused_within_the_memory_of_the_limit() {
    for compression in [Compression::Gzip, Compression::Zstd] {
        let (mut mebibyte, mut bytes) = (Vec::new(), Vec::new());
        compression.compress(&vec![0; 1 << 20], true, &mut mebibyte).unwrap();
        let header = Header { attributes: compression as i16, count: 1, ..Header::default() };
        header.put_batch(&mebibyte.repeat(4096), &mut bytes);
        let used = allocation_counter::measure(|| assert_eq!(decode(&bytes), Err(Error::TooLarge))).bytes_max;
        // A buffer that doubles is counted at both sizes.
        assert!(used < 4 * batch::MAX_DECOMPRESSED_BYTES as u64, "{compression:?} took {used}");
    }
}
