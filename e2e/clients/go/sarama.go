package main

import (
	"context"
	"fmt"
	"log"
	"sync"

	"github.com/IBM/sarama"
)

type saramaReader struct {
	mutex sync.Mutex
	left  int
	done  context.CancelFunc
}

func (*saramaReader) Setup(sarama.ConsumerGroupSession) error { return nil }

func (*saramaReader) Cleanup(session sarama.ConsumerGroupSession) error {
	session.Commit()
	return nil
}

func (reader *saramaReader) ConsumeClaim(session sarama.ConsumerGroupSession, claim sarama.ConsumerGroupClaim) error {
	for message := range claim.Messages() {
		reader.mutex.Lock()
		if reader.left > 0 {
			fmt.Println(message.Partition, message.Offset, string(message.Value))
			session.MarkMessage(message, "")
			reader.left--
		}
		if reader.left == 0 {
			reader.done()
		}
		reader.mutex.Unlock()
	}
	return nil
}

func readWithSarama(bootstrap, topic, group string, count int) error {
	config := sarama.NewConfig()
	config.Consumer.IsolationLevel = sarama.ReadCommitted
	config.Consumer.Offsets.Initial = sarama.OffsetOldest
	config.Consumer.Offsets.AutoCommit.Enable = false
	config.Consumer.Fetch.Default = 4096
	config.Consumer.Return.Errors = true
	consumer, err := sarama.NewConsumerGroup([]string{bootstrap}, group, config)
	if err != nil {
		return err
	}
	go func() {
		for err := range consumer.Errors() {
			log.Fatal(err)
		}
	}()
	reading, done := context.WithCancel(context.Background())
	defer done()
	if err := consumer.Consume(reading, []string{topic}, &saramaReader{left: count, done: done}); err != nil {
		return err
	}
	return consumer.Close()
}
