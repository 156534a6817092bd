//! Kafka's record batches: reading those of a fetch, and writing one.

use std::collections::HashSet;
use std::io::Read;

use anyhow::{Context, Result, ensure};
use bytes::{Buf, Bytes, BytesMut};
use kafka_protocol::messages::fetch_response::PartitionData;
use kafka_protocol::records::{
    self, BatchDecodeInfo, Compression, RecordBatchDecoder, RecordBatchEncoder, RecordEncodeOptions,
    TimestampType,
};

use crate::config::Size;
use crate::delivery::brokers::Delivered;
use crate::wire::record::Record;

/// For one batch, uncompressed. Producers aim at 1 MiB at most.
const MAX_BATCH: Size = Size(64 << 20);
const MAX_BATCH_RECORDS: i32 = 200_000;
/// Once a fetch has given this much, the rest of it is left for the next.
const ENOUGH_RECORDS: usize = 2000;
const ENOUGH_BYTES: usize = 8 << 20;

/// The batch format (`magic`) that Kafka has written since 0.11.
const FORMAT: i8 = 2;
/// Where fields lie in a batch.
const LENGTH_AT: usize = 8;
const FORMAT_AT: usize = 16;
const LAST_OFFSET_DELTA_AT: usize = 23;
/// The length counts from here.
const BODY_AT: usize = 12;

/// Java's clients put this before their blocks of Snappy.
const SNAPPY_FRAMING: &[u8] = b"\x82SNAPPY\0\0\0\0\x01\0\0\0\x01";

/// The records of one fetch.
pub struct Unpacked<'a> {
    topic: &'a str,
    pub records: Vec<Delivered>,
    bytes: usize,
}

struct RawBatch {
    first_offset: i64,
    /// It may lie past the last record, since compaction removes records and keeps the batch.
    last_offset: i64,
    bytes: Bytes,
}

/// Tracks a partition's aborted transactions. It must be given the batches in order of offset.
struct Aborts {
    /// The first offset and the producer of each transaction that has yet to begin, latest first.
    ahead: Vec<(i64, i64)>,
    /// The producers that are inside an aborted transaction.
    open: HashSet<i64>,
}

impl RawBatch {
    /// A response may end with part of a batch, which is left for the next.
    fn split_from(rest: &mut Bytes) -> Option<Self> {
        let length = rest.get(LENGTH_AT..)?.try_get_u32().ok()? as usize;
        let bytes = (BODY_AT + length <= rest.len()).then(|| rest.split_to(BODY_AT + length))?;
        let first_offset = bytes.as_ref().try_get_i64().ok()?;
        let is_current = bytes.get(FORMAT_AT).is_some_and(|format| format.cast_signed() == FORMAT);
        let delta = bytes.get(LAST_OFFSET_DELTA_AT..).and_then(|mut field| field.try_get_u32().ok());
        let delta = delta.filter(|_| is_current).unwrap_or(0);
        Some(Self { first_offset, last_offset: first_offset.saturating_add(delta.into()), bytes })
    }

    /// Its records, or none if it is a control batch or was aborted.
    fn committed_records(&self, aborts: &mut Aborts) -> Result<Vec<records::Record>> {
        let header = RecordBatchDecoder::decode_batch_info(&mut self.bytes.clone())?.pop();
        let header = header.context("it has a format from before Kafka 0.11")?;
        if !aborts.has_committed_data(&header, self.last_offset) {
            return Ok(Vec::new());
        }
        ensure!(header.record_count <= MAX_BATCH_RECORDS, "it has over {MAX_BATCH_RECORDS} records");
        Ok(RecordBatchDecoder::decode_with_custom_compression(&mut self.bytes.clone(), Some(decompress))?
            .records)
    }
}

impl Aborts {
    fn of(data: &PartitionData) -> Self {
        let listed = data.aborted_transactions.iter().flatten();
        let mut ahead: Vec<_> = listed.map(|aborted| (aborted.first_offset, aborted.producer_id.0)).collect();
        ahead.sort_unstable_by(|one, other| other.cmp(one));
        Self { ahead, open: HashSet::new() }
    }

