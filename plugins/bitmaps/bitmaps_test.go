package bitmaps_test

import (
	"testing"

	"github.com/troupekv/troupe/plugins/internal/plugintest"
)

func TestCommands(t *testing.T) {
	node := plugintest.Start(t)
	for name, transcript := range map[string]string{
		"bits": `
			SETBIT k 9 1            => 0
			SETBIT k 9 1            => 1
			SETBIT k 16 0           => 0
			GET k                   => "\x00@\x00"
			GETBIT k 9              => 1
			GETBIT k 900            => 0
			SETBIT k 1 2            => -ERR bit is not an integer or out of range
			SETBIT k 4294967296 1   => -ERR bit offset is not an integer or out of range`,
		"search": `
			BITPOS k 0            => 0
			BITPOS k 1            => -1
			SET k "\x0f\xff"
			BITCOUNT k            => 12
			BITCOUNT k -1 -1      => 8
			BITCOUNT k 3 9 BIT    => 6
			BITCOUNT k -8 -9      => 0
			BITPOS k 1            => 4
			BITPOS k 0 1          => 16
			BITPOS k 0 1 -1       => -1
			BITPOS k 0 2          => -1
			BITPOS k 1 6 9 BIT    => 6
			BITCOUNT k 0 1 WORD   => -ERR syntax error`,
		"operations": `
			MSET {t}a "\x0f\x01" {t}b "\x33" {t}c "\x55"
			BITOP AND {t}r {t}a {t}b          => 2
			GET {t}r                          => "\x03\x00"
			BITOP XOR {t}r {t}r {t}b
			GET {t}r                          => "0\x00"
			BITOP NOT {t}r {t}a
			GET {t}r                          => "\xf0\xfe"
			BITOP DIFF {t}r {t}a {t}b {t}c
			GET {t}r                          => "\b\x01"
			BITOP DIFF1 {t}r {t}a {t}b {t}c
			GET {t}r                          => "p\x00"
			BITOP ANDOR {t}r {t}a {t}b {t}c
			GET {t}r                          => "\a\x00"
			BITOP ONE {t}r {t}a {t}b {t}c
			GET {t}r                          => "h\x01"
			BITOP OR {t}r {t}none             => 0
			EXISTS {t}r                       => 0
			BITOP NOT {t}r {t}a {t}b          => -ERR BITOP NOT must be called with a single source key.`,
		"fields": `
			BITFIELD k GET u8 0                                      => [0]
			EXISTS k                                                 => 0
			BITFIELD k SET i8 #1 -2 GET u8 8 INCRBY u8 8 3           => [0 254 1]
			BITFIELD k OVERFLOW SAT INCRBY i4 0 -99 SET u4 4 -1      => [-8 0]
			BITFIELD k OVERFLOW FAIL INCRBY u8 8 255 INCRBY u8 8 1   => [nil 2]
			BITFIELD_RO k GET u16 0                                  => [36610]
			BITFIELD_RO k SET u8 0 1                                 => -ERR BITFIELD_RO only supports the GET subcommand
			BITFIELD k SET u8 0 1 GET u64 0                          => -ERR Invalid bitfield type...
			BITFIELD k GET i64 #9223372036854775807                  => -ERR bit offset ...
			GET k                                                    => "\x8f\x02"`,
	} {
		t.Run(name, func(t *testing.T) { node.Run(t, transcript) })
	}
}
