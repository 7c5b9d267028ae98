// Package commitlog holds what all writes of a node share: the [Gate] that they
// pass, the [Stream] that records them for replicas and the append-only file,
// and the [Watermark], which alone decides how much of the stream is committed.
//
// A position is an offset of the stream: the number of bytes before a point.
// The package knows nothing of sockets or clocks, and no command but SELECT, so the simulator runs it too.
package commitlog
