package geo

import (
	"math"

	"github.com/troupekv/troupe/plugins"
)

// polygon is a list of corners. Its sides are straight on a map of longitude and latitude.
type polygon []point

// contains counts the sides that a line from p to the east crosses.
func (g polygon) contains(p point) (inside bool) {
	previous := g[len(g)-1]
	for _, corner := range g {
		if (corner.latitude > p.latitude) != (previous.latitude > p.latitude) {
			share := (p.latitude - corner.latitude) / (previous.latitude - corner.latitude)
			inside = inside != (p.longitude < corner.longitude+float64(share*(previous.longitude-corner.longitude)))
		}
		previous = corner
	}
	return inside
}

// centre is the point of the globe above the corners' centre of mass. Distances count from there.
func (g polygon) centre() point {
	var x, y, z float64
	for _, corner := range g {
		up, level := math.Sincos(radians(corner.latitude))
		east, ahead := math.Sincos(radians(corner.longitude))
		x, y, z = x+level*ahead, y+level*east, z+up
	}
	return point{degrees(math.Atan2(y, x)), degrees(math.Atan2(z, math.Hypot(x, y)))}
}

// cover is area.cover for a polygon.
func (g polygon) cover() []interval {
	least, most := g[0], g[0]
	for _, corner := range g {
		least = point{min(least.longitude, corner.longitude), min(least.latitude, corner.latitude)}
		most = point{max(most.longitude, corner.longitude), max(most.latitude, corner.latitude)}
	}
	return join(appendSquares(nil, cellsBetween(least.longitude, most.longitude, maxLongitude), cellsBetween(least.latitude, most.latitude, maxLatitude)))
}

// parsePolygon returns the arguments that follow BYPOLYGON's own.
func (q *query) parsePolygon(args [][]byte) (rest [][]byte, err error) {
	count, err := plugins.Int(args[0])
	if err != nil {
		return nil, plugins.Error("ERR invalid number of vertices")
	}
	if rest = args[1:]; count < 3 || count > int64(len(rest)/2) {
		return nil, plugins.Error("ERR GEOSEARCH BYPOLYGON must have at least 3 vertices")
	}
	corners := make(polygon, count)
	for i := range corners {
		if corners[i], err = parsePoint(rest); err != nil {
			return nil, err
		}
		rest = rest[2:]
	}
	q.area, q.unit = area{centre: corners.centre(), corners: corners}, 1
	return rest, nil
}
