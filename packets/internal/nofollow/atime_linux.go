package nofollow

import "golang.org/x/sys/unix"

// keepAccessTime spares the write of the inode that would follow each read of a
// file that was just linked. It works only on the caller's own files.
const keepAccessTime = unix.O_NOATIME
