package rdb

import "slices"

// decompress expands LZF data, which must yield exactly size bytes, into the empty out.
func decompress(out, in []byte, size int) ([]byte, bool) {
	// The stated size is believed only as far as ordinary compression would explain it.
	out = slices.Grow(out, min(size, 4*len(in)))
	for len(in) > 0 && len(out) <= size {
		control := int(in[0])
		in = in[1:]
		if control < 32 {
			literal := control + 1
			if literal > len(in) {
				return out, false
			}
			out, in = append(out, in[:literal]...), in[literal:]
			continue
		}
		run := control>>5 + 2
		if control>>5 == 7 && len(in) > 0 {
			run, in = run+int(in[0]), in[1:]
		}
		if len(in) == 0 {
			return out, false
		}
		from := len(out) - (control&31<<8 | int(in[0])) - 1
		if in = in[1:]; from < 0 {
			return out, false
		}
		// A run may overlap its own output, and then repeats it.
		for run > 0 {
			n := min(run, len(out)-from)
			out, run = append(out, out[from:from+n]...), run-n
		}
	}
	return out, len(out) == size
}
