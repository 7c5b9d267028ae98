package bitmaps

import (
	"bytes"
	"crypto/subtle"
	"encoding/binary"

	"github.com/troupekv/troupe/plugins"
	"github.com/troupekv/troupe/plugins/internal/change"
	"github.com/troupekv/troupe/plugins/strings"
)

// operation fills dst, which is zeroed and as long as the longest source.
type operation func(dst []byte, sources [][]byte)

// operationNamed also knows Redis 8's operations, which its masters send.
func operationNamed(word []byte, sources int) (operation, error) {
	name := string(bytes.ToUpper(word))
	switch name {
	case "AND":
		return fold(and), nil
	case "OR":
		return fold(or), nil
	case "XOR":
		return fold(xor), nil
	case "ONE":
		return exactlyOne, nil
	case "NOT":
		if sources != 1 {
			return nil, plugins.Error("ERR BITOP NOT must be called with a single source key.")
		}
		return not, nil
	case "DIFF", "DIFF1", "ANDOR":
		if sources < 2 {
			return nil, plugins.Errorf("ERR BITOP %s must be called with at least two source keys.", name)
		}
		return firstAgainstRest(name), nil
	}
	return nil, plugins.ErrSyntax
}

func everyServerHas(operation []byte) bool {
	return plugins.Is(operation, "and") || plugins.Is(operation, "or") || plugins.Is(operation, "xor") || plugins.Is(operation, "not")
}

func bitop(c plugins.Call) error {
	args := c.Args()
	keys := args[3:]
	combine, err := operationNamed(args[1], len(keys))
	if err != nil {
		return err
	}
	sources, size := make([][]byte, len(keys)), 0
	for i, key := range keys {
		v, err := c.Read(key, strings.TypeName)
		if err != nil {
			return err
		}
		sources[i], size = v.Bytes(), max(size, len(v.Bytes()))
	}
	result := c.Scratch(size)[:size]
	clear(result)
	combine(result, sources)
	if e := c.Overwrite(args[2], strings.TypeName); size > 0 {
		if !everyServerHas(args[1]) {
			c.Effect("SET").Bytes(args[2], result)
		}
		e.Put(result, 0)
		e.Changed(plugins.EventString, "set")
	} else if e.Exists() {
		c.Effect("DEL").Bytes(args[2])
		change.Delete(e)
	}
	c.Reply().Int(int64(size))
	return nil
}

func fold(step func(dst, src []byte)) operation {
	return func(dst []byte, sources [][]byte) {
		copy(dst, sources[0])
		for _, src := range sources[1:] {
			step(dst, src)
		}
	}
}

func firstAgainstRest(name string) operation {
	return func(dst []byte, sources [][]byte) {
		fold(or)(dst, sources[1:])
		switch first := sources[0]; name {
		case "DIFF":
			invert(dst)
			and(dst, first)
		case "DIFF1":
			or(dst, first)
			xor(dst, first)
		default:
			and(dst, first)
		}
	}
}

func exactlyOne(dst []byte, sources [][]byte) {
	seen := make([]byte, len(dst))
	for _, src := range sources {
		for i, b := range src {
			dst[i] = dst[i]&^b | b&^seen[i]
			seen[i] |= b
		}
	}
}

func not(dst []byte, sources [][]byte) {
	copy(dst, sources[0])
	invert(dst)
}

func invert(dst []byte) { eachWord(dst, dst, func(a, _ uint64) uint64 { return ^a }) }

func xor(dst, src []byte) { subtle.XORBytes(dst, dst[:len(src)], src) }

func or(dst, src []byte) { eachWord(dst, src, func(a, b uint64) uint64 { return a | b }) }

func and(dst, src []byte) {
	eachWord(dst, src, func(a, b uint64) uint64 { return a & b })
	clear(dst[len(src):])
}

func eachWord(dst, src []byte, op func(a, b uint64) uint64) {
	for ; len(src) >= 8; dst, src = dst[8:], src[8:] {
		binary.LittleEndian.PutUint64(dst, op(binary.LittleEndian.Uint64(dst), binary.LittleEndian.Uint64(src)))
	}
	for i, b := range src {
		dst[i] = byte(op(uint64(dst[i]), uint64(b)))
	}
}
