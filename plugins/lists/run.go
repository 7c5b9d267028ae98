package lists

import (
	"bytes"
	"encoding/binary"
	"math/bits"
)

// run is a sequence of elements in one byte slice. Each lies between two copies
// of its length, a varint and its mirror image, so that both ends can be read.
type run struct {
	data  []byte
	count int
}

func lengthWidth(length int) int { return (bits.Len(uint(length)|1) + 6) / 7 }

func encodedSize(element []byte) int { return len(element) + 2*lengthWidth(len(element)) }

// encode fills dst, which has the element's encodedSize.
func encode(dst, element []byte) {
	width := binary.PutUvarint(dst, uint64(len(element)))
	copy(dst[width:], element)
	for i := range width {
		dst[len(dst)-1-i] = dst[i]
	}
}

func cutFirst(data []byte) (element, rest []byte) {
	length, width := int(data[0]), 1
	if length >= 0x80 {
		long, n := binary.Uvarint(data)
		length, width = int(long), n
	}
	return data[width : width+length : width+length], data[length+2*width:]
}

func cutLast(data []byte) (element, rest []byte) {
	length, width := 0, 0
	for more := true; more; width++ {
		b := data[len(data)-1-width]
		length |= int(b&0x7F) << (7 * width)
		more = b >= 0x80
	}
	end := len(data) - width
	return data[end-length : end : end], data[:end-length-width]
}

// offset returns where the element at index starts; index may be count.
func (r run) offset(index int) int {
	data := r.data
	if index <= r.count/2 {
		for range index {
			_, data = cutFirst(data)
		}
		return len(r.data) - len(data)
	}
	for range r.count - index {
		_, data = cutLast(data)
	}
	return len(data)
}

// matches counts the copies of element.
func (r run) matches(element []byte) int {
	n := 0
	for data := r.data; len(data) > 0; {
		var candidate []byte
		if candidate, data = cutFirst(data); bytes.Equal(candidate, element) {
			n++
		}
	}
	return n
}

// without removes, in place, up to most copies of element nearest to one end.
func (r run) without(element []byte, most int, from end) run {
	spared := 0
	if from == tail {
		spared = max(r.matches(element)-most, 0)
	}
	kept := run{data: r.data[:0]}
	for data := r.data; len(data) > 0; {
		candidate, rest := cutFirst(data)
		match := most > 0 && bytes.Equal(candidate, element)
		if match && spared == 0 {
			most--
		} else {
			if match {
				spared--
			}
			kept.data = append(kept.data, data[:len(data)-len(rest)]...)
			kept.count++
		}
		data = rest
	}
	return kept
}
