// Package calls holds what the node's services share in handling commands, and in following them.
package calls

import (
	"github.com/troupekv/troupe/plugins"
)

// Texts copies arguments into strings.
func Texts(args [][]byte) (words []string) {
	for _, arg := range args {
		words = append(words, string(arg))
	}
	return words
}

// ReplyOK answers OK unless there is an error, which it returns.
func ReplyOK(c plugins.Call, err error) error {
	if err == nil {
		c.Reply().OK()
	}
	return err
}
