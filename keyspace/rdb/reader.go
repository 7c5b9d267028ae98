package rdb

import (
	"bufio"
	"errors"
	"fmt"
	"io"
	"math"
	"strconv"
	"strings"
)

// RecordKind says what a Record holds.
type RecordKind uint8

// The kinds of record in a file.
const (
	// KeyRecord is a key with its value.
	KeyRecord RecordKind = iota
	// AuxRecord is a named fact about the file: Key is the name and Data the value.
	AuxRecord
	// FunctionRecord is a function library: Data is its source.
	FunctionRecord
)

// Record is one item of a file. It and its slices are valid until the next call of Next.
type Record struct {
	Kind RecordKind
	Key  []byte
	Data []byte
	// Database is the number of a key's database.
	Database int
	// Value may be left unread. To refuse the key, call its Fail: Next then returns the cause, with the key's name.
	Value *Value
	// ExpireAt is a Unix time in milliseconds, or 0 if the key does not expire.
	ExpireAt int64
	// Idle is for how many seconds the key was unused, or -1 if the file does not say.
	Idle int64
	// Frequency is the key's access counter, or -1 if the file does not say.
	Frequency int
}

// Reader reads a file record by record, with no allocation for a key.
type Reader struct {
	value         Value
	record        Record
	key           []byte
	database      uint64
	keys          uint64
	err           error
	keepsPayloads bool
}

// NewReader reads a file's header. Once Next has returned io.EOF, in stands at the
// first byte after the file. Until then nothing else may use it.
func NewReader(in *bufio.Reader) (*Reader, error) {
	r := &Reader{value: Value{in: source{reader: in}, closed: true}}
	header := string(r.value.in.take(len("REDIS0011")))
	if err := r.value.in.err; err != nil {
		return nil, fmt.Errorf("reading the RDB header: %w", err)
	}
	digits, ok := strings.CutPrefix(header, "REDIS")
	if !ok {
		digits, ok = strings.CutPrefix(header, "VALKEY")
	}
	version, err := strconv.Atoi(digits)
	if !ok || err != nil {
		return nil, fmt.Errorf("not an RDB file: it begins with %q", header)
	}
	if !knownVersion(version) {
		return nil, fmt.Errorf("RDB version %d is not supported", version)
	}
	r.value.version = version
	return r, nil
}

// Version returns the file's version.
func (r *Reader) Version() int { return r.value.version }

// KeepPayloads allows Payload for the records to come.
func (r *Reader) KeepPayloads() { r.keepsPayloads = true }

// Payload returns the present key's value, which must not be a String, as a payload for RESTORE.
// It has the oldest version that knows the value's encoding, and is valid until Next.
func (r *Reader) Payload() []byte {
	in := &r.value.in
	if r.value.Close() != nil {
		return nil
	}
	in.record()
	version := r.value.version
	if encoding := r.value.encoding; encoding <= typeStream2 {
		version = min(version, Version10)
	} else if encoding <= typeStream3 {
		version = Version11
	}
	in.tape, in.taping = seal(in.tape, version), false
	return in.tape
}

// Offset returns how many bytes have been read.
func (r *Reader) Offset() int64 { return r.value.in.offset() }

// ClaimedKeys returns how many keys the file says that it has, once the first has been read, or 0.
func (r *Reader) ClaimedKeys() uint64 { return r.keys }

// Next returns the next record. It returns io.EOF only after the file's end and
// a correct checksum. Other errors give the offset and, if there is one, the key.
func (r *Reader) Next() (*Record, error) {
	if r.err != nil {
		return nil, r.err
	}
	ended := false
	if r.value.Close() == nil {
		ended = r.read()
	}
	switch err := r.value.in.err; {
	case err != nil && r.record.Value != nil:
		r.err = fmt.Errorf("key %.200q at offset %d: %w", r.record.Key, r.Offset(), err)
	case err != nil:
		r.err = fmt.Errorf("at offset %d: %w", r.Offset(), err)
	case ended:
		r.err = io.EOF
	default:
		return &r.record, nil
	}
	return nil, r.err
}

// read fills in the next record, or reports that the file has ended.
func (r *Reader) read() (ended bool) {
	in, record := &r.value.in, &r.record
	*record, in.taping = Record{Idle: -1, Frequency: -1}, false
	for {
		switch op := in.byte(); {
		case in.err != nil:
			return false
		case op < opVendor:
			if r.readKey(op) {
				return false
			}
			*record = Record{Idle: -1, Frequency: -1}
		case op == opAux:
			record.Kind, record.Key = AuxRecord, in.keep(&r.key)
			record.Data = in.text(&r.value.buffer)
			return false
		case op == opFunction:
			record.Kind, record.Data = FunctionRecord, in.text(&r.value.buffer)
			return false
		case op == opEnd:
			r.verify()
			return true
		default:
			r.readAttribute(op)
		}
	}
}

// readKey reports false for an empty collection, which some old servers wrote by mistake.
func (r *Reader) readKey(encoding byte) bool {
	in := &r.value.in
	if r.record.Key = in.keep(&r.key); in.err != nil {
		return true
	}
	r.record.Value = &r.value
	r.record.Database = int(min(r.database, math.MaxInt32))
	if in.taping = r.keepsPayloads && encoding != typeString; in.taping {
		in.tape, in.taped = append(in.tape[:0], encoding), in.pos
	}
	r.value.closed = r.value.begin(encoding)
	return !r.value.closed
}

// readAttribute reads something that describes the keys to come.
func (r *Reader) readAttribute(op byte) {
	in := &r.value.in
	switch op {
	case opExpireMillis:
		r.record.ExpireAt = max(in.signed(8), 1)
	case opExpireSeconds:
		r.record.ExpireAt = max(in.signed(4)*1000, 1)
	case opIdle:
		r.record.Idle = max(int64(in.length()), 0)
	case opFrequency:
		r.record.Frequency = int(in.byte())
	case opSelect:
		r.database = in.length()
	case opSizes:
		r.keys = in.length()
		in.length()
	case opSlotSizes:
		r.value.skipLengths(3)
	case opModuleAux:
		in.failf("the file holds data of the module %q, and modules are not supported", moduleName(in.length()))
	case opOldFunction:
		in.failf("the file holds a function in the format of a Redis 7.0 release candidate")
	case opVendor:
		if r.value.version != VersionValkey {
			in.failf("a key has a module's metadata, and modules are not supported")
			return
		}
		// The name and the slots of an import. Its keys are loaded as any of another shard's.
		in.text(&r.value.buffer)
		r.value.repeat(func() { r.value.skipLengths(2) })
	}
}

func (r *Reader) verify() {
	in := &r.value.in
	in.release()
	if r.value.version < firstChecksumVersion {
		return
	}
	computed := in.crc
	// A server with "rdbchecksum no" stores zero.
	if stored := uint64(in.signed(8)); stored != 0 && stored != computed {
		in.fail(errors.New("wrong RDB checksum"))
	}
	in.release()
}
