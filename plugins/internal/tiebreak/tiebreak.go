// Package tiebreak leaves equal elements in the order that Redis and Valkey do.
//
// They replicate some commands that sort and then keep a part as they came, so
// which of several equals are kept depends on the algorithm. Theirs is that of
// Bentley and McIlroy, "Engineering a Sort Function" (1993).
package tiebreak

import "slices"

// Sort sorts s by that algorithm. It can take quadratic time, as it did on the master.
func Sort[T any](s []T, compare func(a, b T) int) {
	const shortest = 7
	for len(s) >= shortest {
		pivot := len(s) / 2
		if len(s) > shortest {
			pivot = samplePivot(s, compare)
		}
		swap(s, 0, pivot)
		below, above := partition(s, compare)
		if len(below) > len(above) {
			below, above = above, below
		}
		Sort(below, compare)
		s = above
	}
	slices.SortStableFunc(s, compare)
}

// samplePivot returns the place of the median of three elements, or of three such medians in a long slice.
func samplePivot[T any](s []T, compare func(a, b T) int) int {
	median := func(i, j, k int) int {
		rising, next, across := compare(s[i], s[j]) < 0, compare(s[j], s[k]), compare(s[i], s[k]) < 0
		switch {
		case rising && next < 0, !rising && next > 0:
			return j
		case rising == across:
			return k
		}
		return i
	}
	middle, last, gap := len(s)/2, len(s)-1, len(s)/8
	if len(s) <= 40 {
		return median(0, middle, last)
	}
	return median(median(0, gap, 2*gap), median(middle-gap, middle, middle+gap), median(last-2*gap, last-gap, last))
}

// partition returns the parts below and above s[0]. Its equals gather at both ends, and then move between the parts.
func partition[T any](s []T, compare func(a, b T) int) (below, above []T) {
	low, high := 1, len(s)-1
	equalInFront, equalAtBack := 1, 0
	for low <= high {
		if order := compare(s[low], s[0]); order <= 0 {
			if order == 0 {
				swap(s, equalInFront, low)
				equalInFront++
			}
			low++
			continue
		}
		switch order := compare(s[high], s[0]); {
		case order == 0:
			equalAtBack++
			swap(s, high, len(s)-equalAtBack)
		case order < 0:
			swap(s, low, high)
			low++
		}
		high--
	}
	front, back := s[:low], s[low:]
	return swapEnds(front, equalInFront)[:len(front)-equalInFront], swapEnds(back, equalAtBack)[equalAtBack:]
}

// swapEnds exchanges a run of n elements at one end of s with the rest, in as few swaps as it takes.
func swapEnds[T any](s []T, n int) []T {
	n = min(n, len(s)-n)
	for i := range n {
		swap(s, i, len(s)-n+i)
	}
	return s
}

func swap[T any](s []T, i, j int) { s[i], s[j] = s[j], s[i] }
