package rdb

import (
	"encoding/binary"
	"hash/crc64"
)

// jones is the polynomial of Redis's CRC-64, reflected.
const jones = 0x95AC9329AC4BC9B5

// crcTables[i] advances a byte past i further bytes. hash/crc64 keeps such
// tables only for its own two polynomials, and rebuilds them on each call for others.
var crcTables = func() (tables [8]crc64.Table) {
	tables[0] = *crc64.MakeTable(jones)
	for i := 1; i < len(tables); i++ {
		for b, crc := range tables[i-1] {
			tables[i][b] = tables[0][byte(crc)] ^ crc>>8
		}
	}
	return tables
}()

func checksum(crc uint64, data []byte) uint64 {
	t := &crcTables
	for ; len(data) >= 8; data = data[8:] {
		crc ^= binary.LittleEndian.Uint64(data)
		crc = t[7][byte(crc)] ^ t[6][byte(crc>>8)] ^ t[5][byte(crc>>16)] ^ t[4][byte(crc>>24)] ^
			t[3][byte(crc>>32)] ^ t[2][byte(crc>>40)] ^ t[1][byte(crc>>48)] ^ t[0][byte(crc>>56)]
	}
	for _, b := range data {
		crc = t[0][byte(crc)^b] ^ crc>>8
	}
	return crc
}
