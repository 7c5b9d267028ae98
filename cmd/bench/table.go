package main

import (
	"fmt"
	"io"
	"math"
	"os"
	"slices"
	"strconv"
	"strings"
	"time"
)

// A row is one figure for each contender.
type row struct {
	name   string
	unit   string
	goal   goal
	values []float64
	perCPU []float64 // operations for each second of the server's CPU, if measured
}

// peer is the best figure of the others: the highest of a rate, and otherwise the lowest.
func (r row) peer() float64 { return best(r.values, strings.HasSuffix(r.unit, "/s")) }

func best(values []float64, highest bool) float64 {
	peers := slices.DeleteFunc(slices.Clone(values[valkey:]), math.IsNaN)
	switch {
	case len(peers) == 0:
		return math.NaN()
	case highest:
		return slices.Max(peers)
	}
	return slices.Min(peers)
}

// A goal bounds Troupe's own figure or its ratio to the better peer's. Zero is no goal.
type goal struct {
	bound       float64
	sign        string
	isOwnFigure bool
}

func atLeast(ratio float64) goal { return goal{ratio, "≥", false} }
func atMost(ratio float64) goal  { return goal{ratio, "≤", false} }
func over(figure float64) goal   { return goal{figure, "≥", true} }
func under(figure float64) goal  { return goal{figure, "≤", true} }

func (g goal) verdict(r row) string {
	if g.sign == "" || math.IsNaN(r.values[troupe]) {
		return ""
	}
	got, text := r.values[troupe]/r.peer(), fmt.Sprintf("%s %g×", g.sign, g.bound)
	if g.isOwnFigure {
		got, text = r.values[troupe], fmt.Sprintf("%s %g", g.sign, g.bound)
	}
	if g.sign == "≥" && got >= g.bound || g.sign == "≤" && got <= g.bound {
		return text + " met"
	}
	return text + " missed"
}

// A table prints Markdown, a line as soon as it is known.
type table struct {
	out      io.Writer
	status   *status
	widths   []int
	failures int
}

func newTable(out io.Writer, s *status, contenders []contender) *table {
	t := &table{out: out, status: s, widths: []int{-52, -7}}
	titles := []string{"Work", "Unit"}
	for _, c := range contenders {
		titles, t.widths = append(titles, c.name), append(t.widths, 7)
	}
	titles, t.widths = append(titles, "Ratio", "Ops per CPU-second", "Goal"), append(t.widths, 6, 22, -14)
	rules := make([]string, len(titles))
	for i, width := range t.widths {
		if rules[i] = strings.Repeat("-", max(width, -width)); width > 0 {
			rules[i] = rules[i][1:] + ":"
		}
	}
	t.print(titles)
	t.print(rules)
	return t
}

func (t *table) print(cells []string) {
	t.status.clear()
	cells = append(cells, make([]string, len(t.widths)-len(cells))...)
	for i, width := range t.widths {
		cells[i] = fmt.Sprintf("%*s", width, cells[i])
	}
	fmt.Fprintf(t.out, "| %s |\n", strings.Join(cells, " | "))
}

func (t *table) add(r row) {
	cells := []string{r.name, r.unit}
	for _, v := range r.values {
		cells = append(cells, figure(v))
	}
	perCPU := ""
	if r.perCPU != nil {
		own, peer := r.perCPU[troupe], best(r.perCPU, true)
		perCPU = fmt.Sprintf("%s / %s = %s", figure(own), figure(peer), ratio(own, peer))
	}
	t.print(append(cells, ratio(r.values[troupe], r.peer()), perCPU, r.goal.verdict(r)))
}

// addAll adds rows, for each of which every contender has one figure.
func (t *table) addAll(rows []row, suffix string, figures [][]float64) {
	for i, r := range rows {
		r.name += suffix
		for _, f := range figures {
			r.values = append(r.values, f[i])
		}
		t.add(r)
	}
}

func (t *table) fail(name string, err error) {
	t.failures++
	cells := make([]string, len(t.widths))
	cells[0] = name
	cells[len(cells)-1] = "failed: " + strings.NewReplacer("|", `\|`, "\n", "; ").Replace(err.Error())
	t.print(cells)
}

func ratio(own, peer float64) string {
	if peer <= 0 || math.IsNaN(own+peer) {
		return ""
	}
	return fmt.Sprintf("%.2f×", own/peer)
}

// figure keeps three significant digits, which is more than the noise allows.
func figure(v float64) string {
	switch {
	case math.IsNaN(v):
		return "n/a"
	case v >= 999_500:
		return figure(v/1e6) + "M"
	case v >= 10_000:
		return figure(v/1e3) + "k"
	case v >= 100 || v == math.Trunc(v):
		return strconv.FormatFloat(v, 'f', 0, 64)
	case v >= 10:
		return strconv.FormatFloat(v, 'f', 1, 64)
	}
	return strconv.FormatFloat(v, 'f', 2, 64)
}

func count(n int) string { return figure(float64(n)) }

func quantile[T float64 | time.Duration](values []T, q float64) T {
	slices.Sort(values)
	return values[min(int(q*float64(len(values))), len(values)-1)]
}

func median(values []float64) float64 { return quantile(values, 0.5) }

// medianOf measures n times, and stops at the first error.
func medianOf(n int, measure func() (float64, error)) (_ float64, err error) {
	values := make([]float64, n)
	for i := range values {
		if values[i], err = measure(); err != nil {
			return 0, err
		}
	}
	return median(values), nil
}

// A status says what is going on: on a terminal in one line that the table's
// next row replaces, and elsewhere in a line for each group.
type status struct {
	w        io.Writer
	terminal bool
	prefix   string
	start    time.Time
}

func newStatus(w io.Writer) *status {
	s := &status{w: w, start: time.Now()}
	if file, ok := w.(*os.File); ok {
		info, err := file.Stat()
		s.terminal = err == nil && info.Mode()&os.ModeCharDevice != 0
	}
	return s
}

func (s *status) setPrefix(prefix string) {
	if s.prefix = prefix; !s.terminal {
		fmt.Fprintln(s.w, time.Since(s.start).Round(time.Second), prefix)
	}
}

func (s *status) show(format string, args ...any) {
	if s.clear(); s.terminal {
		fmt.Fprintf(s.w, "%s %s: %.50s", time.Since(s.start).Round(time.Second), s.prefix, fmt.Sprintf(format, args...))
	}
}

// print writes text that stays.
func (s *status) print(text string) {
	s.clear()
	fmt.Fprint(s.w, text)
}

func (s *status) clear() {
	if s.terminal {
		fmt.Fprint(s.w, "\r\x1b[K")
	}
}
