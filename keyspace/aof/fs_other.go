//go:build !linux && !darwin

package aof

func (OS) Identify(string) string { return "" }
