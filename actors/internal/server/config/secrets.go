package config

import (
	"errors"
	"fmt"
	"os"
	"strings"

	"github.com/troupekv/troupe/plugins/setting"
)

// secretFile is the key, such as requirepass-file, that names a file with a secret key's value.
type secretFile struct {
	path *setting.String
	// last is what the file held when it was last read.
	last string
}

func (k *key) fromFile() bool { return k.file != nil && k.file.path.Get() != "" }

// offerFile declares the file of a secret key, unless that name is taken.
func (r *Registry) offerFile(k *key) {
	if name := k.Name + "-file"; k.Secret && !k.isDirective() && r.keys[name] == nil {
		k.file = &secretFile{path: setting.NewString("", nil)}
		doc := "A file that holds " + k.Name + ", and is read again when it changes."
		if k.Immutable {
			doc = "A file that holds " + k.Name + ". It is read at the start."
		}
		r.index(&key{isOffered: true, Key: setting.Key{Name: name, Value: k.file.path, Immutable: true, Doc: doc}})
	}
}

// LoadSecrets follows Load. resolve finds a file by its name. It reports whether any key has a file.
func (r *Registry) LoadSecrets(resolve func(string) string) (found bool, err error) {
	err = r.readSecrets(resolve, func(name, value string) error {
		found = true
		return r.Set(name, value)
	})
	return found, err
}

// ReloadSecrets applies the files that have changed. Calls must not overlap.
func (r *Registry) ReloadSecrets(resolve func(string) string) error {
	return r.readSecrets(resolve, func(name, value string) error { return r.Change(name, value) })
}

func (r *Registry) readSecrets(resolve func(string) string, set func(name, value string) error) (all error) {
	for _, k := range r.sorted() {
		if !k.fromFile() {
			continue
		}
		value, err := readSecret(resolve(k.file.path.Get()))
		if err == nil && value != k.file.last {
			if err = set(k.Name, value); err == nil {
				k.file.last = value
			}
		}
		if err != nil {
			all = errors.Join(all, fmt.Errorf("%s-file: %w", k.Name, err))
		}
	}
	return all
}

// readSecret refuses an empty file, which would otherwise open the node to anyone.
func readSecret(path string) (string, error) {
	data, err := os.ReadFile(path)
	if err != nil {
		return "", err
	}
	switch lines := SplitLines([]byte(strings.TrimSpace(string(data)))); {
	case len(lines) > 1 || strings.Contains(lines[0], "\x00"):
		return "", fmt.Errorf("%s must be one line of UTF-8", path)
	case lines[0] == "":
		return "", fmt.Errorf("%s is empty", path)
	default:
		return lines[0], nil
	}
}