    fn has_committed_data(&mut self, batch: &BatchDecodeInfo, last_offset: i64) -> bool {
        while let Some((_, producer)) = self.ahead.pop_if(|(first, _)| *first <= last_offset) {
            self.open.insert(producer);
        }
        // A control batch ends its producer's transaction.
        if batch.control {
            self.open.remove(&batch.producer_id);
            return false;
        }
        !(batch.transactional && self.open.contains(&batch.producer_id))
    }
}

impl<'a> Unpacked<'a> {
    pub fn of_topic(topic: &'a str) -> Self {
        Self { topic, records: Vec::new(), bytes: 0 }
    }

    /// Takes a partition's records from the offset `from`, and returns the offset to go on from.
    pub fn add(&mut self, data: PartitionData, from: i64) -> i64 {
        let mut aborts = Aborts::of(&data);
        let partition = data.partition_index;
        let mut rest = data.records.unwrap_or_default();
        let mut next = from;
        while self.records.len() < ENOUGH_RECORDS
            && self.bytes < ENOUGH_BYTES
            && let Some(batch) = RawBatch::split_from(&mut rest)
        {
            match batch.committed_records(&mut aborts) {
                // A batch comes whole, even if `from` lies within it.
                Ok(records) => {
                    for record in records.into_iter().filter(|record| record.offset >= from) {
                        self.add_record(partition, record);
                    }
                }
                Err(error) => self.records.push(Delivered {
                    id: format!("{}/{partition}/{}/batch", self.topic, batch.first_offset),
                    partition,
                    receipt: None,
                    record: Record { value: Some(batch.bytes), ..Record::default() },
                    why_unreadable: Some(format!("Kafka's batch of records is at fault: {error:#}")),
                }),
            }
            next = next.max(batch.last_offset.saturating_add(1));
        }
        next
    }

    fn add_record(&mut self, partition: i32, record: records::Record) {
        let records::Record { offset, timestamp, key, value, headers, .. } = record;
        let headers: Vec<_> =
            headers.into_iter().filter_map(|(name, value)| Some((name.to_string(), value?))).collect();
        let parts = key.iter().chain(&value).chain(headers.iter().map(|(_, value)| value));
        self.bytes += parts.map(Bytes::len).sum::<usize>();
        self.records.push(Delivered {
            // The timestamp tells it from the same offset in a deleted topic of this name.
            id: format!("{}/{partition}/{offset}/{timestamp}", self.topic),
            partition,
            receipt: None,
            record: Record { key, headers, value },
            why_unreadable: None,
        });
    }
}

/// The partition and the offset in the id of a record, if it is one of `topic`.
pub fn origin_of(id: &str, topic: &str) -> Option<(i32, i64)> {
    let mut fields = id.strip_prefix(topic)?.strip_prefix('/')?.split('/');
    Some((fields.next()?.parse().ok()?, fields.next()?.parse().ok()?))
}

/// The crate's own decompression has no limit.
fn decompress(packed: &mut Bytes, compression: Compression) -> Result<Bytes> {
    let reader: Box<dyn Read> = match compression {
        Compression::None => return Ok(packed.clone()),
        Compression::Snappy => return decompress_snappy(packed),
        Compression::Gzip => Box::new(flate2::read::MultiGzDecoder::new(&packed[..])),
        Compression::Lz4 => Box::new(lz4_flex::frame::FrameDecoder::new(&packed[..])),
        Compression::Zstd => Box::new(zstd::Decoder::new(&packed[..])?),
    };
    let mut plain = Vec::new();
    reader.take(MAX_BATCH.0 as u64 + 1).read_to_end(&mut plain)?;
    check_size(plain.len())?;
    Ok(plain.into())
}

