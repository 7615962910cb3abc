package uploads

import (
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"io"
	"os"
	"time"

	"github.com/sequester/sequester/internal/problem"
	"github.com/sequester/sequester/internal/wholefile"
	"github.com/sequester/sequester/orchestrator/internal/wire"
)

// Put stores an upload durably, or leaves nothing of it. To send the same bytes
// again renews them.
func (s *Shelf) Put(submitter string, kind wire.UploadKind, body io.Reader) (wire.Upload, error) {
	s.mu.Lock()
	a := &arrival{shelf: s, folder: s.folderOf(submitter)}
	s.mu.Unlock()
	if err := a.take(1, 0); err != nil {
		return wire.Upload{}, err
	}
	defer a.giveBack()

	if err := os.MkdirAll(a.folder.path, 0o700); err != nil {
		return wire.Upload{}, err
	}
	partial, err := os.CreateTemp(a.folder.path, "partial")
	if err != nil {
		return wire.Upload{}, err
	}
	defer os.Remove(partial.Name())
	defer partial.Close()

	hash := sha256.New()
	size, err := io.Copy(io.MultiWriter(a, partial, hash), body)
	if err != nil {
		return wire.Upload{}, err
	}
	if size == 0 {
		return wire.Upload{}, problem.Input("the upload is empty").Hint("send the file as the request's body")
	}
	now := s.options.Now()
	upload := wire.Upload{
		ID: hex.EncodeToString(hash.Sum(nil)), Kind: kind, Size: size, Expires: now.Add(s.options.Quota.Expiry).UTC().Truncate(time.Second),
	}
	if err := errors.Join(os.Chtimes(partial.Name(), now, now), partial.Sync()); err != nil {
		return wire.Upload{}, err
	}
	if err := a.shelve(partial.Name(), upload); err != nil {
		return wire.Upload{}, err
	}
	return upload, errors.Join(wholefile.SyncDir(a.folder.path), wholefile.SyncDir(s.options.Dir))
}

// arrival is what an upload has taken of its quota so far. Bytes are counted
// before they are written, so that parallel uploads cannot pass the quota.
type arrival struct {
	shelf  *Shelf
	folder *folder
	count  int
	bytes  int64
}

func (a *arrival) Write(p []byte) (int, error) {
	if limit := a.shelf.options.MaxSize; a.bytes+int64(len(p)) > limit {
		return 0, problem.Input("%w: the upload is over the limit of %d bytes", wire.ErrTooLarge, limit).
			Hint("ask the daemon's owner to raise serve.max_upload, or to configure the repository")
	}
	return len(p), a.take(0, int64(len(p)))
}

func (a *arrival) take(count int, bytes int64) error {
	a.shelf.mu.Lock()
	defer a.shelf.mu.Unlock()
	f, quota := a.folder, a.shelf.options.Quota
	for f.count+count > quota.Count || f.bytes+bytes > quota.Total {
		spent := f.oldestUsed()
		if spent == nil {
			return problem.Refused("%w: your uploads may be at most %d files and %d bytes at a time", wire.ErrOverQuota, quota.Count, quota.Total).
				Hint("wait for your jobs to end; an upload that no job names expires after %v", quota.Expiry)
		}
		if err := f.remove(spent); err != nil {
			return err
		}
	}
	f.count, f.bytes = f.count+count, f.bytes+bytes
	a.count, a.bytes = a.count+count, a.bytes+bytes
	return nil
}

func (f *folder) oldestUsed() (oldest *file) {
	for _, kept := range f.files {
		if kept.used && kept.holds == 0 && (oldest == nil || kept.Expires.Before(oldest.Expires)) {
			oldest = kept
		}
	}
	return oldest
}

func (a *arrival) giveBack() {
	a.shelf.mu.Lock()
	defer a.shelf.mu.Unlock()
	a.folder.count, a.folder.bytes = a.folder.count-a.count, a.folder.bytes-a.bytes
}

func (a *arrival) shelve(partial string, upload wire.Upload) error {
	a.shelf.mu.Lock()
	defer a.shelf.mu.Unlock()
	same := a.folder.files[upload.ID]
	if same != nil && same.Kind != upload.Kind {
		return problem.Input("you have sent the same bytes as an upload of the kind %q", same.Kind).Hint("check the kind")
	}
	if err := os.Rename(partial, a.folder.pathOf(upload)); err != nil {
		return err
	}
	if same != nil {
		same.Upload, same.used = upload, false
		return nil
	}
	a.folder.files[upload.ID] = &file{Upload: upload}
	a.count, a.bytes = 0, 0 // They are the file's now.
	return nil
}
