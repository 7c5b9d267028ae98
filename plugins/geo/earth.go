package geo

import "math"

// Scores cover the latitudes of the Web Mercator projection, and distances are
// on a sphere of the radius that Redis uses.
const (
	maxLongitude = 180
	maxLatitude  = 85.05112878
	earthRadius  = 6372797.560856 // metres

	axisBits  = 26
	axisCells = 1 << axisBits
)

// point is a position in degrees.
type point struct{ longitude, latitude float64 }

// score interleaves the point's column and row on the grid.
func (p point) score() uint64 {
	return interleave(cellOf(p.longitude, maxLongitude), cellOf(p.latitude, maxLatitude))
}

// pointOf returns the centre of the cell that a score names.
func pointOf(score float64) point {
	bits := uint64(min(max(score, 0), 1<<63))
	return point{centreOf(evenBits(bits>>1), maxLongitude), centreOf(evenBits(bits), maxLatitude)}
}

// geohash is the point's standard geohash, whose grid reaches the poles. The
// score holds only ten digits' worth of bits, so the eleventh is always zero.
func (p point) geohash() string {
	const digits = "0123456789bcdefghjkmnpqrstuvwxyz"
	bits := interleave(cellOf(p.longitude, maxLongitude), cellOf(p.latitude, 90))
	text := []byte("00000000000")
	for i := range 10 {
		text[i] = digits[bits>>(2*axisBits-5*(i+1))&31]
	}
	return string(text)
}

// cellOf places degrees on an axis from -limit to limit. As in Redis, limit
// itself falls in an extra cell, number axisCells.
func cellOf(degrees, limit float64) uint64 {
	return uint64((degrees + limit) / (2 * limit) * axisCells)
}

func centreOf(cell uint64, limit float64) float64 {
	// The conversion forbids a fused multiply-add, which would change the last digits on arm64.
	edge := func(cell uint64) float64 { return float64(float64(cell)/axisCells*(2*limit)) - limit }
	return min((edge(cell)+edge(cell+1))/2, limit)
}

func interleave(column, row uint64) uint64 { return spread(column)<<1 | spread(row) }

// spread moves bit n of a 32-bit number to bit 2n.
func spread(x uint64) uint64 {
	x = (x | x<<16) & 0x0000ffff0000ffff
	x = (x | x<<8) & 0x00ff00ff00ff00ff
	x = (x | x<<4) & 0x0f0f0f0f0f0f0f0f
	x = (x | x<<2) & 0x3333333333333333
	return (x | x<<1) & 0x5555555555555555
}

// evenBits undoes spread.
func evenBits(x uint64) uint64 {
	x &= 0x5555555555555555
	x = (x | x>>1) & 0x3333333333333333
	x = (x | x>>2) & 0x0f0f0f0f0f0f0f0f
	x = (x | x>>4) & 0x00ff00ff00ff00ff
	x = (x | x>>8) & 0x0000ffff0000ffff
	return (x | x>>16) & 0xffffffff
}

func radians(degrees float64) float64 { return float64(degrees * (math.Pi / 180)) }

func degrees(radians float64) float64 { return radians * (180 / math.Pi) }

// distance is the length in metres of the great circle's arc, by the haversine formula.
func distance(a, b point) float64 {
	north := radians(b.latitude) - radians(a.latitude)
	if a.longitude == b.longitude {
		return earthRadius * math.Abs(north)
	}
	u, v := math.Sin(north/2), math.Sin((radians(b.longitude)-radians(a.longitude))/2)
	haversine := u*u + math.Cos(radians(a.latitude))*math.Cos(radians(b.latitude))*v*v
	return 2 * earthRadius * math.Asin(math.Sqrt(min(haversine, 1)))
}
