package hyperloglog_test

import (
	"testing"

	"github.com/troupekv/troupe/plugins/internal/plugintest"
)

func TestCommands(t *testing.T) {
	node := plugintest.Start(t)
	for name, transcript := range map[string]string{
		"the bytes are Redis's": `
			PFADD h                  => 1
			PFADD h                  => 0
			PFADD h a "nine bytes"   => 1
			PFADD h a                => 0
			GET h                    => "HYLL\x01\x00\x00\x00\x00\x00\x00\x00\x00\x00\x00\x80q\xa6\x84M\xab\x80@\xaa"
			PFCOUNT h                => 2
			GETRANGE h 8 15          => "\x02\x00\x00\x00\x00\x00\x00\x00"
			PFDEBUG DECODE h         => "Z:12711 v:2,1 Z:3500 v:1,1 Z:171"`,
		"merging": `
			PFADD {t}a 1 2 3
			PFADD {t}b 3 4
			PFCOUNT {t}a {t}b {t}none   => 4
			PFMERGE {t}c {t}a           => OK
			PFDEBUG ENCODING {t}c       => sparse
			PFDEBUG TODENSE {t}b        => 1
			PFADD {t}b 4 5              => 1
			PFMERGE {t}c {t}b           => OK
			STRLEN {t}c                 => 12304
			PFCOUNT {t}c                => 5`,
		"turning dense": `
			CONFIG SET hll-sparse-max-bytes 30
			PFADD h a b
			PFDEBUG ENCODING h   => sparse
			PFADD h c d e f g
			PFDEBUG ENCODING h   => dense
			PFCOUNT h            => 7
			CONFIG SET hll-sparse-max-bytes 3000`,
		"other strings": `
			SET h text
			PFADD h a    => -WRONGTYPE Key is not a valid HyperLogLog string value.
			SET h "HYLL\x01\x00\x00\x00\x00\x00\x00\x00\x00\x00\x00\x80\x00"
			PFADD h a    => -INVALIDOBJ ...
			PFCOUNT h    => -INVALIDOBJ ...
			PFMERGE h    => -INVALIDOBJ ...`,
	} {
		t.Run(name, func(t *testing.T) { node.Run(t, transcript) })
	}
}
