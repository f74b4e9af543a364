"""PROTOCOL BOOTSTRAP TOPIC GROUP COUNT: prints that many records, commits just those, and leaves."""

import sys

from confluent_kafka import Consumer, KafkaException, TopicPartition


def main(protocol: str, bootstrap: str, topic: str, group: str, count: str) -> None:
    consumer = Consumer(
        {
            "group.protocol": protocol,
            "bootstrap.servers": bootstrap,
            "group.id": group,
            "isolation.level": "read_committed",
            "auto.offset.reset": "earliest",
            "enable.auto.commit": False,
            "max.partition.fetch.bytes": 4096,
        }
    )
    consumer.subscribe([topic])
    read: dict[int, int] = {}
    left = int(count)
    while left > 0:
        message = consumer.poll(1)
        if message is None:
            continue
        partition, offset, value = message.partition(), message.offset(), message.value()
        if message.error() or partition is None or offset is None or value is None:
            raise KafkaException(message.error())
        print(partition, offset, value.decode())
        read[partition] = offset + 1
        left -= 1
    offsets = [TopicPartition(topic, partition, offset) for partition, offset in read.items()]
    consumer.commit(offsets=offsets, asynchronous=False)
    consumer.close()


if __name__ == "__main__":
    main(*sys.argv[1:])
