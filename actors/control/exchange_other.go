//go:build !linux

package control

import "errors"

func exchange(_, _ string) error { return errors.ErrUnsupported }
