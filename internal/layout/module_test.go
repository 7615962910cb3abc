package layout_test

import (
	"io"
	"io/fs"
	"os/exec"
	"path"
	"slices"
	"strings"
	"testing"

	"golang.org/x/mod/modfile"
	"golang.org/x/mod/zip"
)

func TestGoModHasNoLineThatGoInstallRefuses(t *testing.T) {
	data, err := fs.ReadFile(root, "go.mod")
	if err != nil {
		t.Fatal(err)
	}
	file, err := modfile.Parse("go.mod", data, nil)
	if err != nil {
		t.Fatal(err)
	}
	if len(file.Replace)+len(file.Exclude) > 0 {
		t.Errorf("go.mod has %d replace and %d exclude lines", len(file.Replace), len(file.Exclude))
	}
}

// trackedFile is a path below root.
type trackedFile string

func (f trackedFile) Path() string                 { return string(f) }
func (f trackedFile) Lstat() (fs.FileInfo, error)  { return fs.Lstat(root, string(f)) }
func (f trackedFile) Open() (io.ReadCloser, error) { return root.Open(string(f)) }

// A module's zip silently leaves out links, vendor folders and other modules, and git
// what it ignores. A program that embeds a folder would build without them.
func TestModuleZipIsValidAndHoldsAllThatIsEmbedded(t *testing.T) {
	listed, err := exec.Command("git", "-C", "../..", "ls-files", "-z", "--cached", "--others", "--exclude-standard").Output()
	if err != nil {
		t.Fatalf("git ls-files: %v", err)
	}
	var files []zip.File
	for name := range strings.SplitSeq(string(listed), "\x00") {
		if _, err := fs.Lstat(root, name); err == nil {
			files = append(files, trackedFile(name))
		}
	}
	checked, err := zip.CheckFiles(files)
	if err != nil {
		t.Fatal(err)
	}
	embedded := 0
	for folder, names := range list(t, "EmbedFiles") {
		for _, name := range names {
			if embedded++; !slices.Contains(checked.Valid, path.Join(folder, name)) {
				t.Errorf("%s embeds %s, which the module's zip lacks", folder, name)
			}
		}
	}
	if embedded == 0 {
		t.Error("go list names no embedded file")
	}
}
