package geo

import (
	"cmp"
	"math"
	"slices"

	"github.com/troupekv/troupe/plugins/internal/tiebreak"
)

// replay repeats a search that Redis or Valkey has replicated as it came. With ANY,
// or with equal distances at the end of COUNT, the result depends on their order of work.
func (q *query) replay() []match {
	cover := q.area.neighbourhood
	if q.area.corners != nil {
		cover = q.area.cover
	}
	matches := q.find(cover())
	if q.count == 0 || q.count >= int64(len(matches)) {
		return matches
	}
	order := cmp.Or(q.order, 1)
	tiebreak.Sort(matches, func(a, b match) int { return order * cmp.Compare(a.metres, b.metres) })
	return matches[:q.count]
}

// neighbourhood returns the scores that Redis searches, in its order: the
// square that holds the centre, and those around it that the area reaches.
func (a area) neighbourhood() (scores []interval) {
	columns, rows := a.axes()
	bits := a.gridBits()
	if bits > 1 && !(columns.fits(bits) && rows.fits(bits)) {
		bits--
	}
	for _, to := range [...]struct{ east, north int }{{0, 0}, {0, 1}, {0, -1}, {1, 0}, {-1, 0}, {1, 1}, {-1, 1}, {1, -1}, {-1, -1}} {
		if bits > 1 && !(columns.reaches(bits, to.east) && rows.reaches(bits, to.north)) {
			continue
		}
		shift := 2 * (axisBits - bits)
		first := interleave(columns.cell(bits, to.east), rows.cell(bits, to.north)) << shift
		if square := (interval{first, first + 1<<shift - 1}); !slices.Contains(scores, square) {
			scores = append(scores, square)
		}
	}
	return scores
}

// gridBits estimates how finely each axis can be divided for nine squares to cover the area.
func (a area) gridBits() int {
	const halfEquator = 20037726.37 // metres
	radius := a.halfWidth
	if a.isBox {
		radius = math.Hypot(a.halfWidth, a.halfHeight)
	}
	bits := -1
	for bits < 2*axisBits && math.Ldexp(radius, bits+1) < halfEquator {
		bits++
	}
	for _, polar := range [...]float64{66, 80} {
		if math.Abs(a.centre.latitude) > polar {
			bits--
		}
	}
	return min(max(bits, 1), axisBits)
}

// axis is an area's extent in degrees of longitude or latitude, which run from -limit to limit.
type axis struct{ centre, reach, limit float64 }

// axes measures the area's width on its side towards the pole.
func (a area) axes() (columns, rows axis) {
	north := degrees(a.halfHeight / earthRadius)
	east := degrees(a.halfWidth / earthRadius / math.Cos(radians(math.Abs(a.centre.latitude)+north)))
	return axis{a.centre.longitude, east, maxLongitude}, axis{a.centre.latitude, north, maxLatitude}
}

// cell returns the centre's cell, or its neighbour on one side. Neighbours wrap around.
func (x axis) cell(bits, side int) uint64 {
	cell := cellOf(x.centre, x.limit) >> (axisBits - bits)
	if side == 0 {
		return cell
	}
	return (cell + uint64(side)) % (1 << bits)
}

// edge returns the degrees at which a cell begins.
func (x axis) edge(bits int, cell uint64) float64 {
	return float64(math.Ldexp(float64(cell), -bits)*(2*x.limit)) - x.limit
}

// fits reports whether the extent ends within the centre's neighbours.
func (x axis) fits(bits int) bool {
	return x.edge(bits, x.cell(bits, -1)) <= x.centre-x.reach && x.centre+x.reach <= x.edge(bits, x.cell(bits, 1)+1)
}

// reaches reports whether the extent goes as far as the neighbour on one side.
func (x axis) reaches(bits, side int) bool {
	own := x.cell(bits, 0)
	return side == 0 || side < 0 && x.centre-x.reach <= x.edge(bits, own) || side > 0 && x.centre+x.reach >= x.edge(bits, own+1)
}
