package loader

import (
	"debug/elf"
	"io"
)

// Versions are an object's symbol versions. The loader refuses a library that lacks
// one which is needed of it.
type Versions struct {
	// Library is the name by which others need the object. A program has none.
	Library string
	Defined []string
	// Needed is by the name of a library.
	Needed map[string][]string
}

// ReadVersions finds none in a file of another format, or one without sections.
func ReadVersions(r io.ReaderAt) Versions {
	v := Versions{Needed: map[string][]string{}}
	file, err := elf.NewFile(r)
	if err != nil {
		return v
	}
	if names, _ := file.DynString(elf.DT_SONAME); len(names) > 0 {
		v.Library = names[0]
	}
	defined, _ := file.DynamicVersions()
	for _, version := range defined {
		v.Defined = append(v.Defined, version.Name)
	}
	needed, _ := file.DynamicVersionNeeds()
	for _, library := range needed {
		for _, version := range library.Needs {
			if version.Flags&elf.VER_FLG_WEAK == 0 {
				v.Needed[library.Name] = append(v.Needed[library.Name], version.Dep)
			}
		}
	}
	return v
}
