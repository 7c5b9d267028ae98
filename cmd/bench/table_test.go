package main

import (
	"errors"
	"io"
	"math"
	"regexp"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestTable(t *testing.T) {
	var out strings.Builder
	table := newTable(&out, newStatus(io.Discard), []contender{{name: "Troupe"}, {name: "Valkey"}})
	table.add(row{name: "GET", unit: "ops/s", goal: atLeast(2), values: []float64{1_500_000, 999_999}, perCPU: []float64{30_000, 10_000}})
	table.fail("SET", errors.New("a|b\nc"))
	table.add(row{name: "Pause", unit: "ms", goal: under(50), values: []float64{12.34, 0}})
	lines := strings.Split(regexp.MustCompile(" +").ReplaceAllString(out.String(), " "), "\n")
	assert.Equal(t, []string{
		"| GET | ops/s | 1.50M | 1.00M | 1.50× | 30k / 10k = 3.00× | ≥ 2× missed |",
		`| SET | | | | | | failed: a\|b; c |`,
		"| Pause | ms | 12.3 | 0 | | | ≤ 50 met |",
		"",
	}, lines[2:])
	assert.Equal(t, 1, table.failures)
}

func TestChooseGroups(t *testing.T) {
	chosen, err := chooseGroups("All, chaos")
	require.NoError(t, err)
	assert.Len(t, chosen, len(standardGroups())+1)
	_, err = chooseGroups("strings,strngs")
	assert.ErrorContains(t, err, `"strngs"`)
}

func TestARatioIsToTheBetterPeer(t *testing.T) {
	assert.InDelta(t, 30, row{unit: "ops/s", values: []float64{40, 20, 30}}.peer(), 0)
	assert.InDelta(t, 20, row{unit: "ms", values: []float64{10, 20, 30}}.peer(), 0)
	assert.InDelta(t, 20, row{unit: "s", values: []float64{10, 20, math.NaN()}}.peer(), 0)
}
