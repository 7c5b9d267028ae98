package resp

// Fields writes a map of named fields, and counts them for its header.
type Fields struct {
	w            *Writer
	start, count int
}

// BeginMap starts a map whose size is known only at its End.
func (w *Writer) BeginMap() *Fields { return &Fields{w: w, start: w.Len()} }

// Field writes a field's name, and returns where to write its value.
func (f *Fields) Field(name string) *Writer {
	f.count++
	f.w.BulkString(name)
	return f.w
}

// End puts the header before the fields.
func (f *Fields) End() { f.w.MapAt(f.start, f.count) }
