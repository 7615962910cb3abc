//go:build !linux

package nofollow

const keepAccessTime = 0
