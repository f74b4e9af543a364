use kafka_protocol::messages::fetch_response::AbortedTransaction;

use super::*;

type Plain = (i64, Option<Vec<u8>>, Option<Vec<u8>>, Vec<(Vec<u8>, Option<Vec<u8>>)>);

fn encode(records: &[Plain], compression: Compression, adjust: impl Fn(&mut Header)) -> Vec<u8> {
    let mut builder = Builder::new(1 << 20);
    for (timestamp, key, value, headers) in records {
        let (mut encoded, mut body) = (Vec::new(), Vec::new());
        put_headers(&mut encoded, headers.iter().map(|(name, value)| (&name[..], value.as_deref())));
        put_body(&mut body, key.as_deref(), value.as_deref(), Headers(&encoded));
        builder.push(*timestamp, &body);
    }
    let (mut header, mut bytes) = builder.finish(compression).unwrap();
    adjust(&mut header);
    header.stamp(&mut bytes);
    bytes
}

fn decode(bytes: Vec<u8>) -> Result<Vec<Plain>, Error> {
    let (mut all, mut decompressor) = (Vec::new(), Decompressor::default());
    for batch in split(bytes.into()) {
        for record in batch?.records(&mut decompressor)? {
            let Record { timestamp, key, value, headers, .. } = record?;
            let headers = headers.iter().map(|(name, value)| (name.to_vec(), value.map(Vec::from))).collect();
            all.push((timestamp, key.map(Vec::from), value.map(Vec::from), headers));
        }
    }
    Ok(all)
}

fn one(key: &[u8]) -> [Plain; 1] {
    [(0, Some(key.to_vec()), None, vec![])]
}

#[test]
fn a_flipped_bit_is_caught() {
    let mut batch = encode(&one(b"k"), Compression::None, |_| {});
    *batch.last_mut().unwrap() ^= 1;
    assert!(matches!(decode(batch), Err(Error::Damaged(_))));
}

#[test]
fn only_the_aborted_transaction_of_a_producer_is_hidden() {
    let (data, marker) = (Header::TRANSACTIONAL, Header::TRANSACTIONAL | Header::CONTROL);
    let log: [(i64, i16, &[u8]); 6] = [
        (7, data, b"aborted"),
        (8, data, b"another producer's"),
        (7, marker, &[0, 0, 0, 0]),
        (7, data, b"committed"),
        (7, marker, &[0, 0, 0, 1]),
        (-1, 0, b"plain"),
    ];
    let listed = [AbortedTransaction::default().with_producer_id(7.into()).with_first_offset(0)];
    let mut aborted = AbortedTransactions::new(Some(&listed));
    let seen = log.into_iter().zip(0..).map(|((producer_id, attributes, key), base_offset)| {
        let bytes =
            encode(&one(key), Compression::None, |h| *h = Header { producer_id, attributes, base_offset, ..*h });
        aborted.is_committed_data(&split(bytes.into()).next().unwrap().unwrap())
    });
    assert_eq!(seen.collect::<Vec<_>>(), [false, true, false, true, false, true]);
}
