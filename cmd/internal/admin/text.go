package admin

import (
	"bytes"
	"fmt"
	"os"
)

// ReadText reads a file that an editor may have saved with a byte order mark.
func ReadText(path string) ([]byte, error) {
	text, err := os.ReadFile(path)
	if bytes.HasPrefix(text, []byte("\xff\xfe")) || bytes.HasPrefix(text, []byte("\xfe\xff")) {
		return nil, fmt.Errorf("%s is in UTF-16; save it as UTF-8", path)
	}
	// Files that were joined have a mark each.
	return bytes.ReplaceAll(text, []byte("\uFEFF"), nil), err
}
