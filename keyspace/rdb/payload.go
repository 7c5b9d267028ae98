package rdb

import (
	"encoding/binary"
	"errors"
	"slices"
)

// ErrPayload is the error, in Redis's words, for a payload that is not intact or is too new.
var ErrPayload = errors.New("DUMP payload version or checksum are wrong")

// OpenPayload verifies a DUMP payload and returns its value, which reads from
// payload in place. Close the value after Load.
func OpenPayload(payload []byte) (*Value, error) {
	v := new(Value)
	if err := v.Open(payload); err != nil {
		return nil, err
	}
	return v, nil
}

// Open is OpenPayload that uses v again.
func (v *Value) Open(payload []byte) error {
	body, version, err := unseal(payload)
	if err != nil {
		return err
	}
	*v = Value{in: source{window: body}, version: version, payload: true, typeName: v.typeName}
	if empty := v.begin(v.in.byte()); empty {
		v.in.fail(errEmpty)
	}
	return v.in.err
}

// OpenFunctions verifies a FUNCTION DUMP payload and returns its libraries' sources.
func OpenFunctions(payload []byte) ([][]byte, error) {
	body, _, err := unseal(payload)
	if err != nil {
		return nil, err
	}
	var sources [][]byte
	in := source{window: body}
	for in.pos < len(in.window) {
		if in.byte() != opFunction {
			return nil, errors.New("given type is not a function")
		}
		sources = append(sources, in.keep(new([]byte)))
	}
	if in.err != nil {
		return nil, in.err
	}
	return sources, nil
}

const versionSize, checksumSize = 2, 8

// PayloadVersion returns the version of a payload that has been opened.
func PayloadVersion(payload []byte) int {
	return int(binary.LittleEndian.Uint16(payload[len(payload)-versionSize-checksumSize:]))
}

// Backdate relabels an intact payload of an unknown version as one of the last that Redis and
// Valkey share, so that it opens if its type is that old. Any other payload is returned as it is.
func Backdate(payload []byte) []byte {
	body, version, err := verify(payload)
	if err != nil || knownVersion(version) {
		return payload
	}
	return seal(slices.Clone(body), Version11)
}

func seal(body []byte, version int) []byte {
	summed := binary.LittleEndian.AppendUint16(body, uint16(version))
	return binary.LittleEndian.AppendUint64(summed, checksum(0, summed))
}

// PayloadBody returns a payload without its version and checksum.
func PayloadBody(payload []byte) []byte {
	return payload[:max(len(payload)-versionSize-checksumSize, 0)]
}

func unseal(payload []byte) (body []byte, version int, err error) {
	if body, version, err = verify(payload); !knownVersion(version) {
		return nil, 0, ErrPayload
	}
	return body, version, err
}

func verify(payload []byte) (body []byte, version int, err error) {
	end := len(payload) - versionSize - checksumSize
	if end < 0 {
		return nil, 0, ErrPayload
	}
	version = PayloadVersion(payload)
	summed, sum := payload[:end+versionSize], payload[end+versionSize:]
	// Redis 8 leaves the checksum at zero when it moves slots.
	if stored := binary.LittleEndian.Uint64(sum); stored != 0 && stored != checksum(0, summed) {
		return nil, 0, ErrPayload
	}
	return payload[:end], version, nil
}