fn decompress_snappy(packed: &[u8]) -> Result<Bytes> {
    let mut plain = Vec::new();
    let mut add = |block: &[u8]| {
        check_size(plain.len() + snap::raw::decompress_len(block)?)?;
        plain.extend(snap::raw::Decoder::new().decompress_vec(block)?);
        anyhow::Ok(())
    };
    match packed.strip_prefix(SNAPPY_FRAMING) {
        None => add(packed)?,
        Some(mut rest) => {
            while !rest.is_empty() {
                let length = rest.try_get_u32()? as usize;
                add(rest.split_off(..length).context("a block is cut short")?)?;
            }
        }
    }
    Ok(plain.into())
}

fn check_size(bytes: usize) -> Result<()> {
    ensure!(bytes <= MAX_BATCH.0, "uncompressed, it is larger than {MAX_BATCH}");
    Ok(())
}

fn to_kafka_record(record: Record) -> records::Record {
    records::Record {
        transactional: false,
        control: false,
        delete_horizon: false,
        partition_leader_epoch: records::NO_PARTITION_LEADER_EPOCH,
        producer_id: records::NO_PRODUCER_ID,
        producer_epoch: records::NO_PRODUCER_EPOCH,
        timestamp_type: TimestampType::Creation,
        offset: 0,
        sequence: records::NO_SEQUENCE,
        timestamp: jiff::Timestamp::now().as_millisecond(),
        key: record.key,
        value: record.value,
        headers: record.headers.into_iter().map(|(name, value)| (name.into(), Some(value))).collect(),
    }
}

const UNCOMPRESSED: RecordEncodeOptions =
    RecordEncodeOptions { version: FORMAT, compression: Compression::None };

/// A batch of one record.
pub fn write(record: Record) -> Result<Bytes> {
    let mut batch = BytesMut::new();
    RecordBatchEncoder::encode(&mut batch, [&to_kafka_record(record)], &UNCOMPRESSED)?;
    Ok(batch.freeze())
}

#[cfg(test)]
mod tests {
    use kafka_protocol::messages::fetch_response::AbortedTransaction;
    use proptest::prelude::*;
    use proptest::test_runner::{Config, RngSeed};

    use super::*;
    use crate::testing::mutator::{Mutator, rounds};

    /// One batch, whose records hold their own offsets.
    fn batch(offsets: std::ops::Range<i32>, adjust: impl Fn(&mut records::Record)) -> Vec<u8> {
        let record = |offset: i32| {
            let mut record =
                to_kafka_record(Record { value: Some(offset.to_string().into()), ..Record::default() });
            (record.offset, record.sequence) = (offset.into(), offset);
            adjust(&mut record);
            record
        };
        let mut bytes = BytesMut::new();
        RecordBatchEncoder::encode(&mut bytes, &Vec::from_iter(offsets.map(record)), &UNCOMPRESSED).unwrap();
        bytes.into()
    }

    /// The values, with `?` for what can't be read, and the next offset.
    fn read(bytes: &[u8], aborted: &[(i64, i64)], from: i64) -> (String, i64) {
        let aborted = aborted.iter().map(|(producer, first)| {
            AbortedTransaction::default().with_producer_id((*producer).into()).with_first_offset(*first)
        });
        let data = PartitionData::default()
            .with_records(Some(bytes.to_vec().into()))
            .with_aborted_transactions(Some(aborted.collect()));
        let mut unpacked = Unpacked::of_topic("t");
        let next = unpacked.add(data, from);
        let value = |it: &Delivered| match it.why_unreadable {
            Some(_) => "?".to_owned(),
            None => String::from_utf8(it.record.value.clone().unwrap().into()).unwrap(),
        };
        (unpacked.records.iter().map(value).collect(), next)
    }

    #[test]
    fn only_the_records_of_aborted_transactions_are_left_out() {
        let by = |producer, control| {
            move |record: &mut records::Record| {
                (record.transactional, record.producer_id, record.control) = (true, producer, control);
            }
        };
        let log = [
            batch(0..2, by(7, false)),
            batch(2..3, by(8, false)),
            batch(3..4, |_| {}),
            batch(4..5, by(7, true)),
            batch(5..7, by(7, false)),
            batch(7..8, by(7, true)),
            batch(8..9, by(7, false)),
            batch(9..10, by(7, true)),
        ];
        assert_eq!(read(&log.concat(), &[(7, 8), (7, 0)], 0), ("2356".into(), 10));
        assert_eq!(read(&log.concat(), &[], 0), ("0123568".into(), 10));
    }

