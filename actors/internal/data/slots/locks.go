package slots

// Lock keeps a key as it is while it is migrated. The caller closes unlocked after Unlock.
func (s *Slot) Lock(database int, key []byte, unlocked <-chan struct{}) {
	x := s.extras()
	if x.locks == nil {
		x.locks = map[Key]<-chan struct{}{}
	}
	x.locks[Key{database, string(key)}] = unlocked
}

// Unlock ends the lock on a key.
func (s *Slot) Unlock(database int, key []byte) {
	delete(s.extra.locks, Key{database, string(key)})
	s.tidy()
}

// LockOf returns a channel that closes when the key is unlocked, or nil if it is not locked.
func (s *Slot) LockOf(database int, key []byte) <-chan struct{} {
	if s.extra == nil {
		return nil
	}
	return s.extra.locks[Key{database, string(key)}]
}

// AnyLock is LockOf for whichever of the slot's keys is locked.
func (s *Slot) AnyLock() <-chan struct{} {
	if s.extra != nil {
		for _, unlocked := range s.extra.locks {
			return unlocked
		}
	}
	return nil
}

// Holds reports that a key may not be changed now, because it is locked or its slot is paused.
func (s *Slot) Holds(database int, key []byte) bool {
	return s.extra != nil && (s.extra.paused != nil || s.extra.locks[Key{database, string(key)}] != nil)
}
