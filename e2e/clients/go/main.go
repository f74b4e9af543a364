// CLIENT BOOTSTRAP TOPIC GROUP COUNT: prints that many records, commits just those, and leaves.
package main

import (
	"log"
	"os"
	"strconv"
)

func main() {
	read := map[string]func(bootstrap, topic, group string, count int) error{
		"franz-go": readWithFranz,
		"sarama":   readWithSarama,
	}[os.Args[1]]
	count, err := strconv.Atoi(os.Args[5])
	if err == nil {
		err = read(os.Args[2], os.Args[3], os.Args[4], count)
	}
	if err != nil {
		log.Fatal(err)
	}
}
