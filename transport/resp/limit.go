package resp

import "math"

// Full reports that the output has outgrown its limit, or would have, and will
// not be sent. A loop whose length the client chose should stop then.
func (w *Writer) Full() bool { return w.Refused() || w.Limit > 0 && w.Len() > w.Limit }

// Refused reports that something was left out because it did not fit. That
// lasts until the Writer is truncated to before the place.
func (w *Writer) Refused() bool { return w.refusedAt > 0 }

// Fits reports whether the output may grow by n bytes. If not, the Writer is
// Full from then on, which spares the work of filling it.
func (w *Writer) Fits(n int) bool {
	switch {
	case w.Refused():
		return false
	case (w.Limit == 0 || n <= w.Limit-w.Len()) && (w.Meter == nil || w.Meter.Allows(w.Len()+n)):
		return true
	}
	w.Error("ERR reply is too large")
	w.refusedAt = w.Len()
	return false
}

// Repeat calls write n times, for elements that are picked at random. It gives
// up, and leaves the Writer Full, once those so far show that the rest will not fit.
func (w *Writer) Repeat(n int, write func()) {
	start, largest, nextCheck := w.Len(), 0, 256<<10
	for done := 1; done <= n && !w.Full(); done++ {
		before := w.Len()
		write()
		// One large element may be chance.
		largest = max(largest, w.Len()-before)
		if typical := w.Len() - start - largest; typical > nextCheck {
			nextCheck = 2 * typical
			w.Fits(int(min(float64(typical)/float64(done)*float64(n-done), math.MaxInt/2)))
		}
	}
}
