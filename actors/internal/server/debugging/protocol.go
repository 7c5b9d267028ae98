package debugging

import (
	"bytes"
	"errors"

	"github.com/troupekv/troupe/plugins"
	"github.com/troupekv/troupe/transport/resp"
)

// protocol's samples are Redis's, because the test suites of clients expect them.
func protocol(c plugins.Call) error {
	w := c.Reply()
	switch name := string(bytes.ToLower(c.Args()[2])); name {
	case "string":
		w.BulkString("Hello World")
	case "integer":
		w.Int(12345)
	case "double":
		w.Float(3.141)
	case "bignum":
		w.BigNumber("1234567999999999999999999999999999999")
	case "null":
		w.Null()
	case "true", "false":
		w.Bool(name == "true")
	case "verbatim":
		w.Verbatim("txt", "This is a verbatim\nstring")
	case "array":
		w.Array(3)
		w.Raw([]byte(":0\r\n:1\r\n:2\r\n"))
	case "set":
		w.Set(3)
		w.Raw([]byte(":0\r\n:1\r\n:2\r\n"))
	case "map":
		w.Map(3)
		for i := range int64(3) {
			w.Int(i)
			w.Bool(i == 1)
		}
	case "attrib":
		sampleAttribute(w)
	case "push":
		return samplePush(w)
	default:
		return errors.New("Wrong protocol type name. Please use one of the following: " +
			"string|integer|double|bignum|null|array|set|map|attrib|push|verbatim|true|false")
	}
	return nil
}

func sampleAttribute(w *resp.Writer) {
	if w.RESP3 {
		w.Raw([]byte("|1\r\n"))
		w.BulkString("key-popularity")
		w.Array(2)
		w.BulkString("key:123")
		w.Int(90)
	}
	w.BulkString("Some real reply following the attribute")
}

func samplePush(w *resp.Writer) error {
	if !w.RESP3 {
		return errors.New("RESP2 is not supported by this command")
	}
	w.Push(2)
	w.BulkString("server-cpu-usage")
	w.Int(42)
	w.BulkString("Some real reply following the push reply")
	return nil
}
