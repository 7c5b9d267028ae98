// Package change is the changes to a whole key that the commands of many types make, with their events.
package change

import "github.com/troupekv/troupe/plugins"

// Delete removes a key that exists.
func Delete(e plugins.Entry) {
	e.Delete()
	e.Changed(plugins.EventGeneric, "del")
}

// DeleteAsEffect is Delete for a command that does not replicate as it came.
func DeleteAsEffect(c plugins.Call, e plugins.Entry, key []byte) {
	Delete(e)
	c.Effect("DEL").Bytes(key)
}

// Expire gives an existing key an expiry, or deletes it if that has passed.
// Its effect depends on neither a clock nor a condition.
func Expire(c plugins.Call, e plugins.Entry, key []byte, at int64) {
	if c.HasPassed(at) {
		ExpireNow(c, e, key)
		return
	}
	e.SetExpiry(at)
	e.Changed(plugins.EventGeneric, "expire")
	c.Effect("PEXPIREAT").Bytes(key).Int(at)
}

// ExpireNow is for an existing key that is given an expiry in the past.
func ExpireNow(c plugins.Call, e plugins.Entry, key []byte) {
	e.Delete()
	e.Changed(plugins.EventExpired, "expired")
	c.Effect("DEL").Bytes(key)
}

// Persist takes a key's expiry away, and reports whether it had one.
func Persist(e plugins.Entry) bool {
	if e.ExpiresAt() == 0 {
		return false
	}
	e.SetExpiry(0)
	e.Changed(plugins.EventGeneric, "persist")
	return true
}
