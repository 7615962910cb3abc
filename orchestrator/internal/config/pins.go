package config

import (
	"maps"
	"slices"
)

// LoadPins reads the digests of the runtimes that the config pins, for any host or toolchain.
func LoadPins(path string) ([]string, error) {
	f, err := read(path)
	if err != nil {
		return nil, err
	}
	return slices.AppendSeq(slices.Collect(maps.Values(f.Runtimes)), maps.Values(f.Toolchains)), nil
}
