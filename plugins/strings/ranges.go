package strings

import "github.com/troupekv/troupe/plugins"

func strlen(c plugins.Call) error {
	v, err := c.Read(c.Args()[1], TypeName)
	if err != nil {
		return err
	}
	c.Reply().Int(int64(len(v.Bytes())))
	return nil
}

func getrange(c plugins.Call) error {
	args := c.Args()
	first, err := plugins.Int(args[2])
	if err != nil {
		return err
	}
	last, err := plugins.Int(args[3])
	if err != nil {
		return err
	}
	v, err := c.Read(args[1], TypeName)
	if err != nil {
		return err
	}
	c.Reply().Bulk(between(v.Bytes(), first, last))
	return nil
}

// between cuts value at two offsets, which count from the end if negative.
func between(value []byte, first, last int64) []byte {
	if last < first && first < 0 {
		return nil
	}
	size := int64(len(value))
	if first < 0 {
		first = max(first+size, 0)
	}
	if last < 0 {
		last = max(last+size, 0)
	}
	if last = min(last, size-1); first > last {
		return nil
	}
	return value[first : last+1]
}

func (p *plugin) setrange(c plugins.Call) error {
	args := c.Args()
	offset, err := plugins.Int(args[2])
	if err != nil {
		return err
	}
	if offset < 0 {
		return plugins.Error("ERR offset is out of range")
	}
	e, err := c.Write(args[1], TypeName)
	if err != nil {
		return err
	}
	if len(args[3]) == 0 {
		c.Reply().Int(int64(len(e.Bytes())))
		return nil
	}
	return p.writeAt(c, e, offset, args[3], "setrange")
}

func (p *plugin) append(c plugins.Call) error {
	e, err := c.Write(c.Args()[1], TypeName)
	if err != nil {
		return err
	}
	return p.writeAt(c, e, int64(len(e.Bytes())), c.Args()[2], "append")
}

// writeAt puts data at offset, and answers the string's new length.
func (p *plugin) writeAt(c plugins.Call, e plugins.Entry, offset int64, data []byte, event string) error {
	if offset > p.host.MaxBulkLen()-int64(len(data)) && !c.Replaying() {
		return plugins.Error("ERR string exceeds maximum allowed size (proto-max-bulk-len)")
	}
	value := e.Edit(int(offset), len(data))
	copy(value[offset:], data)
	c.Reply().Int(int64(len(value)))
	e.Changed(plugins.EventString, event)
	return nil
}
