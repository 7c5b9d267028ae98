package aof

import (
	"os"
	"path/filepath"
)

// Writer appends to one incremental file. Only Sync may overlap other calls.
type Writer struct {
	file File
	part part
}

func (d *Dir) openWriter(p part, flag int) (*Writer, error) {
	file, err := d.fs.OpenFile(filepath.Join(d.path, p.name), os.O_WRONLY|os.O_APPEND|flag)
	if err != nil {
		return nil, err
	}
	return &Writer{file: file, part: p}, nil
}

// Write appends. After a failure the file ends with the first n bytes of data,
// which a Reader takes for a truncated tail, and the rest may be written later.
func (w *Writer) Write(data []byte) (n int, err error) { return w.file.Write(data) }

// Sync makes what has been written durable. If it fails, the system may have
// dropped the data and a later Sync may still succeed: replace the file.
func (w *Writer) Sync() error { return w.file.Sync() }

// Close does not sync.
func (w *Writer) Close() error { return w.file.Close() }
