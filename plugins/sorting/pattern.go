package sorting

import (
	"bytes"

	"github.com/troupekv/troupe/keyspace/hashslot"
	"github.com/troupekv/troupe/plugins"
	"github.com/troupekv/troupe/plugins/hashes"
)

// pattern leads from an element to a string, or to a field of a hash, at the
// key that has the element between prefix and suffix.
type pattern struct {
	// option is BY or GET.
	option string
	// isSelf is "#", the element itself. Without it or a star, nothing is found.
	isSelf, hasStar       bool
	prefix, suffix, field []byte

	// probe is the command by which access to the latest key is checked.
	probe [2][]byte
}

func (r *request) parsePattern(option string, text, sortedKey []byte) (*pattern, error) {
	p := &pattern{option: option, isSelf: string(text) == "#"}
	p.prefix, p.suffix, p.hasStar = bytes.Cut(text, []byte("*"))
	if suffix, field, _ := bytes.Cut(p.suffix, []byte("->")); len(field) > 0 {
		p.suffix, p.field = suffix, field
	}
	isTagged := len(hashslot.Tag(p.prefix)) < len(p.prefix)
	if !p.isSelf && !r.anySlot && (p.hasStar && !isTagged || hashslot.Of(p.prefix) != hashslot.Of(sortedKey)) {
		return nil, plugins.Errorf(
			"ERR %s option of SORT denied in Cluster mode when keys formed by the pattern may be in different slots.", option)
	}
	return p, nil
}

// lookup finds nothing at a key of the wrong type. The value is lent until its key changes.
func (p *pattern) lookup(c plugins.Call, element []byte) (value []byte, found bool, err error) {
	if !p.hasStar {
		return element, p.isSelf, nil
	}
	key := append(append(append(p.probe[1][:0], p.prefix...), element...), p.suffix...)

	// To sort a key is to read it, so this asks for no right but that to the key.
	p.probe = [2][]byte{c.Args()[0], key}
	if c.Permitted(p.probe[:]) != nil {
		return nil, false, plugins.Errorf("ERR %s option of SORT denied due to insufficient ACL permissions.", p.option)
	}
	v, err := c.Read(key, plugins.Any)
	switch {
	case err != nil:
		return nil, false, err
	case p.field == nil && v.Type() == "string":
		return v.Bytes(), true, nil
	case p.field != nil && v.Type() == hashes.TypeName:
		value, found = hashes.FieldAt(v, p.field, c.Now())
	}
	return value, found, nil
}
