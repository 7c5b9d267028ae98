// Package rdb reads and writes Redis's snapshot format, in files, in a full sync
// and in the payloads of DUMP and RESTORE.
//
// A data type meets only two things here. Its Save function writes a value's body
// to an [Encoder], and its Load function reads one from a [Value]:
//
//	Kind       Save writes                          Load reads
//	String     Bytes                                Bytes
//	List, Set  Len, then Bytes for each             Elements
//	Hash       Len, then Bytes and Bytes for each   Pairs
//	TimedHash  TimedLen, then TimedPair for each    TimedPairs
//	SortedSet  Len, then Bytes and Float for each   Scores
//	Stream     Redis's layout, from the primitives  the same
//	Module     any primitives                       the same, in the same order
//
// The package writes versions 10 to 12, 14 and 80, and reads whatever Redis 2.6 to 8 and
// Valkey 7 to 9 write. All input is untrusted: nothing is allocated from a length
// whose bytes have not arrived, and data that cannot be represented is an error.
package rdb

import "fmt"

// The versions that an Encoder can write.
const (
	// Version10 is read by Redis 7.0 and later. It lacks stream consumers' active time.
	Version10 = 10
	// Version11 is read by Redis 7.2 and later, and by Valkey.
	Version11 = 11
	// Version12 is read by Redis 7.4 and later. It adds the TimedHash.
	Version12 = 12
	// Version14 is that of Redis 8.8, and of the payload of an ExtendedStream.
	Version14 = 14
	// VersionValkey adds the TimedHash for Valkey 9, which began its own numbering under its own magic word.
	VersionValkey = 80
)

const (
	// firstChecksumVersion is the first whose files end with a checksum.
	firstChecksumVersion = 5
)

func knownVersion(version int) bool {
	return version >= 1 && version <= Version14 || version == VersionValkey
}

// Kind is the shape in which a value is stored.
type Kind uint8

// Module is for a plugin's own type, which is stored under the type's name as a
// module value. The others are Redis's types.
const (
	String Kind = iota
	List
	Set
	SortedSet
	Hash
	Stream
	Module
	// TimedHash is how a Hash is written while one of its fields has an expiry. It is read as a Hash.
	TimedHash
	// ExtendedStream is how a Stream is written while it has what XNACK or XADD IDMP leave. It is read as a Stream.
	ExtendedStream
)

// String returns the name that TYPE gives to the kind.
func (k Kind) String() string {
	if k > ExtendedStream {
		return fmt.Sprintf("kind(%d)", uint8(k))
	}
	return [...]string{"string", "list", "set", "zset", "hash", "stream", "module", "hash", "stream"}[k]
}

// The byte that says how a value is encoded.
const (
	typeString          = 0
	typeList            = 1
	typeSet             = 2
	typeSortedSetText   = 3
	typeHash            = 4
	typeSortedSet       = 5
	typeOldModule       = 6
	typeModule          = 7
	typeHashZipmap      = 9
	typeListZiplist     = 10
	typeSetIntset       = 11
	typeSortedSetZip    = 12
	typeHashZiplist     = 13
	typeListZiplists    = 14
	typeStream1         = 15
	typeHashListpack    = 16
	typeSortedSetPacked = 17
	typeListListpacks   = 18
	typeStream2         = 19
	typeSetListpack     = 20
	typeStream3         = 21
	typeHashTimedValkey = 22
	typeHashTimed       = 24
	typeHashTimedPacked = 25
	typeStream4         = 26
	typeStream5         = 27
)

// The bytes that begin a record other than a key.
const (
	opVendor        = 243 // Redis: a key's module metadata. Valkey: a slot import.
	opSlotSizes     = 244
	opFunction      = 245
	opOldFunction   = 246
	opModuleAux     = 247
	opIdle          = 248
	opFrequency     = 249
	opAux           = 250
	opSizes         = 251
	opExpireMillis  = 252
	opExpireSeconds = 253
	opSelect        = 254
	opEnd           = 255
)

// The first byte of a length, or of a string that is stored in a special way.
const (
	length14    = 0x40
	length32    = 0x80
	length64    = 0x81
	stringInt8  = 0xC0
	stringInt16 = 0xC1
	stringInt32 = 0xC2
	stringLZF   = 0xC3
)
