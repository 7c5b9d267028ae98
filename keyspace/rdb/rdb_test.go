package rdb

import (
	"bufio"
	"bytes"
	"encoding/hex"
	"errors"
	"fmt"
	"io"
	"math"
	"runtime"
	"strings"
	"testing"
	"testing/iotest"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/troupekv/troupe/keyspace/listpack"
)

// contents reads a collection or a string as its type would, and leaves other values unread.
func contents(v *Value) (items []string) {
	switch v.Kind() {
	case String:
		items = append(items, string(v.Bytes()))
	case List, Set:
		for element := range v.Elements() {
			items = append(items, string(element))
		}
	case Hash:
		v.TimedPairs(func(field, value []byte, at int64) bool {
			items = append(items, strings.TrimSuffix(fmt.Sprintf("%s=%s@%d", field, value, at), "@0"))
			return true
		})
	case SortedSet:
		for member, score := range v.Scores() {
			items = append(items, fmt.Sprintf("%s=%v", member, score))
		}
	}
	return items
}

func readAll(in *bufio.Reader) (records []string, err error) {
	r, err := NewReader(in)
	for err == nil {
		var record *Record
		switch record, err = r.Next(); {
		case err != nil:
		case record.Kind == KeyRecord:
			records = append(records, fmt.Sprint(record.Value.TypeName(), " ", string(record.Key), " ", contents(record.Value),
				" ", record.ExpireAt, record.Idle, record.Frequency))
		default:
			records = append(records, fmt.Sprintf("%s:%s", record.Key, record.Data))
		}
	}
	if err == io.EOF { //nolint:errorlint // A wrapped EOF would be a failure.
		err = nil
	}
	return records, err
}

func readBytes(data []byte) ([]string, error) {
	return readAll(bufio.NewReaderSize(bytes.NewReader(data), 16))
}

func sampleFile(t testing.TB, long string) []byte {
	var file bytes.Buffer
	e := NewEncoder(&file, Version11)
	key := func(name string, kind Kind, body func()) {
		e.BeginKey([]byte(name), kind, "a long type name")
		body()
		e.EndValue()
	}
	e.Header()
	e.Aux("name", "value")
	e.Function([]byte("code"))
	e.Database(6, 1)
	e.Expiry(1234)
	e.Idle(5)
	key("string", String, func() { e.Text(long) })
	e.Frequency(9)
	key("list", List, func() { e.Len(2); e.Text("a"); e.Text("") })
	key("empty", Set, func() { e.Len(0) })
	key("set", Set, func() { e.Len(1); e.Text("m") })
	key("hash", Hash, func() { e.Len(1); e.Text("f"); e.Text(long) })
	key("zset", SortedSet, func() { e.Len(1); e.Text("m"); e.Float(math.Inf(-1)) })
	key("own", Module, func() { e.Int(-1); e.Float(2); e.Text("x") })
	require.NoError(t, e.Footer())
	return file.Bytes()
}

func TestFileRoundTripsAndLeavesWhatFollows(t *testing.T) {
	for _, size := range []int{0, 63, 64, 16383, 16384, 3 * flushSize} {
		long := strings.Repeat("x", size)
		in := bufio.NewReaderSize(iotest.HalfReader(bytes.NewReader(append(sampleFile(t, long), "next"...))), 100)
		records, err := readAll(in)
		require.NoError(t, err)
		assert.Equal(t, []string{
			"name:value", ":code", "string string [" + long + "] 1234 5 -1", "list list [a ] 0 -1 9", "set set [m] 0 -1 -1",
			"hash hash [f=" + long + "] 0 -1 -1", "zset zset [m=-Inf] 0 -1 -1", "a long type name own [] 0 -1 -1",
		}, records)
		rest, _ := io.ReadAll(in)
		assert.Equal(t, "next", string(rest))
	}
}

func TestEveryTruncationAndEveryFlippedByteIsAnError(t *testing.T) {
	file := sampleFile(t, strings.Repeat("x", 70))
	for i := range file {
		_, err := readBytes(file[:i])
		require.ErrorIs(t, err, io.ErrUnexpectedEOF, "cut at %d", i)
		damaged := bytes.Clone(file)
		damaged[i] ^= 0x44
		_, err = readBytes(damaged)
		require.Error(t, err, "flip at %d", i)
	}
}

func TestChecksumIsRedis(t *testing.T) {
	assert.Equal(t, uint64(0xe9c6d914c4b8d9ca), checksum(0, []byte("123456789")))
}

// blob is a string of the format.
func blob[T ~string | ~[]byte](data T) string {
	e := NewEncoder(nil, Version10)
	e.Text(string(data))
	return string(e.Buffered())
}

func packed(texts ...string) string {
	lp := listpack.New(0)
	for _, text := range texts {
		lp = lp.Append([]byte(text))
	}
	return blob(lp)
}

func ziplist(entries ...string) string {
	body := "\x00" + strings.Join(entries, "\x00") + "\xff"
	return blob(string([]byte{byte(10 + len(body)), 0, 0, 0, 0, 0, 0, 0, byte(len(entries)), 0}) + body)
}

