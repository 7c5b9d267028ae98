package hyperloglog

import (
	"encoding/binary"
	"math"
	"math/bits"
)

// rankBits is how much of a hash is left after the register's index.
const rankBits = 64 - indexBits

// locate returns an element's register, and the rank that the element has there.
func locate(element []byte) (index int, rank uint8) {
	hash := murmur64A(element)
	return int(hash % registerCount), uint8(bits.TrailingZeros64(hash>>indexBits|1<<rankBits)) + 1
}

// murmur64A is Appleby's MurmurHash64A. It and its seed are part of the format.
func murmur64A(data []byte) uint64 {
	const seed, multiplier = 0xadc83b19, 0xc6a4a7935bd1e995
	mix := func(x uint64) uint64 { return x ^ x>>47 }
	hash := seed ^ uint64(len(data))*multiplier
	for ; len(data) >= 8; data = data[8:] {
		hash = (hash ^ mix(binary.LittleEndian.Uint64(data)*multiplier)*multiplier) * multiplier
	}
	if len(data) > 0 {
		var tail [8]byte
		copy(tail[:], data)
		hash = (hash ^ binary.LittleEndian.Uint64(tail[:])) * multiplier
	}
	return mix(mix(hash) * multiplier)
}

// histogram counts the registers of each rank.
type histogram [registerMask + 1]int

// estimate is the improved estimator of Otmar Ertl's "New cardinality estimation
// algorithms for HyperLogLog sketches", which needs no table of biases.
func (h *histogram) estimate() int64 {
	const m = registerCount
	sum := m * tau(1-float64(h[rankBits+1])/m)
	for rank := rankBits; rank > 0; rank-- {
		sum = (sum + float64(h[rank])) / 2
	}
	sum += m * sigma(float64(h[0])/m)
	// Only forged registers reach the bound.
	return int64(min(math.Round(m*m/(2*math.Ln2)/sum), 1<<62))
}

// sigma corrects for the share x of registers that are empty.
func sigma(x float64) float64 {
	if x == 1 {
		return math.Inf(1)
	}
	sum, previous := x, -1.0
	for weight := 1.0; sum != previous; weight *= 2 {
		x *= x
		previous, sum = sum, sum+x*weight
	}
	return sum
}

// tau corrects for full registers, given the share x of those that are not.
func tau(x float64) float64 {
	if x == 0 || x == 1 {
		return 0
	}
	sum, previous := 1-x, -1.0
	for weight := 0.5; sum != previous; weight /= 2 {
		x = math.Sqrt(x)
		previous, sum = sum, sum-(1-x)*(1-x)*weight
	}
	return sum / 3
}
