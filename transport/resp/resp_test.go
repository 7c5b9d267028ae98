package resp_test

import (
	"math"
	"strconv"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/troupekv/troupe/transport/resp"
)

// parse feeds input in pieces of the given size, as a session would.
func parse(p resp.Parser, input []byte, piece int) (requests [][]string, err error) {
	for start, end := 0, 0; ; {
		args, n, err := p.Next(input[start:end], nil)
		switch {
		case err != nil || n == 0 && end == len(input):
			return requests, err
		case n == 0:
			end = min(end+piece, len(input))
			continue
		}
		request := []string{}
		for _, arg := range args {
			request = append(request, string(arg))
		}
		requests, start = append(requests, request), start+n
	}
}

const mixed = "*2\r\n$3\r\nGET\r\n$0\r\n\r\n*0\r\n*-1\r\n\r\nset  \"a\\x41\\n\" 'it\\'s'\n*1\r\n$4\r\n\r\n\r\n\r\n"

func TestRequestsParseAlikeInPiecesOfAnySize(t *testing.T) {
	for piece := 1; piece <= len(mixed); piece++ {
		requests, err := parse(resp.Parser{}, []byte(mixed), piece)
		require.NoError(t, err)
		require.Equal(t, [][]string{{"GET", ""}, {}, {}, {}, {"set", "aA\n", "it's"}, {"\r\n\r\n"}}, requests)
	}
}

func TestBadRequestsGetRedisErrors(t *testing.T) {
	long := strings.Repeat("1", 70_000)
	for input, want := range map[string]string{
		"*x\r\n":                       "invalid multibulk length",
		"*01\r\n":                      "invalid multibulk length",
		"*3000000000\r\n":              "invalid multibulk length",
		"*1\r\nfoo\r\n":                "expected '$', got 'f'",
		"*1\r\n$-1\r\n":                "invalid bulk length",
		"*1\r\n$536870913\r\n":         "invalid bulk length",
		"*1\r\n$1\r\nab\r\n":           "invalid CRLF in request",
		"get \"k\r\n":                  "unbalanced quotes in request",
		"get \"k\"'\r\n":               "unbalanced quotes in request",
		long:                           "too big inline request",
		"*" + long:                     "too big mbulk count string",
		"*1\r\n$" + long:               "too big bulk count string",
		"*1\r\n$" + long[:30] + "\r\n": "invalid bulk length",
	} {
		_, err := parse(resp.Parser{}, []byte(input), 1000)
		require.EqualError(t, err, "Protocol error: "+want, "%.20q", input)
	}
	_, err := parse(resp.Parser{Guest: true}, []byte("*11\r\n"), 9)
	require.ErrorContains(t, err, "unauthenticated multibulk length")
	_, err = parse(resp.Parser{Guest: true}, []byte("*1\r\n$16385\r\n"), 9)
	require.ErrorContains(t, err, "unauthenticated bulk length")
}

func FuzzParser(f *testing.F) {
	f.Add([]byte(mixed), uint8(3))
	f.Add([]byte("*2147483647\r\n$536870912\r\nabc"), uint8(1))
	f.Fuzz(func(t *testing.T, input []byte, piece uint8) {
		whole, wholeErr := parse(resp.Parser{}, input, len(input))
		pieces, piecesErr := parse(resp.Parser{}, input, int(piece)+1)
		require.Equal(t, whole, pieces)
		require.Equal(t, wholeErr, piecesErr)
		for _, request := range whole {
			again, err := parse(resp.Parser{}, resp.AppendCommand(nil, request...), 1<<20)
			require.NoError(t, err)
			require.Equal(t, [][]string{request}, again)
		}
		words, ok := resp.SplitArgs(resp.AppendQuoted(nil, input))
		require.True(t, ok)
		require.Equal(t, string(input), string(words[0]))
	})
}

func TestParseIntTakesOnlyTheCanonicalForm(t *testing.T) {
	for _, n := range []int64{0, 7, -7, math.MaxInt64, math.MinInt64} {
		got, ok := resp.ParseInt([]byte(strconv.FormatInt(n, 10)))
		require.True(t, ok)
		require.Equal(t, n, got)
	}
	for _, text := range []string{"", "-", "-0", "+1", "01", " 1", "1 ", "1.0", "9223372036854775808", "-9223372036854775809"} {
		_, ok := resp.ParseInt([]byte(text))
		require.False(t, ok, text)
	}
}

func TestFloatsAreWrittenAsRedisWritesThem(t *testing.T) {
	for _, text := range []string{"0", "-0", "3", "0.1", "-1.5", "inf", "-inf", "1e+30", "1e-7", "0.000001", "9007199254740992", "1.7976931348623157e+308"} {
		f, err := strconv.ParseFloat(text, 64)
		require.NoError(t, err)
		require.Equal(t, text, string(resp.AppendFloat(nil, f)))
	}
}

func TestRepliesInBothProtocols(t *testing.T) {
	write := func(w *resp.Writer) string {
		w.Bool(true)
		start := w.Len()
		w.Float(1.5)
		w.Null()
		w.MapAt(start, 1)
		w.Error("ERR a\r\n+OK")
		w.Verbatim("txt", "hi")
		return strings.ReplaceAll(string(w.Bytes()), "\r\n", "|")
	}
	require.Equal(t, ":1|*2|$3|1.5|$-1|-ERR a  +OK|$2|hi|", write(&resp.Writer{}))
	require.Equal(t, "#t|%1|,1.5|_|-ERR a  +OK|=6|txt:hi|", write(&resp.Writer{RESP3: true}))
}
