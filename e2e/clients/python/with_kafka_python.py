"""PROTOCOL BOOTSTRAP TOPIC GROUP COUNT: prints that many records, commits just those, and leaves."""

import itertools
import sys

from kafka import KafkaConsumer, OffsetAndMetadata, TopicPartition


def main(bootstrap: str, topic: str, group: str, count: str) -> None:
    consumer = KafkaConsumer(
        topic,
        bootstrap_servers=bootstrap,
        group_id=group,
        isolation_level="read_committed",
        auto_offset_reset="earliest",
        enable_auto_commit=False,
        max_partition_fetch_bytes=4096,
    )
    read = {}
    for record in itertools.islice(consumer, int(count)):
        print(record.partition, record.offset, record.value.decode())
        read[TopicPartition(topic, record.partition)] = OffsetAndMetadata(record.offset + 1, "", record.leader_epoch)
    consumer.commit(read)
    consumer.close()


if __name__ == "__main__":
    main(*sys.argv[2:])
