package quorum

import "slices"

// NextVoters returns the voters with one added or removed on the way to the
// wanted ones, or nil if there is no such step that leaves a healthy majority.
func NextVoters(voters, wanted []string, healthy func(node string) bool) []string {
	// A dead voter makes majorities harder to find, and a living one easier, so
	// the dead leave first and the living last.
	unwanted := func(alive bool) []string {
		for i, voter := range voters {
			if !slices.Contains(wanted, voter) && healthy(voter) == alive {
				if next := slices.Delete(slices.Clone(voters), i, i+1); Majority(next, healthy) {
					return next
				}
			}
		}
		return nil
	}
	if next := unwanted(false); next != nil {
		return next
	}
	for _, node := range wanted {
		if i, found := slices.BinarySearch(voters, node); !found {
			if next := slices.Insert(slices.Clone(voters), i, node); Majority(next, healthy) {
				return next
			}
		}
	}
	return unwanted(true)
}
