package testcluster_test

import (
	"fmt"
	"time"

	"github.com/troupekv/troupe/testcluster"
)

func Example() {
	t := new(exampleT) // In a test, use its t.
	defer t.end()
	c := testcluster.Start(t, testcluster.Options{Masters: 1, Replicas: 1})

	master := c.Owner("greeting")
	fmt.Println(master.Do("SET", "greeting", "hello"))
	c.FailOver(master.Replicas()[0])
	master.Kill()
	fmt.Println(c.Owner("greeting").Do("GET", "greeting"))
	// Output:
	// OK <nil>
	// hello <nil>
}

func ExampleCluster_AdvanceClock() {
	t := new(exampleT) // In a test, use its t.
	defer t.end()
	c := testcluster.Start(t, testcluster.Options{})

	fmt.Println(c.Owner("session").Do("SET", "session", "token", "EX", 3600))
	c.AdvanceClock(2 * time.Hour)
	fmt.Println(c.Owner("session").Do("EXISTS", "session"))
	// Output:
	// OK <nil>
	// 0 <nil>
}
