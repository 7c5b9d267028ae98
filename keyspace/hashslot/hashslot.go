// Package hashslot maps keys to the slots of a Redis Cluster.
//
// A key's slot is the CRC16 (XMODEM) of its hash tag, modulo Count. Keys that
// share a tag therefore share a slot.
package hashslot

import (
	"bytes"
	"strconv"
	"sync"
)

// Count is the number of slots in a cluster.
const Count = 16384

const polynomial = 0x1021

// tables[n][b] is the checksum of byte b followed by n zero bytes. It is never written.
var tables = buildTables()

// Of returns the slot of key, from 0 to Count-1.
func Of(key []byte) int {
	return int(crc16(Tag(key)) % Count)
}

// Tag returns the part of key that decides its slot: the text between the first
// "{" and the next "}" if there is any, and otherwise the whole key.
func Tag(key []byte) []byte {
	open := bytes.IndexByte(key, '{')
	if open < 0 {
		return key
	}
	rest := key[open+1:]
	if length := bytes.IndexByte(rest, '}'); length > 0 {
		return rest[:length]
	}
	return key
}

// TagOf returns a hash tag of the slot: the lowest number that is one.
func TagOf(slot int) string { return strconv.Itoa(int(lowestTags()[slot])) }

var lowestTags = sync.OnceValue(func() *[Count]int32 {
	var (
		tags   [Count]int32
		digits [10]byte
	)
	for tag, found := int32(1), 0; found < Count; tag++ {
		if slot := Of(strconv.AppendInt(digits[:0], int64(tag), 10)); tags[slot] == 0 {
			tags[slot], found = tag, found+1
		}
	}
	return &tags
})

// crc16 takes eight bytes a step, because their lookups do not wait on each other.
func crc16(data []byte) uint16 {
	var crc uint16
	t := &tables
	for ; len(data) >= 8; data = data[8:] {
		crc = t[7][data[0]^byte(crc>>8)] ^ t[6][data[1]^byte(crc)] ^
			t[5][data[2]] ^ t[4][data[3]] ^ t[3][data[4]] ^ t[2][data[5]] ^ t[1][data[6]] ^ t[0][data[7]]
	}
	for _, b := range data {
		crc = crc<<8 ^ t[0][byte(crc>>8)^b]
	}
	return crc
}

func buildTables() (t [8][256]uint16) {
	for b := range 256 {
		crc := uint16(b) << 8
		for n := range t {
			for range 8 {
				crc = crc<<1 ^ (crc>>15)*polynomial
			}
			t[n][b] = crc
		}
	}
	return t
}
