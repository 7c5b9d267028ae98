package geo

import (
	"bytes"
	"math"
	"strconv"

	"github.com/troupekv/troupe/plugins"
	"github.com/troupekv/troupe/transport/resp"
)

// parsePoint reads a longitude and a latitude from the start of args.
func parsePoint(args [][]byte) (p point, err error) {
	if p.longitude, err = plugins.Float(args[0]); err != nil {
		return p, err
	}
	if p.latitude, err = plugins.Float(args[1]); err != nil {
		return p, err
	}
	if math.Abs(p.longitude) > maxLongitude || math.Abs(p.latitude) > maxLatitude {
		return p, plugins.Errorf("ERR invalid longitude,latitude pair %s,%s", sixDecimals(p.longitude), sixDecimals(p.latitude))
	}
	return p, nil
}

func sixDecimals(f float64) []byte {
	if math.IsInf(f, 0) {
		return resp.AppendFloat(nil, f)
	}
	return strconv.AppendFloat(nil, f, 'f', 6, 64)
}

// parseUnit returns the unit's length in metres.
func parseUnit(arg []byte) (float64, error) {
	switch {
	case plugins.Is(arg, "m"):
		return 1, nil
	case plugins.Is(arg, "km"):
		return 1000, nil
	case plugins.Is(arg, "ft"):
		return 0.3048, nil
	case plugins.Is(arg, "mi"):
		return 1609.34, nil
	}
	return 0, plugins.Error("ERR unsupported unit provided. please use M, KM, FT, MI")
}

// writeDistance writes a string in RESP3 too.
func writeDistance(w *resp.Writer, length float64) {
	var scratch [32]byte
	w.Bulk(strconv.AppendFloat(scratch[:0], length, 'f', 4, 64))
}

func writePoint(w *resp.Writer, p point) {
	w.Array(2)
	writeDegrees(w, p.longitude)
	writeDegrees(w, p.latitude)
}

// writeDegrees writes up to 17 decimals, as Redis 7.2 does.
func writeDegrees(w *resp.Writer, angle float64) {
	var scratch [32]byte
	text := strconv.AppendFloat(append(scratch[:0], ','), angle, 'f', 17, 64)
	text = bytes.TrimSuffix(bytes.TrimRight(text, "0"), []byte("."))
	if w.RESP3 {
		w.Raw(append(text, '\r', '\n'))
	} else {
		w.Bulk(text[1:])
	}
}
