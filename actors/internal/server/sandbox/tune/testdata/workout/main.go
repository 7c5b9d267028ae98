// Workout prints the results of work that makes Go's runtime unwind, resume and move a stack.
package main

import (
	"fmt"
	"maps"
	"math"
	"math/rand/v2"
	"runtime"
	"slices"
)

type tree struct {
	left, right *tree
	weights     [5]int
}

func grow(depth int) *tree {
	if depth == 0 {
		return nil
	}
	return &tree{grow(depth - 1), grow(depth - 1), [5]int{depth, 2, 3, 4, depth * depth}}
}

func (t *tree) weight() int {
	if t == nil {
		return 0
	}
	weights := t.weights
	return t.left.weight() + weights[0]*weights[4] + t.right.weight()
}

// descend keeps pointers into a stack that grows.
func descend(depth int, above *[9]int) int {
	var here [9]int
	if here[depth%9] = above[(depth+1)%9] + depth; depth == 0 {
		runtime.GC()
		return 0
	}
	return descend(depth-1, &here) + here[depth%9]%1000
}

func recovered(work func()) (reason any) {
	defer func() { reason = recover() }()
	work()
	return "nothing"
}

// givesUp has no way to its deferred work but the panic.
func givesUp() (reason any) {
	defer func() { reason = recover() }()
	panic("given up")
}

// unwinds defers in a loop, which the compiler cannot write out.
func unwinds(times int) (order []any) {
	for i := range times {
		defer func() { order = append(order, i, recover()) }()
	}
	panic(times)
}

// aliased stores through one pointer between two loads through another.
//
//go:noinline
func aliased(a, b **tree, other *tree) int {
	before := (*a).weights[0]
	*b = other
	return before*100 + (*a).weights[4]
}

//go:noinline
func shift(bytes *[64]byte) {
	*(*[40]byte)(bytes[3:]) = *(*[40]byte)(bytes[:])
	copy(bytes[:30], bytes[9:39])
	clear(bytes[43:62])
}

func main() {
	sums := make(chan int)
	for worker := range 4 {
		go func() {
			sum := descend(3000+worker, new([9]int))
			for range 20 {
				sum += grow(10 + worker).weight()
				runtime.Gosched()
			}
			sums <- sum
		}()
	}
	fmt.Println(<-sums + <-sums + <-sums + <-sums)

	var missing *tree
	empty, none := []int{}, 0
	fmt.Println(recovered(func() { none = missing.weights[1] }), recovered(func() { none = empty[none] }), recovered(func() { none = 1 / none }))

	fmt.Println(givesUp(), unwinds(3))

	pointer := grow(2)
	fmt.Println(aliased(&pointer, &pointer, grow(3)))

	random, counts, root := rand.New(rand.NewPCG(1, 2)), map[int8]float32{}, 0.0
	var bytes [64]byte
	for i := range 5000 {
		counts[int8(random.Uint32())/16] += 0.25
		root += math.Floor(math.Sqrt(float64(i)))
		bytes[i%64] += byte(i)
		shift(&bytes)
	}
	fmt.Println(slices.Sorted(maps.Values(counts)), root, bytes)
}
