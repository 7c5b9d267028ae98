package exec

import "fmt"

// maxRestless is how often in one turn a waiter may change a key that is waited for, and then wait again.
const maxRestless = 1000

// wakes keeps commands that change a key and go on waiting from running each other, or themselves, for ever in one turn.
type wakes struct {
	// count is that of the runner's changes to keys that have waiters.
	count int
	// causes has the waiters that have made such a change in this turn, and still wait.
	causes map[*waiter]cause
}

type cause struct{ lastWake, times int }

// causedLast reports whether nothing has happened since the waiter's own change.
func (k *wakes) causedLast(w *waiter) bool {
	c, known := k.causes[w]
	return known && c.lastWake == k.count
}

func (k *wakes) noteCause(w *waiter) error {
	if k.causes == nil {
		k.causes = map[*waiter]cause{}
	}
	if k.causes[w] = (cause{k.count, k.causes[w].times + 1}); k.causes[w].times > maxRestless {
		return fmt.Errorf("plugin %s keeps changing the keys for which '%s' waits", w.request.Spec.Plugin, w.request.Spec.FullName)
	}
	return nil
}
