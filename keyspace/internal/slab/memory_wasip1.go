package slab

import "errors"

// A sandboxed plugin imports this package through the plugins' API, but has no keyspace of its own.

func mapMemory(int) ([]byte, error) { return nil, errors.ErrUnsupported }
func discard([]byte)                {}
func unmapMemory([]byte)            {}
func allowHugePages([]byte, bool)   {}
