package persistence

import (
	"cmp"
	"crypto/rand"
	"fmt"
	"strconv"
	"strings"
)

const (
	// eraField is an aux field of snapshots, and eraPrefix an annotation of incremental files. Both hold "home era".
	eraField  = "troupe-era"
	eraPrefix = "#ERA:"
)

// stamp orders all the states that one dir has held. Offsets alone cannot: they
// go back when the data is replaced or a restart loses some, and stand still
// while the stream is inactive. Each of those begins a new era.
type stamp struct {
	// Home is a random name of the dir. It is empty for files that other programs wrote.
	Home   string `json:"home"`
	Era    int64  `json:"era"`
	Offset int64  `json:"offset"`
}

func newHome() string { return rand.Text() }

func parseEra(text string) stamp {
	home, number, _ := strings.Cut(strings.TrimSpace(text), " ")
	era, err := strconv.ParseInt(number, 10, 62)
	if err != nil {
		return stamp{}
	}
	return stamp{Home: home, Era: era}
}

func (s stamp) era() string { return fmt.Sprint(s.Home, " ", s.Era) }

func (s stamp) at(offset int64) stamp { return stamp{s.Home, s.Era, offset} }

func (s stamp) sharesHome(other stamp) bool { return s.Home != "" && s.Home == other.Home }

// reaches reports whether s is the same state as other, or a later one of the same dir.
func (s stamp) reaches(other stamp) bool {
	return s.sharesHome(other) && cmp.Or(cmp.Compare(s.Era, other.Era), cmp.Compare(s.Offset, other.Offset)) >= 0
}
