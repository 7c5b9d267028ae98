package geo

import (
	"math"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/stretchr/testify/require"
)

// The centres favour the poles and the date line, and the sizes run from a
// metre to more than the earth.
func TestCoverHoldsEveryPointOfTheArea(t *testing.T) {
	random := rand.New(rand.NewPCG(3, 4))
	around := func(centre, spread float64) float64 { return centre + spread*(2*random.Float64()-1) }
	clamp := func(x, limit float64) float64 { return max(-limit, min(x, limit)) }
	hits := 0
	for range 2000 {
		size := math.Pow(10, 7.5*random.Float64())
		a := area{centre: point{clamp(around(0, 220), maxLongitude), clamp(around(0, 100), maxLatitude)}, isBox: random.IntN(2) == 0, halfWidth: size, halfHeight: size}
		if a.isBox {
			a.halfHeight *= 3 * random.Float64()
		}
		cover, spread := a.cover(), degrees(size/earthRadius)
		for range 100 {
			longitude := math.Remainder(around(a.centre.longitude, 1.5*spread/math.Cos(radians(a.centre.latitude))), 360)
			score := float64(point{longitude, clamp(around(a.centre.latitude, 1.5*spread), maxLatitude)}.score())
			if _, inside := a.contains(pointOf(score)); !inside {
				continue
			}
			hits++
			if !slices.ContainsFunc(cover, func(i interval) bool { return i.first <= uint64(score) && uint64(score) <= i.last }) {
				require.Failf(t, "not covered", "%+v in %+v", pointOf(score), a)
			}
		}
	}
	require.Greater(t, hits, 40000)
}
