package main

import (
	"context"
	"fmt"

	"github.com/twmb/franz-go/pkg/kgo"
)

func readWithFranz(bootstrap, topic, group string, count int) error {
	client, err := kgo.NewClient(
		kgo.SeedBrokers(bootstrap),
		kgo.ConsumeTopics(topic),
		kgo.ConsumerGroup(group),
		kgo.FetchIsolationLevel(kgo.ReadCommitted()),
		kgo.DisableAutoCommit(),
		kgo.FetchMaxPartitionBytes(4096),
	)
	if err != nil {
		return err
	}
	defer client.Close()
	var read []*kgo.Record
	for len(read) < count {
		fetches := client.PollRecords(context.Background(), count-len(read))
		if err := fetches.Err(); err != nil {
			return err
		}
		for _, record := range fetches.Records() {
			fmt.Println(record.Partition, record.Offset, string(record.Value))
			read = append(read, record)
		}
	}
	return client.CommitRecords(context.Background(), read...)
}