    #[test]
    fn reading_starts_within_a_batch_passes_a_damaged_one_and_stops_before_a_partial_one() {
        let mut damaged = batch(3..5, |_| {});
        *damaged.last_mut().unwrap() ^= 1;
        let log = [batch(0..3, |_| {}), damaged, batch(5..6, |_| {}), batch(6..9, |_| {})].concat();
        assert_eq!(read(&log[..log.len() - 1], &[], 1), ("12?5".into(), 6));
    }

    #[test]
    fn snappy_is_read_in_javas_framing_and_nothing_unpacks_past_the_limit() {
        let block = snap::raw::Encoder::new().compress_vec(b"ab").unwrap();
        let length = u32::try_from(block.len()).unwrap().to_be_bytes();
        assert_eq!(
            decompress_snappy(&[SNAPPY_FRAMING, &length, &block, &length, &block].concat()).unwrap(),
            "abab"
        );

        let zeros = zstd::encode_all(std::io::repeat(0).take(MAX_BATCH.0 as u64 + 1), 1).unwrap();
        let claims_a_gibibyte = vec![0x80, 0x80, 0x80, 0x80, 0x04];
        for (packed, compression) in [(zeros, Compression::Zstd), (claims_a_gibibyte, Compression::Snappy)] {
            assert!(
                decompress(&mut packed.into(), compression).unwrap_err().to_string().contains("larger than")
            );
        }
    }

    /// The damage comes before the checksum, so that it reaches the parsers.
    #[test]
    fn mutated_records_are_read_or_unreadable_in_every_compression() {
        let headers = vec![("ce_id".into(), "1".into())];
        let record = to_kafka_record(Record { key: Some("k".into()), headers, value: Some("value".into()) });
        let mutator = std::cell::RefCell::new(Mutator::new([]));
        let damage = |plain: &mut BytesMut, batch: &mut BytesMut, compression| {
            let mut packed = Vec::new();
            match compression {
                Compression::None => packed.extend(&plain[..]),
                Compression::Gzip => {
                    _ = flate2::read::GzEncoder::new(&plain[..], Default::default())
                        .read_to_end(&mut packed)?
                }
                Compression::Snappy => packed = snap::raw::Encoder::new().compress_vec(plain)?,
                Compression::Zstd => packed = zstd::encode_all(&plain[..], 1)?,
                Compression::Lz4 => {
                    let mut encoder = lz4_flex::frame::FrameEncoder::new(&mut packed);
                    std::io::copy(&mut &plain[..], &mut encoder)?;
                    encoder.finish()?;
                }
            }
            batch.extend(mutator.borrow_mut().bytes(&packed));
            Ok(())
        };
        for compression in
            [Compression::None, Compression::Gzip, Compression::Snappy, Compression::Lz4, Compression::Zstd]
        {
            let mut verdicts = HashSet::new();
            for _ in rounds(300) {
                let (mut batch, mut unpacked) = (BytesMut::new(), Unpacked::of_topic("t"));
                let options = RecordEncodeOptions { version: FORMAT, compression };
                RecordBatchEncoder::encode_with_custom_compression(
                    &mut batch,
                    [&record],
                    &options,
                    Some(&damage),
                )
                .unwrap();
                assert_eq!(unpacked.add(PartitionData::default().with_records(Some(batch.into())), 0), 1);
                verdicts.extend(unpacked.records.iter().map(|it| it.why_unreadable.is_some()));
            }
            assert_eq!(verdicts.len(), 2, "{compression:?}");
        }
    }

    proptest! {
        #![proptest_config(Config { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Config::default() })]

        #[test]
        fn a_damaged_byte_never_moves_the_offset_back(at: prop::sample::Index, byte: u8) {
            let mut log = [batch(0..3, |_| {}), batch(3..5, |_| {})].concat();
            *at.get_mut(&mut log) = byte;
            prop_assert!(read(&log, &[], 2).1 >= 2);
        }
    }
}