func sealed(version int, body string) []byte {
	e := NewEncoder(nil, version)
	e.Raw([]byte(body))
	_ = e.Seal()
	return e.Buffered()
}

const (
	zeros = "\x00\x00\x00\x00\x00\x00\x00\x00"
	ones  = "\xff\xff\xff\xff\xff\xff\xff\xff"
)

var encodings = []struct {
	name, body, want string
	version          int
}{
	{"8-bit string", "\x00\xc0\xfe", "[-2]", 6},
	{"32-bit string", "\x00\xc2\x00\x00\x01\x00", "[65536]", 6},
	{"compressed", "\x00\xc3\x08\x0f\x01ab\xe0\x01\x01\x20\x00", "[ababababababbbb]", 6},
	{"scores as text", "\x03\x03\x01a\x031.5\x01b\xfe\x01c\xff", "[a=1.5 b=+Inf c=-Inf]", 6},
	{"zipmap", "\x09" + blob("\x02\x01f\x02\x01vv?\x01g\xfe\x01\x00\x00\x00\x00w\xff"), "[f=vv g=w]", 3},
	{"ziplist", "\x0a" + ziplist("\x01a", "\x40\x01b", "\x80\x00\x00\x00\x01c", "\xf1", "\xfd", "\xfe\x80", "\xc0\x00\x80",
		"\xf0\x00\x00\x80", "\xd0\x00\x00\x00\x80", "\xe0"+ones), "[a b c 0 12 -128 -32768 -8388608 -2147483648 -1]", 6},
	{"intset", "\x0b" + blob("\x02\x00\x00\x00\x02\x00\x00\x00\xff\xff\x05\x00"), "[-1 5]", 6},
	{"sorted ziplist", "\x0c" + ziplist("\xf2", "\x03inf", "\x01m", "\xf3"), "[1=+Inf m=2]", 6},
	{"hash ziplist", "\x0d" + ziplist("\xf2", "\xf3"), "[1=2]", 6},
	{"list of ziplists", "\x0e\x02" + ziplist("\x01a") + ziplist("\x01b"), "[a b]", 7},
	{"list of listpacks", "\x12\x02\x01\x01a\x02" + packed("b", "3"), "[a b 3]", 10},
	{"Redis hash that had expiries", "\x18" + zeros + "\x01\x00\x01f\x01v", "[f=v]", 12},
	{"Redis listpack that had expiries", "\x19" + zeros + packed("f", "v", "0"), "[f=v]", 12},
	{"Valkey hash that had expiries", "\x16\x01\x01f\x01v" + ones, "[f=v]", 80},

	{"Redis field expiry", "\x18\x07" + zeros[1:] + "\x01\x03\x01f\x01v", "[f=v@9]", 12},
	{"Valkey field expiry", "\x16\x01\x01f\x01v\x09" + zeros[1:], "[f=v@9]", 80},
	{"array", "\x1c", "its type (number 28 in RDB version 14) is not supported", 14},
	{"module", "\x07\x81\x45\xe2\x52\x38\xdf\x91\x2c\x03", `its type belongs to the module "ReJSON-RL", and modules are not supported`, 9},
	{"future version", "\x00\x00", ErrPayload.Error(), 15},
	{"no elements", "\x01\x00", errEmpty.Error(), 10},
	{"empty listpack", "\x14" + packed(), errEmpty.Error(), 11},
	{"odd hash", "\x10" + packed("f"), "the last field has no value", 10},
	{"NaN", "\x11" + packed("m", "nan"), "a score is not a number", 10},
	{"bad back reference", "\x00\xc3\x02\x03\x20\x00", "damaged compressed string", 6},
	{"trailing bytes", "\x00\x01ab", "the payload goes on after its value", 10},
	{"endless count", "\x02\x81" + ones, io.ErrUnexpectedEOF.Error(), 10},
}

func describePayload(payload []byte) string {
	v, err := OpenPayload(payload)
	if err != nil {
		return err.Error()
	}
	items := contents(v)
	if err := v.Close(); err != nil {
		return err.Error()
	}
	return fmt.Sprint(items)
}

func TestEncodings(t *testing.T) {
	for _, c := range encodings {
		assert.Equal(t, c.want, describePayload(sealed(c.version, c.body)), c.name)
		for i := range len(c.body) - 1 {
			assert.NotEqual(t, byte('['), describePayload(sealed(c.version, c.body[:i]))[0], "%s cut at %d", c.name, i)
		}
	}
}

func TestPayloadChecksum(t *testing.T) {
	payload := sealed(Version10, "\x00\x01a")
	for i := range payload {
		damaged := bytes.Clone(payload)
		damaged[i]++
		assert.Equal(t, ErrPayload.Error(), describePayload(damaged))
		assert.Equal(t, ErrPayload.Error(), describePayload(payload[:i]))
	}
}

