// PROTOCOL BOOTSTRAP TOPIC GROUP COUNT: prints that many records, commits just those, and leaves.

import kafkajs from "kafkajs";

const [bootstrap, topic, groupId, count] = process.argv.slice(3);
const kafka = new kafkajs.Kafka({ brokers: [bootstrap], logLevel: kafkajs.logLevel.NOTHING });
const consumer = kafka.consumer({ groupId, readUncommitted: false, maxBytesPerPartition: 4096, maxWaitTimeInMs: 500 });
await consumer.connect();
await consumer.subscribe({ topic, fromBeginning: true });

/** @type {Map<number, string>} */
const read = new Map();
let left = Number(count);
await new Promise((resolve, reject) => {
  consumer.on(consumer.events.CRASH, (event) => reject(event.payload.error));
  /** @type {import("kafkajs").EachMessageHandler} */
  const eachMessage = async ({ partition, message }) => {
    if (left > 0) {
      console.log(`${partition} ${message.offset} ${message.value}`);
      read.set(partition, String(BigInt(message.offset) + 1n));
      if (--left === 0) resolve(undefined);
    }
  };
  consumer.run({ autoCommit: false, eachMessage }).catch(reject);
});
await consumer.commitOffsets([...read].map(([partition, offset]) => ({ topic, partition, offset })));
await consumer.disconnect();
