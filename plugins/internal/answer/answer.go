// Package answer writes the replies that the commands of many types share.
package answer

import "github.com/troupekv/troupe/transport/resp"

// Flag writes 1 or 0, in RESP3 too.
func Flag(w *resp.Writer, flag bool) {
	if flag {
		w.Int(1)
	} else {
		w.Int(0)
	}
}

// IfFound writes a value, or else null.
func IfFound(w *resp.Writer, value []byte, found bool) {
	if found {
		w.Bulk(value)
	} else {
		w.Null()
	}
}
