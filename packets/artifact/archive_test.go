package artifact

import (
	"archive/tar"
	"bytes"
	"io"
	"os"
	"slices"
	"strings"
	"testing"
)

func sectionOf(data []byte) *io.SectionReader {
	return io.NewSectionReader(bytes.NewReader(data), 0, int64(len(data)))
}

func TestArchiveCarriesAPacketAndNothingElse(t *testing.T) {
	packet := build(t)
	var archive bytes.Buffer
	_, err := WriteArchive(t.Context(), &archive, packet.Dir)
	check(t, err)
	if digest, _, err := ReadArchive(sectionOf(archive.Bytes()), t.TempDir()); err != nil || digest != packet.Digest {
		t.Fatalf("digest %s, error %v", digest, err)
	}

	good := entriesOf(t, packet)
	bad := map[string][]byte{"empty": nil, "cut short": archive.Bytes()[:archive.Len()/2], "no archive": bytes.Repeat([]byte("words "), 200)}
	for name, entries := range map[string][]entry{
		"altered":  slices.Replace(slices.Clone(good), 2, 3, regular(good[2].Name, strings.ToUpper(good[2].content))),
		"extra":    append(slices.Clone(good), regular("tree/z", "")),
		"climbing": slices.Replace(slices.Clone(good), 0, 1, regular(good[0].Name, strings.Replace(good[0].content, `"a.txt"`, `"../a.txt"`, 1))),
	} {
		var data bytes.Buffer
		w := tar.NewWriter(&data)
		check(t, writeAll(w, entries))
		check(t, w.Close())
		bad[name] = data.Bytes()
	}
	for name, data := range bad {
		if _, _, err := ReadArchive(sectionOf(data), t.TempDir()); err == nil {
			t.Errorf("%s passed", name)
		}
	}

	check(t, os.WriteFile(packet.Dir+"/tree/.env", nil, 0o600))
	if _, err := WriteArchive(t.Context(), io.Discard, packet.Dir); err == nil {
		t.Error("a packet with an extra file was written")
	}
}
