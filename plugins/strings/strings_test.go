package strings_test

import (
	"testing"

	"github.com/troupekv/troupe/plugins/internal/plugintest"
)

func TestCommands(t *testing.T) {
	node := plugintest.Start(t)
	for name, transcript := range map[string]string{
		"conditions": `
			GET k              => nil
			SET k a XX         => nil
			SET k "" nx        => OK
			GET k              => ""
			SET k b NX GET     => ""
			SET k c XX GET     => ""
			SETNX k d          => 0
			GETSET k e         => "c"
			GETDEL k           => "e"
			GETDEL k           => nil
			SET k a NX XX      => -ERR syntax error
			SET k a NX IFEQ 1  => -ERR syntax error`,
		"expiry": `
			SET k a EXAT 9000000000
			SET k b KEEPTTL
			APPEND k c                      => 2
			PEXPIRETIME k                   => 9000000000000
			GETEX k PERSIST                 => "bc"
			TTL k                           => -1
			GETEX k EX 5000                 => "bc"
			TTL k                           =~ 49\d\d|5000
			SET k a
			TTL k                           => -1
			PSETEX k 5000000 a              => OK
			TTL k                           =~ 49\d\d|5000
			SET k b PXAT 1 GET              => "a"
			EXISTS k                        => 0
			SETEX k 0 a                     => -ERR invalid expire time in 'setex' command
			SET k a PX 9223372036854775807  => -ERR invalid expire time in 'set' command
			SET k a EX 1 PX 1               => -ERR syntax error
			SET k a EX                      => -ERR syntax error`,
		"several keys": `
			MSET {t}a 1 {t}b 2 {t}a 3   => OK
			MSETNX {t}c 4 {t}b 5        => 0
			RPUSH {t}list x
			MGET {t}a {t}c {t}list      => ["3" nil nil]
			SET {t}list a GET           => -WRONGTYPE ...
			SET {t}list a               => OK
			TYPE {t}list                => string
			MSET {t}a 1 {t}b            => -ERR wrong number of arguments for 'mset' command
			MSETEX 2 {t}a 6 {t}c 7 XX   => 0
			MSETEX 2 {t}a 6 {t}b 7 XX EXAT 9000000000 => 1
			EXPIRETIME {t}b             => 9000000000`,
		"ranges": `
			SETRANGE k 5 ""                   => 0
			EXISTS k                          => 0
			SETRANGE k 2 abc                  => 5
			SETRANGE k 4 XY                   => 6
			GET k                             => "\x00\x00abXY"
			GETRANGE k -3 100                 => "bXY"
			SUBSTR k -100 -200                => ""
			STRLEN k                          => 6
			SETRANGE k -1 a                   => -ERR offset is out of range
			SETRANGE k 9223372036854775807 a  => -ERR string exceeds maximum allowed size ...`,
		"counters": `
			DECR n                         => -1
			INCRBY n 11                    => 10
			INCRBYFLOAT n 0.1              => "10.1"
			INCR n                         => -ERR value is not an integer or out of range
			INCRBYFLOAT n inf              => -ERR increment would produce NaN or Infinity
			INCRBYFLOAT n one              => -ERR value is not a valid float
			SET n 9223372036854775807
			INCR n                         => -ERR increment or decrement would overflow
			DECRBY n -9223372036854775808  => -ERR decrement would overflow
			OBJECT ENCODING n              => "int"`,
		"lcs": `
			MSET {t}a troupe-of-actors {t}b group-factor
			LCS {t}a {t}b          => "roup-factor"
			LCS {t}a {t}b LEN      => 11
			LCS {t}a {t}none       => ""
			LCS {t}a {t}b LEN IDX  => -ERR If you want both ...
			LCS {t}a {t}b IDX MINMATCHLEN 4 WITHMATCHLEN => ["matches" [[[10 14] [7 11] 5] [[1 4] [1 4] 4]] "len" 11] || {"matches" [[[10 14] [7 11] 5] [[1 4] [1 4] 4]] "len" 11}`,
	} {
		t.Run(name, func(t *testing.T) { node.Run(t, transcript) })
	}
	for _, setup := range []string{`SET k ""`, `SET k -12`, `SET k 012`, `SETRANGE k 100000 end`} {
		node.RoundTrip(t, "k", setup, "GET k")
	}
}