func TestModuleValuesUseTheSameCalls(t *testing.T) {
	e := NewEncoder(nil, Version10)
	e.BeginPayload(Module, "throttle")
	e.Len(3)
	e.Int(-4)
	e.Millis(5)
	e.Float(6.5)
	e.Bytes([]byte("kept"))
	e.Raw([]byte("id"))
	e.EndValue()
	require.NoError(t, e.Seal())
	assert.Equal(t, "0781b6ba2ea5efa9940005087468726f74746c6502030281fffffffffffffffc0205040000000000001a4005046b65707405026964000a00cab7fbeebc71b55e",
		hex.EncodeToString(e.Buffered()), "stored values depend on this layout")

	v, err := OpenPayload(e.Buffered())
	require.NoError(t, err)
	assert.Equal(t, []any{"throttle", 3, int64(-4), int64(5), 6.5, []byte("kept")},
		[]any{v.TypeName(), v.Len(), v.Int(), v.Millis(), v.Float(), v.Bytes()})
	id := make([]byte, 2)
	v.Raw(id)
	assert.Equal(t, "id", string(id))
	require.NoError(t, v.Close())

	v, _ = OpenPayload(e.Buffered())
	v.Float()
	assert.EqualError(t, v.Close(), `the value does not have the layout that type "throttle" reads`)
}

func TestFunctionPayload(t *testing.T) {
	sources, err := OpenFunctions(sealed(Version10, "\xf5\x01a\xf5\x01b"))
	require.NoError(t, err)
	assert.Equal(t, [][]byte{[]byte("a"), []byte("b")}, sources)
	_, err = OpenFunctions(sealed(Version10, "\xf5\x05a"))
	assert.Error(t, err)
}

func TestRefusalsNameTheKey(t *testing.T) {
	for file, want := range map[string]string{
		"REDIS0014\x1c\x02k\n": `key "k\n" at offset 13: its type (number 28 in RDB version 14) is not supported`,
		"REDIS0099":            "RDB version 99 is not supported",
		"*2\r\n$6\r\nSELECT":   `not an RDB file: it begins with "*2\r\n$6\r\nS"`,
	} {
		_, err := readBytes([]byte(file))
		assert.EqualError(t, err, want)
	}
}

func TestOldFilesHaveSecondsAndNoChecksum(t *testing.T) {
	records, err := readBytes([]byte("REDIS0003\xfd\x02\x00\x00\x00\x00\x01k\x01v\xff"))
	require.NoError(t, err)
	assert.Equal(t, []string{"string k [v] 2000 -1 -1"}, records)
}

func TestClaimedLengthsAreNotAllocated(t *testing.T) {
	var before, after runtime.MemStats
	runtime.ReadMemStats(&before)
	for _, value := range []string{"\x80\x7f\xff\xff\xffshort", "\xc3\x02\x80\x7f\xff\xff\xff\x00a"} {
		_, err := readBytes([]byte("REDIS0010\x00\x01k" + value))
		require.Error(t, err)
	}
	runtime.ReadMemStats(&after)
	assert.Less(t, after.TotalAlloc-before.TotalAlloc, uint64(1<<20))
}

func TestKeysAreReadWithoutAllocation(t *testing.T) {
	keys := "\x00\x01k\x01v" + "\x10\x01h" + packed("f", "1") + "\x11\x01z" + packed("m", "1.5") + "\x01\x01l\x01\xc0\x01"
	r, err := NewReader(bufio.NewReader(strings.NewReader("REDIS0010" + strings.Repeat(keys, 1000))))
	require.NoError(t, err)
	assert.Zero(t, testing.AllocsPerRun(900, func() {
		record, _ := r.Next()
		record.Value.Bytes()
		record, _ = r.Next()
		for range record.Value.Pairs() {
		}
		record, _ = r.Next()
		for range record.Value.Scores() {
		}
		record, _ = r.Next()
		for range record.Value.Elements() {
		}
	}))
}

type failingWriter struct{ err error }

func (w failingWriter) Write([]byte) (int, error) { return 0, w.err }

func TestFailedWriteIsReportedAndBuffersNothing(t *testing.T) {
	full := errors.New("full")
	e := NewEncoder(failingWriter{full}, Version10)
	e.Bytes(make([]byte, 4*flushSize))
	assert.LessOrEqual(t, len(e.Buffered()), flushSize)
	assert.ErrorIs(t, e.Footer(), full)
}

func FuzzReader(f *testing.F) {
	f.Add(sampleFile(f, "long"))
	for _, c := range encodings {
		f.Add([]byte("REDIS0012" + c.body[:1] + "\x01k" + c.body[1:] + "\xff" + zeros))
	}
	f.Fuzz(func(t *testing.T, file []byte) {
		// Where the buffer happens to end must make no difference.
		small, smallErr := readBytes(file)
		large, largeErr := readAll(bufio.NewReader(bytes.NewReader(file)))
		require.Equal(t, largeErr == nil, smallErr == nil)
		require.Equal(t, large, small)
	})
}

func FuzzPayload(f *testing.F) {
	for _, c := range encodings {
		f.Add(uint8(c.version), c.body)
	}
	f.Fuzz(func(t *testing.T, version uint8, body string) {
		payload := sealed(int(version), body)
		_, _ = OpenFunctions(payload)
		readable := describePayload(payload)[0] == '['
		v, err := OpenPayload(payload)
		require.Equal(t, readable, err == nil && v.Close() == nil, "reading and skipping disagree")
	})
}
