//go:build !linux

package main

import (
	"errors"
	"time"
)

var errNeedsLinux = errors.New("the benchmark pins cores and reads /proc, so it needs Linux")

func pinClient() (cores, error)                 { return cores{}, errNeedsLinux }
func cpuTime(int) (time.Duration, error)        { return 0, errNeedsLinux }
func resident(int) (float64, error)             { return 0, errNeedsLinux }
func residentWithForks(int) (float64, error)    { return 0, errNeedsLinux }
func residentWithoutFiles(int) (float64, error) { return 0, errNeedsLinux }
