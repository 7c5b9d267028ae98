package geo

import (
	"cmp"
	"math"
	"slices"
)

// area is a circle, a box or a polygon around a centre. Lengths are in metres.
type area struct {
	centre  point
	isBox   bool
	corners polygon
	// A circle's radius is both of these.
	halfWidth, halfHeight float64
}

// contains also returns the distance from the centre. A box's width is
// measured at the latitude of p.
func (a area) contains(p point) (metres float64, inside bool) {
	if a.corners != nil {
		return distance(a.centre, p), a.corners.contains(p)
	}
	if !a.isBox {
		metres = distance(a.centre, p)
		return metres, metres <= a.halfWidth
	}
	corner := point{a.centre.longitude, p.latitude}
	if distance(a.centre, corner) > a.halfHeight || distance(corner, p) > a.halfWidth {
		return 0, false
	}
	return distance(a.centre, p), true
}

// reach returns how many degrees the area extends to the east and to the
// north, with a margin for rounding.
func (a area) reach() (east, north float64) {
	const margin = 1e-5
	north = degrees(a.halfHeight/earthRadius) + margin
	angle, latitude := a.halfWidth/earthRadius, math.Abs(a.centre.latitude)
	if a.isBox {
		return 2*widen(angle/2, min(latitude+north, maxLatitude)) + margin, north
	}
	return widen(angle, latitude) + margin, north
}

// widen returns the degrees of longitude that an arc spans at a latitude, or
// all of them if the arc reaches the pole.
func widen(angle, latitude float64) float64 {
	sine := math.Sin(angle) / math.Cos(radians(latitude))
	if angle >= math.Pi/2 || sine >= 1 {
		return maxLongitude
	}
	return degrees(math.Asin(sine))
}

// interval holds the numbers from first to last, inclusive.
type interval struct{ first, last uint64 }

// coverFromCentre is cover with the centre's interval first, so that COUNT ANY tends to find near points.
func (a area) coverFromCentre() []interval {
	scores, centre := a.cover(), interleave(cellOf(a.centre.longitude, maxLongitude), cellOf(a.centre.latitude, maxLatitude))
	if i := slices.IndexFunc(scores, func(in interval) bool { return in.last >= centre }); i > 0 {
		scores[0], scores[i] = scores[i], scores[0]
	}
	return scores
}

// cover returns ascending, disjoint intervals that hold the score of every
// point in the area.
func (a area) cover() []interval {
	if a.corners != nil {
		return a.corners.cover()
	}
	east, north := a.reach()
	rows := cellsBetween(a.centre.latitude-north, a.centre.latitude+north, maxLatitude)
	from, to := a.centre.longitude-east, a.centre.longitude+east
	scores := appendSquares(make([]interval, 0, maxSquares), cellsBetween(from, to, maxLongitude), rows)
	if from < -maxLongitude {
		scores = appendSquares(scores, cellsBetween(from+360, maxLongitude, maxLongitude), rows)
	}
	if to > maxLongitude {
		scores = appendSquares(scores, cellsBetween(-maxLongitude, to-360, maxLongitude), rows)
	}
	return join(scores)
}

func cellsBetween(from, to, limit float64) interval {
	return interval{cellOf(max(from, -limit), limit), cellOf(min(to, limit), limit)}
}

// maxSquares weighs searches in the set against points that are read in vain.
const maxSquares = 16

// appendSquares tiles a rectangle of cells with aligned squares, since the
// scores within such a square are consecutive.
func appendSquares(scores []interval, columns, rows interval) []interval {
	shift := 1
	across := func(cells interval) uint64 { return cells.last>>shift - cells.first>>shift + 1 }
	for across(columns)*across(rows) > maxSquares {
		shift++
	}
	for x := columns.first >> shift; x <= columns.last>>shift; x++ {
		for y := rows.first >> shift; y <= rows.last>>shift; y++ {
			first := interleave(x<<shift, y<<shift)
			scores = append(scores, interval{first, first + 1<<(2*shift) - 1})
		}
	}
	return scores
}

func join(intervals []interval) []interval {
	slices.SortFunc(intervals, func(a, b interval) int { return cmp.Compare(a.first, b.first) })
	joined := intervals[:1]
	for _, next := range intervals[1:] {
		if current := &joined[len(joined)-1]; next.first <= current.last+1 {
			current.last = max(current.last, next.last)
		} else {
			joined = append(joined, next)
		}
	}
	return joined
}
